"""The Ray Serve application. Serve configs name `absa_ray.serving.app:build`.

Routes and models share a replica: a second deployment would add a hop to every request.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal

import torch
from prometheus_client import Metric
from pydantic import Field, PositiveInt
from ray import serve
from ray.serve.config import BackpressureConfig

from absa_ray.cluster.capacity import reachable_nodes
from absa_ray.cluster.loopback import keep_replica_on_loopback
from absa_ray.cluster.resources import Allocation, ClusterSettings, Resources, allocate
from absa_ray.cluster.waiting import Watch
from absa_ray.errors import UserError
from absa_ray.io.storage import open_folder
from absa_ray.serving.api import create_api
from absa_ray.serving.drain import DrainMiddleware
from absa_ray.serving.guard import check_exposure, token_hash
from absa_ray.serving.metrics import Metrics
from absa_ray.serving.model_cache import ModelCache
from absa_ray.serving.store import Store

APPLICATION = "absa-ray"
DRAIN_SECONDS = 120  # for the requests in flight when a replica stops
# The requests that Serve passes to a replica beyond its queue and batch. With this margin the replica, not Serve,
# refuses and counts an overload, and stalled uploads do not block /healthz.
_SPARE_REQUESTS = 1000
_SCRAPE_SECONDS = 5
_CPUS = 4  # the default for each replica, if a node has that many


class ServeSettings(ClusterSettings):
    models: dict[str, str] = Field(min_length=1)
    store: str | None = None
    device: Literal["cpu", "cuda"] = "cpu"
    precision: Literal["float32", "bfloat16", "int8"] = "float32"
    cpus_per_replica: PositiveInt | None = None
    gpus_per_replica: float = Field(1, ge=0.01, le=1)
    min_replicas: PositiveInt = 1
    max_replicas: PositiveInt | None = None  # by default, as many as the cluster can hold
    max_batch: PositiveInt = 64  # records
    max_queue: PositiveInt = 128  # requests waiting in each replica
    allow_anonymous: bool = False


@serve.ingress()
class Service:
    """One replica: the HTTP routes and the models that they call."""

    def __init__(self, settings: dict[str, Any], store: str, cpus: int, token: str | None) -> None:
        self.settings, self.token = ServeSettings(**settings), token
        client: Any = serve.context._get_global_client()
        check_exposure(client.http_config.host, protected=bool(token), allow_anonymous=self.settings.allow_anonymous)
        keep_replica_on_loopback()
        torch.set_num_threads(cpus)
        self.cache = ModelCache(Store(open_folder(store)), self.settings.device, self.settings.precision)
        self.replica = serve.get_replica_context()
        self.cache.follow(self.replica.replica_id.unique_id)
        self.metrics, self.drain = Metrics(self.replica.replica_id.unique_id), DrainMiddleware()

    async def own_metrics(self) -> tuple[str, list[Metric]]:
        return self.metrics.replica, list(self.metrics.registry.collect())

    async def close(self) -> None:
        await self.drain.close()

    @cached_property
    def _peers(self) -> Any:
        return serve.get_deployment_handle(self.replica.deployment, self.replica.app_name)

    async def _all_metrics(self) -> list[list[Metric]]:
        """Collect the metrics of every replica, except one that has just died."""
        asked = self._peers.broadcast(self.own_metrics.__name__)
        found = await asked.results_async(timeout_s=_SCRAPE_SECONDS, return_exceptions=True)
        answered = [item for item in found if not isinstance(item, BaseException)]
        return list(dict([*answered, await self.own_metrics()]).values())

    def __serve_build_asgi_app__(self) -> Any:
        return create_api(
            self.cache,
            metrics=self.metrics,
            all_metrics=self._all_metrics,
            drain=self.drain,
            max_batch=self.settings.max_batch,
            max_queue=self.settings.max_queue,
            token_hash=self.token,
        )


def build(args: Mapping[str, Any]) -> serve.Application:
    """Build the application. Each model is tried first, so a broken one fails the deploy and the running ones stay."""
    settings = ServeSettings.parse(dict(args), "The Serve config's args")
    if not settings.store:
        raise UserError(
            "The Serve config's args need `store`: a folder or URI where only this service keeps its models."
        )
    store = Store(open_folder(settings.store))
    allocation = allocate_replicas(settings)
    if not (watch := Watch(allocation, settings.wait_minutes, prefix="", subject="replica")).places():
        watch.until_free()  # once deployed, replicas would wait for resources without a time limit
    built = application(settings, store, allocation)
    store.start(settings.models)
    return built


def allocate_replicas(settings: ServeSettings) -> Allocation:
    """Return the resources of each replica, and the most replicas that may run."""
    asked = Resources(
        device=settings.device,
        cpus_per_worker=settings.cpus_per_replica,
        gpus_per_worker=settings.gpus_per_replica,
        max_concurrent=settings.max_replicas,
        nodes=settings.nodes,
        wait_minutes=settings.wait_minutes,
    )
    nodes = reachable_nodes(asked, prefix="")
    fair_share = int(max(node.cpus for node in nodes) // settings.min_replicas)
    asked = asked.model_copy(update={"cpus_per_worker": settings.cpus_per_replica or max(1, min(_CPUS, fair_share))})
    allocation = allocate(asked, nodes, settings.max_replicas or 64)
    if allocation.concurrent < settings.min_replicas:
        raise UserError(
            f"min_replicas is {settings.min_replicas}, but the cluster and max_replicas allow only "
            f"{allocation.concurrent}. Lower min_replicas, or make room for more."
        )
    return allocation


def application(settings: ServeSettings, store: Store, allocation: Allocation) -> serve.Application:
    deployment = serve.deployment(
        Service,
        ray_actor_options={"num_cpus": allocation.cpus, "num_gpus": allocation.gpus},
        autoscaling_config={
            "min_replicas": settings.min_replicas,
            "max_replicas": allocation.concurrent,
            "target_ongoing_requests": 16,
            "upscale_delay_s": 5,
            "downscale_delay_s": 120,
        },
        max_ongoing_requests=settings.max_queue + settings.max_batch + _SPARE_REQUESTS,
        max_queued_requests=settings.max_queue + _SPARE_REQUESTS,
        backpressure_config=BackpressureConfig(status_code=429, retry_after_s=1),
        health_check_period_s=2,
        graceful_shutdown_timeout_s=DRAIN_SECONDS,
        logging_config={"enable_access_log": False},
    )
    return deployment.bind(settings.model_dump(), store.folder.location, allocation.cpus, token_hash())  # type: ignore[no-any-return, unused-ignore]
