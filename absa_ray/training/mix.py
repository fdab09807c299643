"""Which windows an epoch trains on: the share of each data set that `train.mix` gives, and of a teacher's texts."""

import math
from collections.abc import Sequence
from dataclasses import replace

from absa_ray.data.records import ASPECTS, WITH_OPINION
from absa_ray.run_config import TrainConfig
from absa_ray.text.windows import Window
from absa_ray.training.batching import shuffled_cycle


def as_taught(window: Window, config: TrainConfig) -> Window:
    """Return the window without its claim to mark all aspects, if its data set is not to teach them."""
    mix = config.mix.get(window.source or "")
    if not (mix and window.marks) or mix.aspects:
        return window
    return replace(window, marks=replace(window.marks, complete=window.marks.complete - {ASPECTS, WITH_OPINION}))


def epoch_windows(windows: Sequence[Window], config: TrainConfig, epoch: int, seed: int) -> list[int]:
    """Return the windows' indices. Over the epochs, each window of a share is used once before any repeats."""
    shares: dict[tuple[float, object], list[int]] = {}
    for at, window in enumerate(windows):
        if window.scores is not None:
            key: tuple[float, object] = min(config.teacher_passes / config.epochs, 1), "pseudo-labelled"
        elif mix := config.mix.get(window.source or ""):
            key = mix.complaints if window.complains else mix.others, window.source
        else:
            key = 1, None
        shares.setdefault(key, []).append(at)
    chosen = shares.pop((1, None), [])
    for (share, _), members in shares.items():
        chosen += shuffled_cycle(members, math.ceil(len(members) * share), epoch, seed)
    return chosen
