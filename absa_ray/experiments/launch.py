"""Hand runs to Ray Tune.

The folder, not Tune's own state, is what a later command resumes from: Tune can neither extend a budget nor
restore without pickles. So Tune works in a scratch folder, and every command starts a fresh Tuner.
"""

import logging
import tempfile
import warnings
from functools import partial
from typing import Any

import ray
from ray import tune
from ray.tune.schedulers import TrialScheduler
from ray.tune.search import ConcurrencyLimiter, Searcher
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from absa_ray.errors import UserError
from absa_ray.cluster.capacity import Allocation, allocate, cluster_nodes
from absa_ray.cluster.connection import environment
from absa_ray.experiments.dispatch import Dispatcher
from absa_ray.experiments.folder import PLAN, Result
from absa_ray.experiments.session import Session
from absa_ray.experiments.trial import drive
from absa_ray.storage import open_folder

log = logging.getLogger(__name__)

METRIC = "objective"
_HEAD = "node:__internal_head__"
_TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1e9",
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_TRAIN_ENABLE_V2_MIGRATION_WARNINGS": "0",
}


class Unsaved:
    """Tune pickles its searcher and callbacks. Ours are rebuilt from the folder, so they leave nothing."""

    def __reduce__(self) -> tuple[Any, ...]:
        return object, ()

    def save(self, checkpoint_path: str) -> None:
        pass


class _Follower(Unsaved, tune.Callback):
    def __init__(self, session: Session) -> None:
        self.session = session

    def on_trial_result(self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any) -> None:
        if "epoch" in result:
            self.session.on_epoch(trial.config["run"], result)

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self.session.on_end(trial.config["run"], Result(status="failed", cause="no result", final=False))

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        cause = str(trial.get_error()).strip().splitlines()[-1]
        self.session.on_end(trial.config["run"], Result(status="failed", cause=cause, final=False))


def _sees(location: str) -> bool:
    return open_folder(location).has(PLAN)


def plan_resources(session: Session, runs: int) -> Allocation:
    allocation = allocate(session.experiment.sections.resources, cluster_nodes(), runs)
    here = ray.get_runtime_context().get_node_id()
    for node in ray.nodes():
        if node["Alive"] and node["NodeID"] != here:
            there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=True)
            probe = ray.remote(_sees).options(num_cpus=0, scheduling_strategy=there)
            if not ray.get(probe.remote(session.folder.out.location)):
                raise UserError(
                    f"The node {node['NodeManagerHostname']} cannot see {session.folder.out}. Several nodes need "
                    "shared storage: give --out, or ABSA_RAY_STORAGE, a shared mount or a URI such as s3://bucket/runs."
                )
    log.info("Ray: %s.", allocation)
    return allocation


def launch(
    session: Session,
    searcher: Searcher,
    runs: int,
    allocation: Allocation,
    *,
    scheduler: TrialScheduler | None = None,
    deadline: float | None = None,
) -> None:
    # Trials and the dispatcher stay on this node, where they see the scratch folder and outlive any worker node.
    here = ray.get_runtime_context().get_node_id()
    node = next(node for node in ray.nodes() if node["NodeID"] == here)
    pin = _HEAD if _HEAD in node["Resources"] else f"node:{node['NodeManagerAddress']}"
    dispatcher: Any = (
        ray.remote(Dispatcher)
        .options(
            num_cpus=0,
            max_concurrency=4 * allocation.concurrent + 8,  # each trial and each group waits in a call
            scheduling_strategy=NodeAffinitySchedulingStrategy(here, soft=False),
        )
        .remote(session.folder.out.location, allocation, runs, deadline)
    )
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with environment(_TUNE_SETTINGS | {"TUNE_MAX_PENDING_TRIALS_PG": str(allocation.concurrent)}):
            tune.Tuner(
                tune.with_resources(partial(drive, dispatcher=dispatcher), tune.PlacementGroupFactory([{pin: 0.001}])),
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
                    callbacks=[_Follower(session)],
                ),
            ).fit()
    ray.kill(dispatcher)
