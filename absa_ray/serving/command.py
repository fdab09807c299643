"""`absa-ray serve`: start the application, watch it, and stop it."""

import logging
import os
import socket
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import suppress
from functools import partial

import ray
from ray import serve
from ray.exceptions import RayError

from absa_ray.bundle.files import find_bundle
from absa_ray.cluster.connection import connect, environment
from absa_ray.cluster.waiting import Watch, in_background
from absa_ray.errors import UserError
from absa_ray.serving.app import APPLICATION, DRAIN_SECONDS, ServeSettings, Service, allocate_replicas, application
from absa_ray.serving.guard import check_exposure, token_hash
from absa_ray.serving.store import Store

log = logging.getLogger(__name__)

_SILENCE_SECONDS = 120  # after which Serve's controller counts as lost
_PROXY_TIMEOUTS = {"RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S": "60", "RAY_SERVE_PROXY_HEALTH_CHECK_TIMEOUT_S": "60"}
_PRIVATE_RAY = {
    "RAY_worker_niceness": "0",  # or any busy program starves the service
    # The model has a thread of its own, so Serve's extra threads would only add hand-overs.
    "RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD": "0",
    "RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP": "0",
    # By default both loops run ten times a second, on the model's cores.
    "RAY_SERVE_CONTROL_LOOP_INTERVAL_S": "0.5",
    "RAY_SERVE_METRICS_EXPORT_INTERVAL_MS": "5000",
}


class _ServiceLost(Exception):
    """Ray or Serve has died under the running service."""


def run(settings: ServeSettings, host: str, port: int) -> None:
    """Serve until interrupted."""
    check_exposure(host, protected=bool(token_hash()), allow_anonymous=settings.allow_anonymous)
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise UserError(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or --port.") from None
    store = Store.open(settings.store, port)
    for location in settings.models.values():
        find_bundle(location)  # refuse a wrong path before Ray starts
    try:
        with environment(_PRIVATE_RAY | _PROXY_TIMEOUTS), connect():
            _serve(settings, store, host, port)
    except _ServiceLost as lost:
        print(f"Error: the service has stopped: {lost}.", file=sys.stderr, flush=True)
        os._exit(1)  # Ray's threads still call the dead node, and would abort an orderly exit


def _serve(settings: ServeSettings, store: Store, host: str, port: int) -> None:
    allocation = allocate_replicas(settings)
    if serve.status().applications:
        raise UserError("This cluster already runs Ray Serve. Add absa-ray to its config: see docs/serving.md.")
    names = store.start(settings.models)  # after all checks, since a running service may use this store
    watch, lost = Watch(allocation, settings.wait_minutes, prefix="", subject="replica"), False
    try:
        _start(partial(application, settings, store, allocation), host, port, watch, settings.min_replicas)
        log.info("Serving %s on http://%s:%d", ", ".join(names), f"[{host}]" if ":" in host else host, port)
        try:
            _monitor(watch)
        except KeyboardInterrupt:
            _drain()
    except _ServiceLost:
        lost = True
        raise
    finally:
        if not lost:  # shutting down a dead Serve never returns
            serve.shutdown()


def _start(build: Callable[[], serve.Application], host: str, port: int, watch: Watch, replicas: int) -> None:
    try:
        # An existing cluster does not inherit this process's environment.
        joined = os.environ.get("RAY_ADDRESS", "local") != "local"
        controller = {"runtime_env": {"env_vars": _PROXY_TIMEOUTS}} if joined else None
        with suppress(TimeoutError):  # Serve waits a minute for its proxy, and `serve.run` waits again
            serve.start("HeadOnly", {"host": host, "port": port}, controller_options=controller)
        started = in_background(partial(serve.run, build(), name=APPLICATION))
        while not wait([started], timeout=1).done:
            _check_node()
            watch.check(waiting=replicas, running=0)
        started.result()
    except (RuntimeError, RayError, TimeoutError) as error:
        raise UserError(f"The service did not start: {str(error).strip().splitlines()[-1]}") from None


def _check_node() -> None:
    here = ray.get_runtime_context().get_node_id()
    if not any(node["NodeID"] == here and node["Alive"] for node in ray.nodes()):
        raise _ServiceLost("Ray's node on this machine has died")


def _monitor(watch: Watch) -> None:
    """Watch the service until it is lost. Calls go in the background: without Serve's controller they never return."""
    while True:
        asked, status = time.monotonic(), in_background(serve.status)
        while not wait([status], timeout=1).done:
            _check_node()
            if time.monotonic() - asked > _SILENCE_SECONDS:
                raise _ServiceLost("Ray Serve does not answer")
        _check_node()
        if status.exception() or APPLICATION not in status.result().applications:
            raise _ServiceLost("Ray Serve was shut down, or the application deleted")
        states = Counter[str]()
        for deployment in status.result().applications[APPLICATION].deployments.values():
            states.update(deployment.replica_states)
        watch.check(waiting=states["STARTING"], running=states["RUNNING"])
        time.sleep(2)


def _drain() -> None:
    """Let the requests in flight finish, since `serve.shutdown` would drop every connection at once."""

    def close_replicas() -> None:
        handle = serve.get_deployment_handle(Service.__name__, APPLICATION)
        handle.broadcast(Service.close.__name__).results(return_exceptions=True)

    log.info("Stopping once the requests in flight are answered. Interrupt again to stop now.")
    if not wait([in_background(close_replicas)], timeout=DRAIN_SECONDS).done:
        log.warning("Some requests were not answered within %d s.", DRAIN_SECONDS)
    time.sleep(0.5)  # for the proxy to pass on the last responses
