"""The Ray Serve application. Serve configs name `absa_ray.serving.app:build`.

Routes and models share a replica: a second deployment would add a hop to every request.
"""

import logging
import socket
import time
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import wait
from functools import partial
from typing import Any, Literal

import ray
import torch
from pydantic import Field, PositiveInt
from ray import serve
from ray.serve.config import BackpressureConfig

from absa_ray.cluster.capacity import reachable_nodes
from absa_ray.cluster.connection import connect, environment
from absa_ray.cluster.loopback import keep_replica_on_loopback
from absa_ray.cluster.resources import Allocation, ClusterSettings, Resources, allocate
from absa_ray.cluster.waiting import Watch, in_background
from absa_ray.errors import UserError
from absa_ray.inference.bundle import find_bundle
from absa_ray.serving.api import create_api
from absa_ray.serving.guard import check_exposure, token_hash
from absa_ray.serving.shelf import Shelf
from absa_ray.serving.store import Store
from absa_ray.storage import open_folder

log = logging.getLogger(__name__)

APPLICATION = "absa-ray"
_SPARE = 32  # requests that a replica takes beyond its queue and batch, so that /healthz gets through
_CPUS = 4  # for each replica by default, where a node has as many


class ServeSettings(ClusterSettings):
    models: dict[str, str] = Field(min_length=1)
    store: str | None = None
    device: Literal["cpu", "cuda"] = "cpu"
    precision: Literal["float32", "bfloat16", "int8"] = "float32"
    cpus_per_replica: PositiveInt | None = None
    gpus_per_replica: float = Field(1, ge=0.01, le=1)
    min_replicas: PositiveInt = 1
    max_replicas: PositiveInt | None = None  # as many as the cluster can hold
    max_batch: PositiveInt = 64  # records
    max_queue: PositiveInt = 128  # requests waiting in each replica
    allow_anonymous: bool = False


def _http_options() -> Any:
    client: Any = serve.context._get_global_client()
    return client.http_config


@serve.ingress()
class Service:
    def __init__(self, settings: dict[str, Any], store: str, cpus: int, token: str | None) -> None:
        self.settings, self.token = ServeSettings(**settings), token
        check_exposure(_http_options().host, protected=bool(token), allow_anonymous=self.settings.allow_anonymous)
        keep_replica_on_loopback()
        torch.set_num_threads(cpus)
        self.shelf = Shelf(Store(open_folder(store)), self.settings.device, self.settings.precision)
        self.shelf.follow()

    def __serve_build_asgi_app__(self) -> Any:
        return create_api(
            self.shelf,
            replica=serve.get_replica_context().replica_id.unique_id,
            max_batch=self.settings.max_batch,
            max_queue=self.settings.max_queue,
            token_hash=self.token,
        )


def build(args: Mapping[str, Any]) -> serve.Application:
    """Every bundle is loaded and tried here first, so a broken one fails the deploy and the old models go on."""
    settings = ServeSettings.parse(dict(args), "The Serve config's args")
    if not settings.store:
        raise UserError("The Serve config's args need store: a folder or URI of this service's own, for its models.")
    store = Store(open_folder(settings.store))
    room = _replicas(settings)
    if not (watch := Watch(room, settings.wait_minutes, prefix="", subject="replica")).places():
        watch.until_free()  # once deployed, they would wait without a limit
    application = _application(settings, store, room)
    store.start(settings.models)
    return application


def _replicas(settings: ServeSettings) -> Allocation:
    """The size of each, and the most that may run."""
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
    room = allocate(asked, nodes, settings.max_replicas or 64)
    if room.concurrent < settings.min_replicas:
        raise UserError(
            f"{settings.min_replicas} replicas are asked for, but the cluster and max_replicas allow {room.concurrent}."
        )
    return room


def _application(settings: ServeSettings, store: Store, room: Allocation) -> serve.Application:
    deployment = serve.deployment(
        Service,
        ray_actor_options={"num_cpus": room.cpus, "num_gpus": room.gpus},
        autoscaling_config={
            "min_replicas": settings.min_replicas,
            "max_replicas": room.concurrent,
            "target_ongoing_requests": 16,
            "upscale_delay_s": 5,
            "downscale_delay_s": 120,
        },
        max_ongoing_requests=settings.max_queue + settings.max_batch + _SPARE,
        max_queued_requests=settings.max_queue + _SPARE,
        backpressure_config=BackpressureConfig(status_code=429, retry_after_s=1),
        health_check_period_s=2,
        logging_config={"enable_access_log": False},
    )
    return deployment.bind(settings.model_dump(), store.folder.location, room.cpus, token_hash())  # type: ignore[no-any-return, unused-ignore]


def run(settings: ServeSettings, host: str, port: int) -> None:
    """Serve until interrupted."""
    check_exposure(host, protected=bool(token_hash()), allow_anonymous=settings.allow_anonymous)
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise UserError(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or --port.") from None
    store = Store.open(settings.store, port)
    for location in settings.models.values():
        find_bundle(location)  # before Ray is started for nothing
    # The model has a thread of its own, so Serve's extra threads would only add hand-overs.
    lean = {"RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD": "0", "RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP": "0"}
    with environment(lean), connect():
        room = _replicas(settings)
        if serve.status().applications:
            raise UserError("This cluster runs Ray Serve already. Add absa-ray to its config: see docs/serving.md.")
        store.start(settings.models)  # after every refusal: a running service may follow this store
        watch = Watch(room, settings.wait_minutes, prefix="", subject="replica")
        try:
            serve.start(proxy_location="HeadOnly", http_options={"host": host, "port": port})
            started = in_background(partial(serve.run, _application(settings, store, room), name=APPLICATION))
            while not wait([started], timeout=1).done:
                watch.check(waiting=settings.min_replicas, running=0)
            started.result()
            log.info(
                "Serving %s on http://%s:%d", ", ".join(settings.models), f"[{host}]" if ":" in host else host, port
            )
            _follow_replicas(watch)
        except RuntimeError as error:
            raise UserError(f"The service did not start: {str(error).strip().splitlines()[-1]}") from None
        finally:
            serve.shutdown()


def _follow_replicas(watch: Watch) -> None:
    while ray.is_initialized():
        applications = serve.status().applications.values()
        states = Counter[str]()
        for deployment in (item for application in applications for item in application.deployments.values()):
            states.update(deployment.replica_states)
        watch.check(waiting=states["STARTING"], running=states["RUNNING"])
        time.sleep(2)
