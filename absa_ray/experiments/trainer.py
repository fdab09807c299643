"""Ray's TorchTrainer, with less to start and nothing that reaches outside a private cluster."""

import tempfile
import uuid
from pathlib import Path
from typing import Any

import ray
from ray.train.torch import TorchConfig, TorchTrainer
from ray.train.torch.config import _setup_torch_process_group, _TorchBackend


class _Backend(_TorchBackend):
    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        """Workers on loopback meet through a file. Torch's TCP store listens on every interface and asks the DNS."""
        if set(worker_group.execute(ray.util.get_node_ip_address)) != {"127.0.0.1"}:
            super().on_start(worker_group, backend_config)
            return
        meeting, size = Path(tempfile.gettempdir(), f"absa-ray-{uuid.uuid4().hex}").as_uri(), len(worker_group)
        join = worker_group.execute_single_async
        ray.get(
            [
                join(rank, _setup_torch_process_group, backend_config.backend, rank, size, meeting)
                for rank in range(size)
            ]
        )


class ProcessGroup(TorchConfig):
    @property
    def backend_cls(self) -> Any:
        return _Backend


class LeanTrainer(TorchTrainer):
    def _create_default_callbacks(self) -> list[Any]:
        """Leave out two that each start a process for what is not used here.

        One serves Ray Data. The other frees the workers' resources after a crash, and only where the dashboard runs.
        """
        callbacks = super()._create_default_callbacks()  # type: ignore[misc, unused-ignore]
        unused = ("DatasetsCallback", "PlacementGroupCleanerCallback")
        return [callback for callback in callbacks if type(callback).__name__ not in unused]
