"""`--dry-run`: time a few steps of each kind of run on a real worker, and add up what the command would cost."""

import heapq
import logging
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice

from absa_ray.cluster.connection import connect
from absa_ray.cluster.resources import Allocation
from absa_ray.data.pool import Data
from absa_ray.data.problems import counted
from absa_ray.errors import UserError
from absa_ray.experiments.config.experiment import Experiment
from absa_ray.experiments.config.identity import run_id
from absa_ray.experiments.grid import Grid
from absa_ray.experiments.search import first_sample, search_session, share_trained
from absa_ray.experiments.session import Session
from absa_ray.experiments.store.folder import ExperimentFolder, RunCost
from absa_ray.experiments.store.study import random_samples
from absa_ray.experiments.trials.launch import PlannedRun, launch_planned, plan_resources
from absa_ray.experiments.trials.memory import extremes
from absa_ray.run_config import RunConfig

log = logging.getLogger(__name__)

_TRIALS_TIMED = 4


@dataclass(frozen=True)
class Estimate:
    """What a command has left to do."""

    allocation: Allocation
    runs: Sequence[RunCost]  # each one trained to its end
    starting_seconds: float = 0  # reading and parsing the data, and starting Ray and a worker
    share: float = 1  # of their training that the runs are expected to do, as ASHA stops some early
    stops_on_dev: bool = False  # whether `train.patience` may end a run sooner
    limit_seconds: float | None = None  # a search's time budget

    @property
    def steps(self) -> int:
        return round(self.share * sum(run.steps for run in self.runs))

    @property
    def seconds(self) -> float:
        """Wall-clock seconds, if each run starts as soon as a worker is free."""
        places = [0.0] * self.allocation.concurrent
        for run in self.runs:
            heapq.heappushpop(places, places[0] + self.share * (run.training_seconds + run.closing_seconds))
        return min(self.starting_seconds + max(places), self.limit_seconds or float("inf"))


def estimate_grid(grid: Grid) -> Estimate:
    """The seeds of an arm cost the same, so one run of each arm and data set is timed."""
    started, session = time.time(), grid.session
    pending = [run for id, run in grid.work.items() if not session.settled(id)]
    kinds = [run_id(run.config.model_copy(update={"seed": 0}), run.dataset.fingerprint) for run in pending]
    _check_sources([run.config for run in pending])
    with connect(to_train=True):
        allocation = plan_resources(session, len(grid.work), [run.config for run in grid.work.values()])
        costs, first_start = _rehearse(session, dict(zip(kinds, pending)), allocation)
    stops = any(_stops_on_dev(run.config) for run in pending)
    return Estimate(allocation, [costs[kind] for kind in kinds], max(first_start - started, 0), stops_on_dev=stops)


def estimate_search(experiment: Experiment, dataset: Data, out: str | None) -> Estimate:
    """Time the first trial and a few random ones, which then stand for all."""
    started, session, search = time.time(), search_session(experiment, dataset, out), experiment.sections.search
    trials = max(search.trials - sum(record.settled for record in session.records.values()), 0)
    samples = [first_sample(session.plan), *random_samples(session.plan, _TRIALS_TIMED - 1)][:trials]
    timed = {
        f"sample-{at}": PlannedRun(f"sample {at}", experiment.config(one), dataset) for at, one in enumerate(samples, 1)
    }
    _check_sources([run.config for run in timed.values()])
    with connect(to_train=True):
        allocation = plan_resources(session, search.trials, extremes(experiment))
        costs, first_start = _rehearse(session, timed, allocation)
    return Estimate(
        allocation,
        list(islice(cycle(costs.values()), trials)),
        max(first_start - started, 0),
        share_trained(session, trials),
        any(_stops_on_dev(run.config) for run in timed.values()),
        search.minutes and 60 * search.minutes,
    )


def _check_sources(configs: Sequence[RunConfig]) -> None:
    for config in configs:
        if not config.init:
            config.model.check_sources()


def _stops_on_dev(config: RunConfig) -> bool:
    return config.train.keep == "best" and config.train.patience < config.train.epochs - 1


def _rehearse(
    session: Session, runs: Mapping[str, PlannedRun], allocation: Allocation
) -> tuple[dict[str, RunCost], float]:
    """Return each run's cost, and the time at which the first began. The output folder is left as it was."""
    if not runs:
        return {}, 0
    out, name = session.folder.out, f".dry-run-{uuid.uuid4().hex}"
    existed, scratch = out.has(""), session.scratch(ExperimentFolder(out / name))
    scratch.dry_run = True
    log.info("Timing a few steps of %s. Planned: %s.", counted(len(runs), "run"), allocation)
    try:
        launch_planned(scratch, runs, replace(allocation, concurrent=min(allocation.concurrent, len(runs))))
        for record in scratch.records.values():
            if not record.run.cost():
                raise UserError(f"{record.spec.title} failed in the dry run: {record.result and record.result.cause}")
        costs = {id: cost for id in runs if (cost := scratch.folder.run(id).cost())}
        return costs, min(cost.started for cost in costs.values())
    finally:
        out.remove(name)
        if not existed and not out.names():
            out.remove("")
