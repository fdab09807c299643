"""What work asks for, and how it is fitted to nodes. It needs no Ray."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from absa_ray.config import Settings
from absa_ray.data.problems import counted
from absa_ray.errors import UserError

_MOST_THREADS = 8  # more gain little on batches this small
_MOST_ON_A_GPU = 4  # runs on one GPU; their kernels take turns, so more gain nothing


class NodeGroup(Settings):
    """`count` nodes of one size."""

    cpus: NonNegativeFloat
    gpus: NonNegativeFloat = 0
    count: PositiveInt = 1


class ClusterSettings(Settings):
    nodes: list[NodeGroup] | None = None  # the nodes that the cluster has or may start, apart from its head
    wait_minutes: PositiveFloat = 30


class Resources(ClusterSettings):
    workers: PositiveInt = 1  # the DDP size of each run
    device: Literal["auto", "cpu", "cuda"] = "auto"
    cpus_per_worker: PositiveInt | None = None
    gpus_per_worker: float | None = Field(None, ge=0.01, le=1)  # below 1, runs share a GPU; unset, memory decides
    gpu_memory: PositiveFloat | None = None  # GiB that any GPU has free; unset, the nodes that are up are asked
    max_concurrent: PositiveInt | None = None

    def gpus(self, nodes: Sequence[NodeGroup]) -> float:
        """Return the GPUs, or the share of one, that each worker gets."""
        on_gpus = self.device == "cuda" or (self.device == "auto" and any(node.gpus for node in nodes))
        return (self.gpus_per_worker or 1) if on_gpus else 0


@dataclass(frozen=True)
class Allocation:
    """`concurrent` runs at a time, each on `workers` workers, each of which has `cpus` and `gpus`."""

    workers: int
    cpus: int
    gpus: float
    concurrent: int

    @property
    def per_worker(self) -> dict[str, float]:
        """One worker's resources, as Ray names them."""
        return {"CPU": self.cpus, "GPU": self.gpus} if self.gpus else {"CPU": self.cpus}

    @property
    def need(self) -> str:
        gpus = f" and {_amount(self.gpus, 'GPU')}" if self.gpus else ""
        return f"{counted(self.workers, 'worker')} with {_amount(self.cpus, 'CPU')}{gpus}"

    def __str__(self) -> str:
        return f"{counted(self.concurrent, 'run')} at a time, each on {self.need}"


def _amount(number: float, unit: str) -> str:
    return f"{number:,g} {unit}{'' if 0 < number <= 1 else 's'}"


def room(nodes: Sequence[NodeGroup], cpus: int, gpus: float) -> int:
    """Count the workers of this size that fit on the nodes."""
    return sum(
        node.count * int(min(node.cpus // cpus, node.gpus * int(1 / gpus + 1e-9) if gpus else node.cpus))
        for node in nodes
    )


def totals(nodes: Sequence[NodeGroup]) -> str:
    cpus, gpus = sum(node.cpus * node.count for node in nodes), sum(node.gpus * node.count for node in nodes)
    return f"{_amount(cpus, 'CPU')} and {_amount(gpus, 'GPU')}"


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
    """Allocate, and let runs share GPUs if more can then run at once, up to `most`. `fit` tells how many fit on one."""

    def among(sharers: int) -> Allocation:
        share = 10_000 // sharers / 10_000  # Ray counts resources in steps of 0.0001
        return allocate(asked.model_copy(update={"gpus_per_worker": share}), nodes, max(most, 1))

    plain = allocate(asked, nodes, runs)
    if asked.gpus_per_worker or not plain.gpus or asked.workers > 1 or among(2).concurrent <= plain.concurrent:
        return plain
    shared = map(among, range(2, int(min(fit(), _MOST_ON_A_GPU)) + 1))
    return max([plain, *shared], key=lambda one: one.concurrent)  # on a tie, the least sharing
