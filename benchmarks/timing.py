"""Time the contenders in alternating turns, and format each result as a median with its range."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import torch
from torch.profiler import profile

from absa_ray.inference.devices import hardware
from absa_ray.inference.predictor import Predictor

REPEATS = 3


class Measurement(NamedTuple):
    measure: str
    result: str

    def __str__(self) -> str:
        return f"| {' | '.join(self)} |"


def heading(device: torch.device, subject: str) -> str:
    facts = f"{hardware(device)}, {torch.get_num_threads()} threads, torch {torch.__version__}; {subject}."
    return f"{facts}\n\n| Measure | Result |\n|---|---|"


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()  # the current device
    return time.perf_counter() - started


def in_turn(contenders: Mapping[str, Callable[[], object]]) -> dict[str, np.ndarray]:
    """Return each contender's seconds per repeat, after a warm-up. Turns spread the machine's drift evenly."""
    rounds = [[seconds(work) for work in contenders.values()] for _ in range(1 + REPEATS)]
    return dict(zip(contenders, np.array(rounds[1:]).T))


def profiled(work: Callable[[], object], device: torch.device) -> Measurement:
    """Return the four costliest torch operations, as shares of the wall-clock time."""
    with profile() as recorded:
        total = 1e6 * seconds(work)
    field = "self_cpu_time_total" if device.type == "cpu" else "self_device_time_total"
    events = [event for event in recorded.key_averages() if "::" in event.key and event.device_type.name == "CPU"]
    shares = sorted(((getattr(event, field) / total, event.key) for event in events), reverse=True)
    named = [f"`{name.rpartition(':')[2]}` {share:.0%}" for share, name in shares[:4]]
    outside = 1 - sum(share for share, _ in shares)
    return Measurement("… where the time goes", f"{', '.join(named)}; outside torch's operations {outside:.0%}")


def time_outside_encoder(predictor: Predictor, records: Sequence[Mapping[str, Any]]) -> Measurement:
    """Return the share of prediction time spent on parsing, tokenizing, the model's own layers and the output."""
    encoder: Any = predictor.model.encoder
    real, inside = encoder.token_states, []

    def timed(batch: Any) -> Any:
        states = []
        inside.append(seconds(lambda: states.append(real(batch))))
        return states[0]

    def share() -> float:
        inside.clear()
        total = seconds(lambda: predictor.predict_batch(records))
        return 100 * (1 - sum(inside) / total)

    with patch.object(encoder, "token_states", timed):
        return Measurement("… time outside the encoder", spread(np.array([share() for _ in range(REPEATS)]), "%", 0))


def spread(values: np.ndarray, unit: str = "", digits: int = 1) -> str:
    """Format the values as "median (lowest–highest)"."""
    low, middle, high = (f"{value:,.{digits}f}" for value in np.percentile(values, [0, 50, 100]))
    return f"{middle}{unit} ({low}–{high})"
