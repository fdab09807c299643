"""A run as a Ray Tune trial. It takes a step for each report, so a trial that ASHA stops trains no further."""

import gc
from typing import Any

import torch
from ray import tune

from absa_ray.experiments.trials.worker import Assignment, work


class Trial(tune.Trainable):
    """A run of one worker trains in the trial's own process. A run of several starts a TorchTrainer."""

    def setup(self, config: dict[str, Any], assignment: Assignment) -> None:  # type: ignore[override, unused-ignore]
        self.assignment = assignment
        if assignment.allocation.workers == 1:  # the first optimizer imports much of torch, while the driver is busy
            torch.optim.SGD([torch.zeros(1)])
        self._start(config["run"])

    def _start(self, run: str) -> None:
        if self.assignment.allocation.workers == 1:
            self.reports = work(self.assignment, run)
        else:
            from absa_ray.experiments.trials.ddp import work_with_ddp  # Ray Train takes seconds to import

            self.reports = work_with_ddp(self.assignment, run)

    def step(self) -> dict[str, Any]:
        return next(self.reports, {"done": True})

    def cleanup(self) -> None:
        self.reports.close()
        gc.collect()
        torch.cuda.empty_cache()

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.cleanup()
        self._start(new_config["run"])
        return True
