"""Time contenders in turn, and state results with their spread."""

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import torch

REPEATS = 3


class Row(NamedTuple):
    measure: str
    result: str
    target: str = ""

    def __str__(self) -> str:
        return f"| {' | '.join(self)} |"


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - started


def in_turn(contenders: Mapping[str, Callable[[], object]]) -> dict[str, np.ndarray]:
    """Seconds for each repeat, after one that warms up. Taking turns spreads the machine's drift over all."""
    rounds = [[seconds(work) for work in contenders.values()] for _ in range(1 + REPEATS)]
    return dict(zip(contenders, np.array(rounds[1:]).T))


def spread(values: np.ndarray, unit: str = "", digits: int = 1) -> str:
    low, middle, high = (f"{value:,.{digits}f}" for value in np.percentile(values, [0, 50, 100]))
    return f"{middle}{unit} ({low}–{high})"
