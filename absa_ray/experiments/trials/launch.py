"""Hand runs to Ray Tune.

The folder, not Tune's own state, is what a later command resumes from: Tune can neither extend a budget nor
restore without pickles. So Tune works in a scratch folder, and every command starts a fresh Tuner.
"""

import logging
import tempfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ray import tune
from ray.tune.schedulers import TrialScheduler
from ray.tune.search import ConcurrencyLimiter, Searcher

from absa_ray.cluster.capacity import reachable_nodes
from absa_ray.cluster.connection import connect, environment, this_node
from absa_ray.cluster.gpu_memory import least_free
from absa_ray.cluster.loopback import without_tunes_usage_tags
from absa_ray.cluster.resources import Allocation, allocate_sharing
from absa_ray.cluster.waiting import Watch
from absa_ray.config import Overrides
from absa_ray.data.pool import Data
from absa_ray.experiments.run.inputs import Inputs
from absa_ray.experiments.session import Session
from absa_ray.experiments.store.folder import Result
from absa_ray.experiments.trials.memory import run_memory
from absa_ray.experiments.trials.progress import Backlog, ProgressCallback, Unsaved
from absa_ray.experiments.trials.trial import Trial
from absa_ray.experiments.trials.worker import Assignment
from absa_ray.models.user_code import code_in_use
from absa_ray.run_config import RunConfig

log = logging.getLogger(__name__)

_RESTARTS = 5  # after lost workers or nodes; an error in the run itself is recorded and not retried
_SECTION = "resources."
_TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1e9",
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "RAY_TRAIN_ENABLE_V2_MIGRATION_WARNINGS": "0",
}


@dataclass(frozen=True)
class PlannedRun:
    title: str
    config: RunConfig
    dataset: Data
    sample: Overrides = field(default_factory=dict)


def plan_resources(session: Session, runs: int, configs: Iterable[RunConfig]) -> Allocation:
    """Share the cluster among `runs` runs. `configs` must include the config that needs the most GPU memory."""
    asked = session.experiment.sections.resources

    def runs_per_gpu() -> float:
        if memory := asked.gpu_memory or least_free():
            return memory / max(map(run_memory, configs))
        log.info("No GPU reports memory to share, so each run gets its own. Set %sgpu_memory to share.", _SECTION)
        return 1

    most = runs // 2 if session.plan.command == "tune" else runs  # later trials must have results to learn from
    return allocate_sharing(asked, reachable_nodes(asked, prefix=_SECTION), runs, runs_per_gpu, most)


def _trial_resources(allocation: Allocation) -> tune.PlacementGroupFactory:
    """Return what a trial reserves.

    A TorchTrainer reserves its workers itself. Its trial therefore holds next to nothing, and runs on the driver's
    node, which outlives the workers' nodes.
    """
    if allocation.workers == 1:
        return tune.PlacementGroupFactory([allocation.per_worker])
    return tune.PlacementGroupFactory([{"memory": 1}], bundle_label_selector=[this_node()])


def launch(
    session: Session,
    searcher: Searcher,
    runs: int,
    allocation: Allocation,
    backlog: Backlog,
    *,
    scheduler: TrialScheduler | None = None,
    deadline: float | None = None,
) -> None:
    """Run the `runs` trials that `searcher` proposes, and hand Tune again those that it dropped before they began."""
    if not session.dry_run:
        log.info("Ray: %s.", allocation)
    watch = Watch(allocation, session.experiment.sections.resources.wait_minutes, prefix=_SECTION)
    assignment = Assignment(session.folder.out.location, allocation, deadline, session.dry_run, code_in_use())
    session.board.concurrent = allocation.concurrent
    # Start no node for data that may prove faulty. And a teacher may need the resources that the trials would hold.
    if not watch.places() or session.experiment.config().teacher:
        backlog.clear()
    for _ in range(1 + _RESTARTS):
        _fit(assignment, searcher, runs, scheduler, callback := ProgressCallback(session, watch, backlog))
        if not callback.dropped:
            return
        searcher, runs = _InOrder(list(callback.dropped)), len(callback.dropped)
    for id in callback.dropped:
        session.end(id, Result(status="failed", cause="its workers were lost each time", final=False))


def _fit(
    assignment: Assignment, searcher: Searcher, runs: int, scheduler: TrialScheduler | None, callback: ProgressCallback
) -> None:
    trial, allocation = tune.with_parameters(Trial, assignment=assignment), assignment.allocation
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with (
            environment(_TUNE_SETTINGS | {"TUNE_MAX_PENDING_TRIALS_PG": str(allocation.concurrent)}),
            without_tunes_usage_tags(),
        ):
            tune.Tuner(
                tune.with_resources(trial, _trial_resources(allocation)),
                tune_config=tune.TuneConfig(
                    search_alg=ConcurrencyLimiter(searcher, allocation.concurrent),
                    scheduler=scheduler,
                    num_samples=runs,
                    reuse_actors=True,
                    trial_dirname_creator=lambda trial: str(trial.trial_id),
                ),
                run_config=tune.RunConfig(
                    storage_path=scratch,
                    name="tune",
                    verbose=0,
                    callbacks=[callback],
                    failure_config=tune.FailureConfig(max_failures=_RESTARTS),
                    checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                ),
            ).fit()


def launch_in_order(session: Session, runs: Mapping[str, PlannedRun], *, out_of: Sequence[PlannedRun]) -> None:
    """Run `runs` with their share among all of `out_of`, so that a resumed command gives each run the same share."""
    with connect(to_train=True):
        launch_planned(session, runs, plan_resources(session, len(out_of), [run.config for run in out_of]))


def launch_planned(session: Session, runs: Mapping[str, PlannedRun], allocation: Allocation) -> None:
    def begin() -> None:
        resources = session.experiment.sections.resources
        inputs = Inputs(session.folder, with_test=session.plan.command != "tune", resources=resources)
        specs = {id: inputs.spec(run.title, run.config, run.dataset, run.sample) for id, run in runs.items()}
        for id, spec in specs.items():
            session.begin(id, spec)

    (backlog := Backlog()).add(begin)
    launch(session, _InOrder(list(runs)), len(runs), allocation, backlog)


class _InOrder(Unsaved, Searcher):
    def __init__(self, ids: list[str]) -> None:
        super().__init__()
        self.ids = ids

    def suggest(self, trial_id: str) -> Any:
        return {"run": self.ids.pop(0)} if self.ids else Searcher.FINISHED

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        pass
