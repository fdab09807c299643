"""What a worker does in a dry run: every stage of a run on a sample, to tell what the whole would cost."""

import math
import random
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import torch

from absa_ray.experiments.run.training_run import CHECKPOINT_SHARE, Report, TrainingRun
from absa_ray.experiments.store.folder import RunCost
from absa_ray.training.loop import Trainer
from absa_ray.training.ranks import all_gather

_FEWEST_STEPS = 8
_LEAST_SECONDS = 3  # of timed steps, unless a whole epoch is shorter
_DEV_SENTENCES = 100


class Rehearsal(TrainingRun):
    def reports(self) -> Iterator[Report]:
        """Time a sample of the run, and save its `RunCost`. It yields no report."""
        whole, epochs = self.splits, self.config.train.epochs
        train, dev = whole.folds[0]
        sample = random.Random(0).sample(dev or train, min(len(dev or train), _DEV_SENTENCES))
        self.splits = replace(whole, folds=[(train, sample)], test=[])

        began, started = time.time(), time.perf_counter()
        trainer = self._start(0)
        setting_up, step = time.perf_counter() - started, self._step_seconds(trainer)
        sentence = self._seconds(partial(trainer.end_epoch, 0.0, started)) / len(trainer.dev)
        self.state.history += trainer.history
        checkpoint = self._seconds(partial(self._record, trainer, checkpoint=True))
        saving = self._seconds(partial(self._finish_fold, 0, trainer))

        steps = epochs * sum(round(trainer.steps_per_epoch * len(own) / len(train)) for own, _ in whole.folds)
        scored = len(dev if trainer.dev is sample else trainer.dev) * len(whole.folds)
        training = steps * step + epochs * scored * sentence + len(whole.folds) * setting_up
        training += min((epochs * len(whole.folds) - 1) * checkpoint, CHECKPOINT_SHARE * training)
        cost = RunCost(
            started=began,
            steps=steps,
            training_seconds=training,
            closing_seconds=saving + len(whole.test) * sentence * trainer.workers,
            memory=max(all_gather(_peak_memory())),
            gpu_memory=torch.cuda.max_memory_reserved(self.device) if self.device.type == "cuda" else None,
            hardware=str(self.environment["hardware"]),
        )
        if self.rank == 0:
            self.run.save(cost)
        yield from ()

    def _seconds(self, work: Callable[[], object]) -> float:
        """Time `work`. Every rank gets the same figure, so that all decide alike."""
        started = time.perf_counter()
        work()
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        return float(max(all_gather(time.perf_counter() - started)))

    def _step_seconds(self, trainer: Trainer) -> float:
        """Return the mean time of a step. The timed batches are spread evenly from the shortest to the longest."""
        batches = sorted(trainer.batches(1), key=lambda batch: sum(len(trainer.windows[at].words) for at in batch))

        def mean_of(count: int) -> float:
            some = [batches[int((at + 0.5) / count * len(batches))] for at in range(count)]
            return self._seconds(lambda: list(trainer.steps(1, some))) / count

        list(trainer.steps(1, [batches[-1]] * 2))  # warms up, and needs the most memory
        seconds = mean_of(count := min(_FEWEST_STEPS, len(batches)))
        more = min(math.ceil(_LEAST_SECONDS / seconds), len(batches))
        return mean_of(more) if more > count else seconds


def _peak_memory() -> int:
    """Return this process's peak resident size in bytes."""
    import resource  # Windows lacks it

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
