"""What work asks for, and how it is fitted to nodes. It needs no Ray."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from absa_ray.config import Settings
from absa_ray.errors import UserError

_MOST_THREADS = 8  # more gain little on batches this small
_MOST_ON_A_GPU = 4  # their kernels take turns


class NodeGroup(Settings):
    cpus: NonNegativeFloat
    gpus: NonNegativeFloat = 0
    count: PositiveInt = 1


class ClusterSettings(Settings):
    nodes: list[NodeGroup] | None = None  # the workers that the cluster has or may start, the head apart
    wait_minutes: PositiveFloat = 30


class Resources(ClusterSettings):
    workers: PositiveInt = 1  # the DDP size of each run
    device: Literal["auto", "cpu", "cuda"] = "auto"
    cpus_per_worker: PositiveInt | None = None
    gpus_per_worker: float | None = Field(None, ge=0.01, le=1)  # below 1, runs share a GPU; unset, memory decides
    gpu_memory: PositiveFloat | None = None  # GiB that any GPU has free; unset, the nodes that are up are asked
    max_concurrent: PositiveInt | None = None

    def gpus(self, nodes: Sequence[NodeGroup]) -> float:
        """For each worker."""
        on_gpus = self.device == "cuda" or (self.device == "auto" and any(node.gpus for node in nodes))
        return (self.gpus_per_worker or 1) if on_gpus else 0


@dataclass(frozen=True)
class Allocation:
    workers: int
    cpus: int  # for each worker
    gpus: float
    concurrent: int

    @property
    def per_worker(self) -> dict[str, float]:
        """In Ray's terms."""
        return {"CPU": self.cpus, "GPU": self.gpus} if self.gpus else {"CPU": self.cpus}

    @property
    def need(self) -> str:
        return f"{self.workers} worker(s) with {self.cpus} CPU" + (f" and {self.gpus:g} GPU" if self.gpus else "")

    def __str__(self) -> str:
        return f"{self.concurrent} run(s) at a time, each on {self.need}"


def room(nodes: Sequence[NodeGroup], cpus: int, gpus: float) -> int:
    """How many workers of this size the nodes hold."""
    return sum(
        node.count * int(min(node.cpus // cpus, node.gpus * int(1 / gpus + 1e-9) if gpus else node.cpus))
        for node in nodes
    )


def totals(nodes: Sequence[NodeGroup]) -> str:
    cpus, gpus = sum(node.cpus * node.count for node in nodes), sum(node.gpus * node.count for node in nodes)
    return f"{cpus:g} CPU(s) and {gpus:g} GPU(s)"


def allocate(asked: Resources, nodes: Sequence[NodeGroup], runs: int) -> Allocation:
    """Run as many side by side as fit, then share out the cores that are left.

    What can never fit is refused: Ray would wait for it for ever.
    """
    gpus = asked.gpus(nodes)
    if 0 < gpus < 1 and asked.workers > 1:
        raise UserError("NCCL needs a whole GPU for each worker. Use --workers 1 with a share of a GPU.")

    cpus = asked.cpus_per_worker or 1
    concurrent = min(room(nodes, cpus, gpus) // asked.workers, runs, asked.max_concurrent or runs)
    if not concurrent:
        raise UserError(
            f"This needs {Allocation(asked.workers, cpus, gpus, 1).need} each, but the cluster has room for "
            f"{room(nodes, cpus, gpus)}: it can reach {totals(nodes)}. Ask for fewer or smaller workers, add nodes, "
            "or state the nodes that are still to come: see docs/cluster.md."
        )
    wanted = concurrent * asked.workers
    while not asked.cpus_per_worker and cpus < _MOST_THREADS and room(nodes, cpus + 1, gpus) >= wanted:
        cpus += 1
    return Allocation(asked.workers, cpus, gpus, concurrent)


def allocate_sharing(
    asked: Resources, nodes: Sequence[NodeGroup], runs: int, fit: Callable[[], float], most: int
) -> Allocation:
    """Let runs share GPUs, where more can then run at once, up to `most`. `fit` tells how many one GPU holds."""

    def among(sharers: int) -> Allocation:
        share = 10_000 // sharers / 10_000  # Ray counts in such steps
        return allocate(asked.model_copy(update={"gpus_per_worker": share}), nodes, max(most, 1))

    plain = allocate(asked, nodes, runs)
    if asked.gpus_per_worker or not plain.gpus or asked.workers > 1 or among(2).concurrent <= plain.concurrent:
        return plain
    shared = map(among, range(2, int(min(fit(), _MOST_ON_A_GPU)) + 1))
    return max([plain, *shared], key=lambda one: one.concurrent)  # the first of equals
