"""Fit runs to the cluster, or refuse: Ray would wait for ever on a request that it can never meet."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from absa_ray.errors import UserError

if TYPE_CHECKING:
    from absa_ray.experiments.definition import Resources

_UNBOUNDED = 1000  # nodes of a group that has no maximum
_MOST_THREADS = 8  # more gain little on batches this small


@dataclass(frozen=True)
class NodeGroup:
    cpus: float
    gpus: float
    count: int = 1


@dataclass(frozen=True)
class Allocation:
    workers: int
    cpus: int  # for each worker
    gpus: float
    concurrent: int

    def __str__(self) -> str:
        each = f"{self.cpus} CPU" + (f" and {self.gpus:g} GPU" if self.gpus else "")
        return f"{self.concurrent} run(s) at a time, each on {self.workers} worker(s) with {each}"


def cluster_nodes() -> list[NodeGroup]:
    """All that the autoscaler may start or, without one, what is alive."""
    import ray
    from ray._private.state import state

    config = state.get_cluster_config()
    groups = [
        NodeGroup(
            group.resources.get("CPU", 0),
            group.resources.get("GPU", 0),
            _UNBOUNDED if group.max_count < 0 else group.max_count,
        )
        for group in (config.node_group_configs if config else ())
    ]
    alive = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    present = [NodeGroup(node.get("CPU", 0), node.get("GPU", 0)) for node in alive]
    return max(present, groups, key=lambda nodes: sum((n.cpus + n.gpus) * n.count for n in nodes))


def allocate(asked: "Resources", nodes: Sequence[NodeGroup], runs: int) -> Allocation:
    """Run as many side by side as fit, then share out the cores that are left."""
    has_gpus = any(node.gpus and node.count for node in nodes)
    gpus = asked.gpus_per_worker if asked.device == "cuda" or (asked.device == "auto" and has_gpus) else 0
    if 0 < gpus < 1 and asked.workers > 1:
        raise UserError("NCCL needs a whole GPU for each worker. Use --workers 1 with a share of a GPU.")

    def room(cpus: int) -> int:
        return sum(
            node.count * int(min(node.cpus // cpus, node.gpus * int(1 / gpus + 1e-9) if gpus else node.cpus))
            for node in nodes
        )

    cpus = asked.cpus_per_worker or 1
    concurrent = min(room(cpus) // asked.workers, runs, asked.max_concurrent or runs)
    if not concurrent:
        raise UserError(
            f"A run needs {asked.workers} worker(s) with {cpus} CPU and {gpus:g} GPU each, but the cluster has room "
            f"for {room(cpus)}: it can reach {sum(node.cpus * node.count for node in nodes):g} CPUs and "
            f"{sum(node.gpus * node.count for node in nodes):g} GPUs. Lower --workers, change resources.* or add nodes."
        )
    while not asked.cpus_per_worker and cpus < _MOST_THREADS and room(cpus + 1) >= concurrent * asked.workers:
        cpus += 1
    return Allocation(asked.workers, cpus, gpus, concurrent)
