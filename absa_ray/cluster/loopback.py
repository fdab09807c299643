"""All that keeps a private Ray from listening to or calling anything outside this machine.

Ray has no settings for most of it, so this module uses private names. Tests watch the sockets of real commands.
"""

import os
import secrets
import tempfile
import uuid
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray
from ray._private import ray_constants
from ray._private.node import Node
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]
from ray.train.torch.config import TorchConfig, _setup_torch_process_group, _TorchBackend

_LOOPBACK = "127.0.0.1"


def prepare_private_head(home: Path) -> dict[str, str]:
    """Return the environment for the processes of a head node that this process is about to start.

    Even with usage stats off, a head asks cloud metadata addresses where it runs, unless its home holds a
    bootstrap file, and posts one report. `home` gets that file, and links to all that the real home holds.
    """
    ray_constants.ENABLE_RAY_CLUSTER = False  # Ray read this from the environment when it was imported
    real = Path.home()
    if os.access(real, os.W_OK):
        (real / ".cache").mkdir(exist_ok=True)  # downloads must outlive `home`
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    (home / ".ray").mkdir(0o700)  # Ray refuses a link here
    if not (real / ".ray/auth_token").exists():
        (home / ".ray/auth_token").touch(0o600)
        (home / ".ray/auth_token").write_text(secrets.token_hex(32))
    for entry in (*real.glob("*"), *real.glob(".ray/*")):
        if not (link := home / entry.relative_to(real)).exists():
            link.symlink_to(entry)
    interface = "lo" if Path("/sys/class/net/lo").exists() else "lo0"
    return {
        "HOME": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": f"http://{_LOOPBACK}:1/",
        "RAY_API_SERVER_ADDRESS": f"http://{_LOOPBACK}:1",  # Ray Train polls it; the usual port may tunnel to a cloud
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # listen on loopback only, on Linux too
        "RAY_CLOUD_INSTANCE_ID": "",  # in a cluster's pod, this Ray is still no part of that cluster
        "GLOO_SOCKET_IFNAME": interface,
        "NCCL_SOCKET_IFNAME": interface,
    }


def forget_token() -> None:
    """Ray keeps the first token that a process reads, and a private head's token ends with that head."""
    AuthenticationTokenLoader.instance().reset_cache()


def without_unused_processes() -> AbstractContextManager[object]:
    """Start a head without its dashboard, autoscaler and log forwarder. They take half of its starting time."""
    unused: dict[str, Any] = dict.fromkeys(
        ("start_api_server", "start_monitor", "start_log_monitor"), lambda *_, **__: None
    )
    return patch.multiple(Node, **unused)


def without_tunes_usage_tags() -> AbstractContextManager[object]:
    """To name our callback in its usage statistics, Tune would import MLflow and other trackers for a second."""
    return patch("ray.air._internal.usage.tag_callbacks")


def _on_loopback() -> bool:
    return bool(ray.util.get_node_ip_address() == _LOOPBACK)


class _FileRendezvous(_TorchBackend):
    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        meeting, size = Path(tempfile.gettempdir(), f"absa-ray-{uuid.uuid4().hex}").as_uri(), len(worker_group)
        join, backend = worker_group.execute_single_async, backend_config.backend
        ray.get([join(rank, _setup_torch_process_group, backend, rank, size, meeting) for rank in range(size)])


class _LoopbackConfig(TorchConfig):
    @property
    def backend_cls(self) -> Any:
        return _FileRendezvous


def torch_config(backend: str) -> TorchConfig:
    """Workers on loopback meet through a file. Torch's TCP store listens on every interface and asks the DNS."""
    return (_LoopbackConfig if _on_loopback() else TorchConfig)(backend=backend)


def keep_replica_on_loopback() -> None:
    """Serve opens a gRPC port on every interface for each replica, even where the rest of Ray is on loopback."""
    if _on_loopback():
        from ray.serve._private import replica

        listen = replica.add_port_to_grpc_server
        replica.add_port_to_grpc_server = lambda server, address: listen(server, address.replace("[::]", _LOOPBACK))
