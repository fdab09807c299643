"""`tune`: Optuna proposes, ASHA prunes, and the winner on dev is scored once on test."""

import logging
import time
from itertools import count
from types import SimpleNamespace
from typing import Any

import optuna
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import Searcher
from ray.tune.search.optuna import OptunaSearch

from absa_ray.cluster.connection import connect
from absa_ray.config import digest, lookup
from absa_ray.data.pool import Data
from absa_ray.data.problems import counted
from absa_ray.errors import UserError
from absa_ray.experiments.best import publish
from absa_ray.experiments.config.experiment import Experiment
from absa_ray.experiments.run.inputs import Inputs
from absa_ray.experiments.run.training_run import OBJECTIVE
from absa_ray.experiments.session import Session
from absa_ray.experiments.store.folder import ExperimentFolder
from absa_ray.experiments.store.study import distribution, rebuild_study
from absa_ray.experiments.trials.launch import launch, plan_resources
from absa_ray.experiments.trials.memory import extremes
from absa_ray.experiments.trials.progress import Unsaved

log = logging.getLogger(__name__)


def run_search(experiment: Experiment, dataset: Data, out: str | None) -> ExperimentFolder:
    experiment.check_space()
    if experiment.config().split.train_on_dev:
        raise UserError("A search chooses on dev. Set split.train_on_dev afterwards, when you train its winner.")
    session, search = Session("tune", experiment, [dataset], out), experiment.sections.search
    deadline = time.time() + 60 * search.minutes if search.minutes else None
    with session.claim():
        settled = sum(record.settled for record in session.records.values())
        if settled:
            log.info("%s done already.", counted(settled, "trial is", "trials are"))
        if settled < search.trials:
            with connect(to_train=True):
                allocation = plan_resources(session, search.trials, extremes(experiment))
                searcher = _Searcher(session, dataset, deadline)
                scheduler = _scheduler(session)
                launch(session, searcher, search.trials - settled, allocation, scheduler=scheduler, deadline=deadline)
        publish(session, search.trials)
    return session.folder


class _Searcher(Unsaved, OptunaSearch):
    """Proposes unfinished trials first. A new search starts with the base config, as far as the space allows."""

    def __init__(self, session: Session, dataset: Data, deadline: float | None) -> None:
        self.session, self.dataset, self.deadline = session, dataset, deadline
        self.inputs = Inputs(session.folder, with_test=False, resources=session.experiment.sections.resources)
        self.ids: dict[str, str] = {}
        config, records = session.experiment.config(), session.records
        self.unfinished = [id for id, record in records.items() if not record.settled]
        space = {key: distribution(dimension) for key, dimension in session.plan.space.items()}
        first = [records[id].spec.sample for id in self.unfinished]
        if not records:
            base = {key: lookup(session.plan.config, key) for key in space}
            first = [{key: value for key, value in base.items() if _allows(session.plan.space[key], value)}]

        storage = optuna.storages.InMemoryStorage()
        study = rebuild_study(session.plan, records.values(), storage)
        for sample in first:
            study.enqueue_trial(sample)
        # A fresh seed for each command, or an extended search would draw its first samples again.
        sampler = optuna.samplers.TPESampler(seed=int(digest([config.seed, len(records)])[:8], 16))
        super().__init__(space, OBJECTIVE, "max", sampler=sampler, storage=storage, study_name=study.study_name)

    def suggest(self, trial_id: str) -> Any:
        if self.deadline and self.ids and time.time() > self.deadline:
            log.info("The time budget is spent.")
            return Searcher.FINISHED
        sample = super().suggest(trial_id) or {}
        id = self.unfinished.pop(0) if self.unfinished else self._new_id()
        self.ids[trial_id] = id
        config = self.session.experiment.config(sample, where=f", {id}")
        self.session.begin(id, self.inputs.spec(id, config, self.dataset, sample))
        shown = (
            f"{key}={value:.3g}" if isinstance(value, float) else f"{key}={value}" for key, value in sample.items()
        )
        log.info("%s of %d: %s", id, self.session.experiment.sections.search.trials, " ".join(shown))
        return {"run": id}

    def _new_id(self) -> str:
        return next(id for number in count(1) if (id := f"trial-{number:04d}") not in self.session.records)

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        if OBJECTIVE in result:
            super().on_trial_result(trial_id, result)

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        """Give Optuna the score from the run's folder, because a trial's last report says only that it is done."""
        record = self.session.folder.record(self.ids[trial_id])
        failed = error or (record.result is not None and record.result.status == "failed")
        super().on_trial_complete(trial_id, None if failed else {OBJECTIVE: record.dev_score}, failed)


def _allows(dimension: dict[str, list[Any]], value: Any) -> bool:
    [(kind, values)] = dimension.items()
    if kind == "choice":
        return value in values
    return isinstance(value, int if kind == "integer" else int | float) and values[0] <= value <= values[1]


def _scheduler(session: Session) -> ASHAScheduler | None:
    """Build ASHA, and replay the settled trials into it. The last step has no rung: stopping there saves nothing."""
    config, search = session.experiment.config(), session.experiment.sections.search
    last = config.split.folds if config.split.folds > 1 else config.train.epochs
    if search.grace >= last:
        return None
    scheduler = ASHAScheduler(
        "step", OBJECTIVE, "max", last - 1, search.grace, search.reduction, stop_last_trials=False
    )
    no_controller: Any = None
    for id, record in session.records.items():
        if record.settled:
            trial: Any = SimpleNamespace(trial_id=id)
            scheduler.on_trial_add(no_controller, trial)
            for step, value in enumerate(record.progress.objective, 1):
                scheduler.on_trial_result(no_controller, trial, {"step": step, OBJECTIVE: value})
    return scheduler
