"""Collective operations among the workers of one run. A single worker is rank 0 of 1."""

from typing import Any

from torch import Tensor, distributed


def rank_and_workers() -> tuple[int, int]:
    return (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)


def all_gather(value: Any) -> list[Any]:
    """Return the values of all ranks, in order of rank."""
    if not distributed.is_initialized():
        return [value]
    values = [None] * distributed.get_world_size()
    distributed.all_gather_object(values, value)
    return values


def all_sum(values: Tensor) -> Tensor:
    if rank_and_workers()[1] > 1:
        distributed.all_reduce(values)
    return values
