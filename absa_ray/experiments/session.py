"""What `train`, `tune` and `ablate` share: claiming the folder, and recording the start and end of each run."""

import copy
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from absa_ray.bundle.manifest import MANIFEST
from absa_ray.data.pool import Data
from absa_ray.errors import UserError
from absa_ray.evaluation.cautions import by_subject, constant_predictions
from absa_ray.experiments.config.experiment import Experiment
from absa_ray.experiments.config.identity import experiment_identity, made_by_this_code, same_settings
from absa_ray.experiments.run.checks import checked_splits
from absa_ray.experiments.status import StatusBoard
from absa_ray.experiments.store import migrations
from absa_ray.experiments.store.folder import CODE, PLAN, Command, ExperimentFolder, Plan, Result, RunRecord, Spec
from absa_ray.experiments.store.ranking import contenders, retained_runs
from absa_ray.experiments.store.tracking import MLflow, write_tensorboard
from absa_ray.io.lease import lease
from absa_ray.io.storage import default_storage, open_folder
from absa_ray.models.user_code import model_file

log = logging.getLogger(__name__)

# A new experiment refuses a folder that already holds any of these.
_RESERVED_FOLDERS = {"best", "cases", "inputs", "ray", "runs", "sources", "tensorboard"}
_RESERVED_NAMES = _RESERVED_FOLDERS | {"results.csv", "report.html", MANIFEST}


def _announce(record: RunRecord) -> None:
    """Log that a run has finished, and warn if it always predicts one label on dev (on test, if there is no dev)."""
    title, objective = record.spec.title, record.task.objective
    if dev := record.scores.get("dev"):
        majority = objective.read(dev["majority"])
        beside = "" if majority is None else f" (majority baseline: {100 * majority:.1f})"
        log.info("%s: finished, dev %s %.1f%s", title, objective.title, 100 * (record.dev_score or 0), beside)
    else:
        log.info("%s: finished", title)
    split = "dev" if dev else "test"
    for subject, part in by_subject(f"{title}, {split}", record.scores[split]).items() if record.scores else ():
        for warning in constant_predictions(subject, part):
            log.warning("%s", warning)


class Session:
    """One command's work in an experiment's folder. `earlier` is the plan that it continues, if there is one."""

    def __init__(self, command: Command, experiment: Experiment, datasets: Sequence[Data], out: str | None) -> None:
        config, sections = experiment.config(), experiment.sections
        self.experiment, self.datasets = experiment, datasets
        self.splits = [checked_splits(dataset, config) for dataset in datasets]
        space = sections.search.model_dump(mode="json", exclude_none=True)["space"] if command == "tune" else {}
        fingerprints = {dataset.name: dataset.fingerprint for dataset in datasets}
        if len(fingerprints) < len(datasets):
            raise UserError("Two data sets have the same name. Give each once, or rename a file.")
        identity = partial(experiment_identity, command, config, space, fingerprints.values())
        revisions = migrations.data_revisions(datasets, self.splits, config)
        self._outdated = migrations.outdated_identities(revisions, identity)
        self.plan = Plan(
            command=command,
            name=experiment.name,
            identity=identity(revisions),
            config=config.model_dump(mode="json"),
            data=fingerprints,
            space=space,
            paper=sections.paper,
            definition=experiment.definition(),
        )
        storage = default_storage()
        self.folder = ExperimentFolder(open_folder(out) if out else storage / f"{experiment.name}-{self.plan.identity}")
        self.earlier = self._earlier_plan()
        # If keep_models is not given, use the folder's earlier value, so that the models kept then are not deleted.
        keep_models = sections.keep_models or (self.earlier and self.earlier.keep_models)
        self.plan = self.plan.model_copy(update={"keep_models": keep_models})
        self.records: dict[str, RunRecord] = self.folder.records() if self.earlier else {}
        self.board, self.dry_run = StatusBoard(), False
        self._mlflow: MLflow | None = None
        self._spared: set[str] = set()  # the runs whose weights the last sweep kept

    def _earlier_plan(self) -> Plan | None:
        """Return the folder's plan if it belongs to this experiment. Refuse a folder that holds other results."""
        out = self.folder.out
        if not out.has(PLAN):
            if taken := _RESERVED_NAMES & set(out.names()):
                raise UserError(f"{out} already holds {min(taken)}, but no experiment. Choose another --out.")
            return None
        earlier = self.folder.plan()
        if earlier.identity == self.plan.identity and same_settings(earlier.config, self.experiment.config()):
            return earlier
        if not (out / "runs").names():
            return None
        if earlier.command != self.plan.command:
            difference = f"made by `{earlier.command}`"
        elif sorted(earlier.data.values()) != sorted(self.plan.data.values()):
            difference = "on other data"
        elif (model := earlier.config["model"]["name"]) != self.plan.config["model"]["name"]:
            difference = f"with the model {model}, not {self.plan.config['model']['name']}"
        elif earlier.identity in self._outdated:
            difference = f"{self._outdated[earlier.identity]}, whose results would differ"
        elif not all(made_by_this_code(record) for record in self.folder.records().values() if record.progress.history):
            difference = "from another version of the model or the training loop, whose results would differ"
        else:
            difference = "with another config or search space"
        raise UserError(f"{out} holds a different experiment, {earlier.name} {difference}. Choose another --out.")

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Lock other commands out of the folder, and delete its scratch folders afterwards."""
        with lease(self.folder.out):
            if uri := self.experiment.sections.mlflow:
                self._mlflow = MLflow(uri, self.experiment.name)
            self.folder.save_plan(self.plan)
            self.records = self.folder.records()
            log.info("Results go to %s", self.folder.out)
            try:
                yield
            finally:
                self.folder.out.remove("inputs")
                self.folder.out.remove("ray")

    def scratch(self, folder: ExperimentFolder | None = None) -> "Session":
        """Return a session for runs that leave no record. Its default folder is deleted when the claim ends."""
        other = copy.copy(self)
        other.folder, other.records = folder or ExperimentFolder(self.folder.out / "ray" / "scratch"), {}
        other._mlflow, other._spared = None, set()
        return other

    def settled(self, id: str) -> bool:
        return id in self.records and self.records[id].settled

    def begin(self, id: str, spec: Spec) -> None:
        """Prepare a run's folder for its workers."""
        run, earlier = self.folder.run(id), self.records.get(id)
        if earlier is None:
            run.clear()  # without a spec, there is no telling which run wrote these files
        elif earlier.result and earlier.result.status == "failed":
            log.info("%s runs again. It had failed: %s", spec.title, earlier.result.cause)
        self.board.number(id)
        run.reopen()
        run.save(spec)
        if file := model_file(spec.config["model"]["name"]):
            run.folder.write(CODE, file.content)
        self.records[id] = self.folder.record(id)

    def end(self, id: str, otherwise: Result) -> None:
        """Record and announce the end of a run. `otherwise` is the result to use if its workers saved none."""
        run = self.folder.run(id)
        if not run.has_result():
            run.save(otherwise)
        record = self.records[id] = self.folder.record(id)
        self.board.end(id)
        if self.dry_run:
            return
        result = record.result or otherwise
        if record.finished:
            _announce(record)
        elif result.status == "failed":
            log.warning("%s failed: %s", record.spec.title, result.cause)
        else:
            log.info("%s: stopped early by ASHA", record.spec.title)
        write_tensorboard(self.folder.out, record)
        self.track(record)
        self.sweep([id, *self._spared])

    def track(self, record: RunRecord) -> None:
        if self._mlflow:
            self._mlflow.log(record)

    def sweep(self, ids: Sequence[str], *, published: str | None = None) -> None:
        """Delete the weights of those of `ids` that ended for good, unless they may win or `keep_models` keeps them.

        The weights of the `published` run are already in `best/`, so its own copy is kept only for `keep_models`.
        """
        self._spared = (contenders(self.plan, self.records) - {published}) | retained_runs(self.plan, self.records)
        for record in map(self.records.__getitem__, ids):
            if record.settled:
                record.run.discard_checkpoint()
                if record.run.id not in self._spared:
                    record.run.discard_bundle()
