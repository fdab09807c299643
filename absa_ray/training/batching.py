"""Group windows of like length, so that little of a batch is padding."""

import random
from collections.abc import Sequence

_POOL = 50  # batches sorted together
_JITTER = 2.0  # words; keeps a batch's members from being the same in every epoch


def training_batches(lengths: Sequence[int], size: int, seed: str) -> list[list[int]]:
    """Return an epoch's batches of indices. Every worker gets the same ones, and takes its share of each."""
    rng = random.Random(seed)
    order = rng.sample(range(len(lengths)), len(lengths))
    batches = []
    for start in range(0, len(order), size * _POOL):
        pool = order[start : start + size * _POOL]
        pool.sort(key=lambda index: lengths[index] + rng.uniform(-_JITTER, _JITTER))
        batches += [pool[at : at + size] for at in range(0, len(pool), size)]
    rng.shuffle(batches)
    return batches


def shuffled_cycle(members: Sequence[int], count: int, epoch: int, seed: int) -> list[int]:
    """Return an epoch's `count` items of a shuffled cycle, so that each is used once before any repeats."""
    order = random.Random(seed).sample(members, len(members))
    return [order[at % len(order)] for at in range((epoch - 1) * count, epoch * count)]
