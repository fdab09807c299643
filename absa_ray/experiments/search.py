"""`tune`: Optuna proposes, ASHA prunes, and the winner on dev is scored once on test."""

import logging
import math
import random
import time
from collections.abc import Iterable, Iterator
from itertools import count, takewhile
from statistics import fmean
from types import SimpleNamespace
from typing import Any

import optuna
from ray.tune.schedulers import ASHAScheduler, TrialScheduler
from ray.tune.search import Searcher
from ray.tune.search.optuna import OptunaSearch

from absa_ray.cluster.connection import connect
from absa_ray.config import Overrides, digest, lookup
from absa_ray.data.pool import Data
from absa_ray.data.problems import counted
from absa_ray.errors import UserError
from absa_ray.experiments.best import publish
from absa_ray.experiments.config.experiment import Experiment
from absa_ray.experiments.run.inputs import Inputs
from absa_ray.experiments.run.training_run import OBJECTIVE
from absa_ray.experiments.session import Session
from absa_ray.experiments.status import Display, StatusBoard
from absa_ray.experiments.store.folder import ExperimentFolder, Plan
from absa_ray.experiments.store.study import distribution, rebuild_study
from absa_ray.experiments.trials.launch import launch, plan_resources
from absa_ray.experiments.trials.memory import extremes
from absa_ray.experiments.trials.progress import Backlog, Unsaved

log = logging.getLogger(__name__)

_SIMULATED_TRIALS = 2000


def search_session(experiment: Experiment, dataset: Data, out: str | None) -> Session:
    experiment.check_space()
    if experiment.config().split.train_on_dev:
        raise UserError("A search chooses on dev. Set split.train_on_dev afterwards, when you train its winner.")
    return Session("tune", experiment, [dataset], out)


def run_search(
    experiment: Experiment, dataset: Data, out: str | None, display: Display | None = None
) -> ExperimentFolder:
    session, search = search_session(experiment, dataset, out), experiment.sections.search
    deadline = time.time() + 60 * search.minutes if search.minutes else None
    with session.claim():
        settled = sum(record.settled for record in session.records.values())
        if settled:
            log.info("%s done already.", counted(settled, "trial is", "trials are"))
        session.board = StatusBoard(search.trials, settled, time.monotonic() + 60 * (search.minutes or math.inf))
        with session.board.displaying(display):
            if settled < search.trials:
                _search(session, dataset, search.trials - settled, deadline)
            publish(session, search.trials)
    return session.folder


def _search(session: Session, dataset: Data, trials: int, deadline: float | None) -> None:
    with connect(to_train=True):
        allocation = plan_resources(session, session.experiment.sections.search.trials, extremes(session.experiment))
        searcher = _Searcher(session, dataset, deadline)
        launch(
            session, searcher, trials, allocation, searcher.backlog, scheduler=_scheduler(session), deadline=deadline
        )


def first_sample(plan: Plan) -> Overrides:
    """Return the base config's settings, as far as the search space allows them."""
    base = {key: lookup(plan.config, key) for key in plan.space}
    return {key: value for key, value in base.items() if _allows(plan.space[key], value)}


class _Searcher(Unsaved, OptunaSearch):
    """Proposes unfinished trials first. A new search starts with the base config, as far as the space allows."""

    def __init__(self, session: Session, dataset: Data, deadline: float | None) -> None:
        self.session, self.dataset, self.deadline = session, dataset, deadline
        self.inputs = Inputs(session.folder, with_test=False, resources=session.experiment.sections.resources)
        self.ids: dict[str, str] = {}
        self.backlog = Backlog()
        config, records = session.experiment.config(), session.records
        self.unfinished = [id for id, record in records.items() if not record.settled]
        space = {key: distribution(dimension) for key, dimension in session.plan.space.items()}
        first = [records[id].spec.sample for id in self.unfinished] if records else [first_sample(session.plan)]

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
        self.backlog.add(lambda: self.session.begin(id, self.inputs.spec(id, config, self.dataset, sample)))
        shown = (
            f"{key}={value:.3g}" if isinstance(value, float) else f"{key}={value}" for key, value in sample.items()
        )
        log.info("%s of %d: %s", id, self.session.experiment.sections.search.trials, " ".join(shown))
        return {"run": id}

    def _new_id(self) -> str:
        taken = {*self.session.records, *self.ids.values()}
        return next(id for number in count(1) if (id := f"trial-{number:04d}") not in taken)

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


def _last_step(session: Session) -> int:
    """ASHA's steps are epochs or, under cross-validation, folds."""
    config = session.experiment.config()
    return config.split.folds if config.split.folds > 1 else config.train.epochs


def _asha(session: Session) -> ASHAScheduler | None:
    """The last step has no rung: stopping there saves nothing."""
    last, search = _last_step(session), session.experiment.sections.search
    if search.grace >= last:
        return None
    return ASHAScheduler("step", OBJECTIVE, "max", last - 1, search.grace, search.reduction, stop_last_trials=False)


def _replay(scheduler: ASHAScheduler, id: str, objective: Iterable[float]) -> Iterator[bool]:
    """Tell the scheduler a trial's score after each step, and yield whether it would let the trial go on."""
    no_controller: Any = None
    trial: Any = SimpleNamespace(trial_id=id)
    scheduler.on_trial_add(no_controller, trial)
    for step, value in enumerate(objective, 1):
        yield scheduler.on_trial_result(no_controller, trial, {"step": step, OBJECTIVE: value}) != TrialScheduler.STOP


def _scheduler(session: Session) -> ASHAScheduler | None:
    """Build ASHA, and replay the settled trials into it."""
    if scheduler := _asha(session):
        for id, record in session.records.items():
            if record.settled:
                list(_replay(scheduler, id, record.progress.objective))
    return scheduler


def share_trained(session: Session, trials: int) -> float:
    """Return the share of their steps that ASHA lets `trials` trials take, if they come in a random order of merit."""
    draw, last, shares = random.Random(0), _last_step(session), list[float]()
    while trials and len(shares) < _SIMULATED_TRIALS and (scheduler := _asha(session)):
        for trial in range(trials):
            going = takewhile(bool, _replay(scheduler, str(trial), [draw.random()] * (last - 1)))
            shares.append((1 + len(list(going))) / last)
    return fmean(shares or [1])
