"""Time contenders in turn, and state results with their spread."""

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch.profiler import profile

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


def profiled(work: Callable[[], object], device: torch.device) -> Row:
    """The dearest operations, as shares of the wall-clock."""
    with profile() as recorded:
        total = 1e6 * seconds(work)
    field = "self_cpu_time_total" if device.type == "cpu" else "self_device_time_total"
    events = [event for event in recorded.key_averages() if "::" in event.key and event.device_type.name == "CPU"]
    shares = sorted(((getattr(event, field) / total, event.key) for event in events), reverse=True)
    named = [f"`{name.rpartition(':')[2]}` {share:.0%}" for share, name in shares[:4]]
    outside = 1 - sum(share for share, _ in shares)
    return Row("… where the time goes", f"{', '.join(named)}; outside torch's operations {outside:.0%}")


def spread(values: np.ndarray, unit: str = "", digits: int = 1) -> str:
    low, middle, high = (f"{value:,.{digits}f}" for value in np.percentile(values, [0, 50, 100]))
    return f"{middle}{unit} ({low}–{high})"
