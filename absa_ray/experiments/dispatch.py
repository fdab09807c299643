"""Standing groups of Ray Train workers, and the queue of runs that they take from.

Starting a TorchTrainer costs about as much as a small trial, so each one stays up and does run after run.
"""

import os
import threading
import uuid
from collections import Counter, deque
from queue import SimpleQueue
from typing import Any

import ray
import ray.train
from ray.train.v2.api.config import FailureConfig

from absa_ray.cluster.capacity import Allocation
from absa_ray.experiments.folder import ExperimentFolder, Result
from absa_ray.experiments.trainer import LeanTrainer, ProcessGroup
from absa_ray.experiments.worker import work
from absa_ray.storage import open_folder

_RESTARTS = 5  # after lost workers or nodes; an error in the run itself is recorded and not retried


class Dispatcher:
    """A threaded actor. A run whose group is lost goes back to the queue, and any group resumes it."""

    def __init__(self, out: str, allocation: Allocation, runs: int, deadline: float | None) -> None:
        os.environ.setdefault("RAY_TRAIN_ENABLE_PREEMPTION_WATCHER", "0")
        os.environ.setdefault("RAY_TRAIN_METRICS_ENABLED", "0")
        self._ledger, self._allocation = ExperimentFolder(open_folder(out)), allocation
        self._job = {"out": out, "deadline": deadline, "cpus": allocation.cpus}
        self._job["dispatcher"] = ray.get_runtime_context().current_actor
        self._changed = threading.Condition()
        self._to_come = runs
        self._waiting: deque[str] = deque()
        self._held: dict[str, tuple[str | None, Any]] = {}  # by group: its run, and its placement group
        self._reports: dict[str, SimpleQueue[dict[str, Any] | None]] = {}
        self._losses: Counter[str | None] = Counter()  # by run; under None, of groups that had none
        self._broken: str | None = None
        for _ in range(min(allocation.concurrent, runs)):
            threading.Thread(target=self._keep_a_group, daemon=True).start()

    def submit(self, run: str) -> None:
        with self._changed:
            self._reports[run] = SimpleQueue()
            self._to_come -= 1
            if self._broken:
                self._fail(run, self._broken)
            else:
                self._waiting.append(run)
            self._changed.notify_all()

    def next_report(self, run: str) -> dict[str, Any] | None:
        """None once the run has ended."""
        return self._reports[run].get()

    def report(self, run: str, metrics: dict[str, Any]) -> None:
        self._reports[run].put(metrics)

    def take(self, group: str, placement: Any) -> str | None:
        """The group has ended its last run and asks for another. None frees it, and with it its node."""
        with self._changed:
            if ended := self._held.get(group, (None, None))[0]:
                self._reports[ended].put(None)
            self._held[group] = None, placement
            self._losses[None] = 0
            self._changed.wait_for(lambda: self._waiting or not self._to_come or group not in self._held)
            if not self._waiting or group not in self._held:
                return None
            self._held[group] = (run := self._waiting.popleft()), placement
            return run

    def _keep_a_group(self) -> None:
        while not self._broken:
            group = uuid.uuid4().hex
            try:
                self._trainer(group).fit()
                return
            except Exception as error:  # of a worker, a node or the controller
                self._lose(group, str(error).strip().rpartition("\n")[2])

    def _trainer(self, group: str) -> LeanTrainer:
        gpus = self._allocation.gpus
        return LeanTrainer(
            work,
            train_loop_config=self._job | {"group": group},
            torch_config=ProcessGroup(backend="nccl" if gpus else "gloo"),
            scaling_config=ray.train.ScalingConfig(
                num_workers=self._allocation.workers,
                use_gpu=bool(gpus),
                resources_per_worker={"CPU": self._allocation.cpus} | ({"GPU": gpus} if gpus else {}),
            ),
            run_config=ray.train.RunConfig(
                storage_path=(self._ledger.out / "ray").location,
                name=group,
                failure_config=FailureConfig(max_failures=0, controller_failure_limit=-1),
            ),
        )

    def _lose(self, group: str, cause: str) -> None:
        with self._changed:
            run, placement = self._held.pop(group, (None, None))
            if placement:
                ray.util.remove_placement_group(placement)
            self._losses[run] += 1
            if self._losses[run] <= _RESTARTS * (1 if run else self._allocation.concurrent):
                self._waiting.extendleft([run] if run else [])
            elif run:
                self._fail(run, cause)
            else:
                self._broken = f"the workers do not start: {cause}"
                while self._waiting:
                    self._fail(self._waiting.pop(), self._broken)
            self._changed.notify_all()

    def _fail(self, id: str, cause: str) -> None:
        try:
            if (run := self._ledger.run(id)).result() is None:
                run.save(Result(status="failed", cause=cause, final=False))
        finally:
            self._reports[id].put(None)
