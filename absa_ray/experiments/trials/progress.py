"""The driver's view of its trials: it logs their progress, and records how each one ends."""

import logging
from collections.abc import Callable
from typing import Any

import ray
from ray import tune

from absa_ray.cluster.waiting import Watch
from absa_ray.errors import UserError
from absa_ray.experiments.run.training_run import OBJECTIVE, Report
from absa_ray.experiments.session import Session
from absa_ray.experiments.store.folder import Result
from absa_ray.experiments.store.tracking import write_tensorboard

log = logging.getLogger(__name__)


class Unsaved:
    """Tune pickles its searcher and callbacks. These are rebuilt from the folder, so they save nothing."""

    def __reduce__(self) -> tuple[Any, ...]:
        return object, ()

    def save(self, checkpoint_path: str) -> None:
        pass


class Backlog:
    """Puts off preparing the first trials until Tune has asked for their workers, which then start meanwhile."""

    def __init__(self) -> None:
        self._waiting: list[Callable[[], None]] | None = []

    def add(self, work: Callable[[], None]) -> None:
        """Keep `work` for `clear` or, after that, do it at once."""
        if self._waiting is None:
            work()
        else:
            self._waiting.append(work)

    def clear(self) -> None:
        waiting, self._waiting = self._waiting or [], None
        for work in waiting:
            work()


class ProgressCallback(Unsaved, tune.Callback):
    def __init__(self, session: Session, watch: Watch, backlog: Backlog) -> None:
        self.session, self.watch, self.backlog = session, watch, backlog
        # The runs that have started, each with its workers' placement group if it uses DDP. To Tune, a trial runs
        # while its TorchTrainer still waits for workers.
        self.training: dict[str, Any] = {}
        # If a reused process dies before its next trial begins, Tune ends that trial although it has retries left.
        self.dropped: list[str] = []
        self.unseen_on: str | None = None  # a node that cannot see the folder

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        """Raise what should end the command. This is the one hook whose errors Tune passes on unchanged."""
        self.backlog.clear()  # Tune's first step asks for workers, and only a later one can start a trial
        if self.unseen_on:
            raise UserError(
                f"The node {self.unseen_on} cannot see {self.session.folder.out}. Several nodes need shared "
                "storage: give --out, or ABSA_RAY_STORAGE, a shared mount or a URI such as s3://bucket/runs."
            )
        unfinished = sum(not trial.is_finished() for trial in trials)
        self.watch.check(waiting=max(0, unfinished - len(self.training)), running=len(self.training))

    def on_trial_result(self, iteration: int, trials: Any, trial: Any, result: Report, **info: Any) -> None:
        id = trial.config["run"]
        self.unseen_on = result.get("unseen", self.unseen_on)
        if "started" in result:
            self.training[id] = result.get("reserved")
            self.session.board.start(id, self.session.records[id].spec.title)
        if "position" in result:
            self.session.board.advance(id, result["position"])
        if "warning" in result:
            log.warning("%s: %s", self.session.records[id].spec.title, result["warning"])
        if "epoch" in result:
            try:
                self._show_epoch(id, result)
            except (OSError, UserError) as error:
                log.warning("%s: its progress could not be shown: %s", self.session.records[id].spec.title, error)

    def on_trial_recover(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self._release(id := trial.config["run"])
        if not self.session.folder.run(id).has_result():
            title, need = self.session.records[id].spec.title, self.watch.allocation.need
            log.warning("%s lost a worker. It resumes from its last checkpoint once it has %s.", title, need)

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        stopped = OBJECTIVE in trial.last_result  # a trial that ends by itself last reports only `done`
        self._end(
            trial, Result(status="pruned") if stopped else Result(status="failed", cause="no result", final=False)
        )

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self._release(id := trial.config["run"])
        if trial.num_failures <= trial.max_failures and not self.session.folder.run(id).has_result():
            self.dropped.append(id)
            return
        cause = str(trial.get_error()).strip().splitlines()[-1]
        self._end(trial, Result(status="failed", cause=cause, final=False))

    def _release(self, id: str) -> None:
        """Free the workers' placement group, which outlives a killed Ray Train controller."""
        self.session.board.interrupt(id)
        if group := self.training.pop(id, None):
            ray.util.remove_placement_group(group)

    def _end(self, trial: Any, otherwise: Result) -> None:
        self.training.pop(trial.config["run"], None)
        self.session.end(trial.config["run"], otherwise)

    def _show_epoch(self, id: str, epoch: Report) -> None:
        session, run = self.session, self.session.folder.run(id)
        before, progress = session.records[id].progress, run.progress()
        record = session.records[id] = session.records[id]._replace(progress=progress)
        title = record.spec.title
        if progress.environment != before.environment:
            facts = (f"{name} {value}" for name, value in progress.environment.items() if not isinstance(value, dict))
            log.info("%s: %s", title, ", ".join(facts))
        if progress.resumed_at and progress.resumed_at != before.resumed_at:
            log.info("%s: resumed after epoch %d", title, progress.resumed_at[-1])
        fold = f"fold {epoch['fold']}, " if session.plan.config["split"]["folds"] > 1 else ""
        metric = record.task.objective
        if fold and OBJECTIVE in epoch:
            log.info("%s: %scross-validated %s so far %.1f", title, fold, metric.title, 100 * epoch[OBJECTIVE])
        else:
            dev = "" if (score := epoch[f"dev_{metric.key}"]) is None else f", dev {metric.title} {100 * score:.1f}"
            figures = f"epoch {epoch['epoch']}, loss {epoch['loss']:.3f}{dev} ({epoch['seconds']:.0f} s)"
            log.info("%s: %s%s", title, fold, figures)
        write_tensorboard(session.folder.out, record)
