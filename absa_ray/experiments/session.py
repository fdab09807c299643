"""What `train`, `tune` and `ablate` share: claiming the folder, following the runs, and publishing the best."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from absa_ray.config import digest
from absa_ray.data.dataset import Dataset
from absa_ray.data.records import Sentence
from absa_ray.errors import UserError
from absa_ray.experiments.definition import Experiment
from absa_ray.experiments.inputs import checked_splits, config_identity, same_settings
from absa_ray.experiments.lease import lease
from absa_ray.experiments.folder import PLAN, Command, RunRecord, ExperimentFolder, Plan, Result, Spec
from absa_ray.experiments.tracking import MLflow, write_tensorboard
from absa_ray.storage import open_folder
from absa_ray.inference.bundle import MANIFEST, copy_bundle, read_manifest
from absa_ray.training.metrics import collapsed_to, scores
from absa_ray.inference.predictor import Predictor

log = logging.getLogger(__name__)

_OUR_NAMES = {"best", "cases", "inputs", "ray", "runs", "tensorboard", "results.csv", "report.html", MANIFEST}


class Session:
    def __init__(self, command: Command, experiment: Experiment, datasets: Sequence[Dataset], out: str | None) -> None:
        config, sections = experiment.config(), experiment.sections
        self.experiment = experiment
        self.splits = [checked_splits(dataset, config) for dataset in datasets]
        space = sections.search.model_dump(mode="json", exclude_none=True)["space"] if command == "tune" else {}
        method = config_identity(config) | {"seed": config.seed if command == "tune" else None}
        fingerprints = {dataset.name: dataset.fingerprint for dataset in datasets}
        if len(fingerprints) < len(datasets):
            raise UserError("Two data sets have the same name. Give each once, or rename a file.")
        self.plan = Plan(
            command=command,
            name=experiment.name,
            identity=digest([command, method, space, sorted(fingerprints.values())]),
            config=config.model_dump(mode="json"),
            data=fingerprints,
            space=space,
            paper=sections.paper,
        )
        storage = open_folder(os.environ.get("ABSA_RAY_STORAGE") or "~/absa-ray-runs")
        self.folder = ExperimentFolder(open_folder(out) if out else storage / f"{experiment.name}-{self.plan.identity}")
        self.earlier = self._earlier_plan()
        self.records: dict[str, RunRecord] = self.folder.records() if self.earlier else {}
        self._mlflow: MLflow | None = None
        self._former_leader: str | None = None

    def _earlier_plan(self) -> Plan | None:
        out = self.folder.out
        if not out.has(PLAN):
            if taken := _OUR_NAMES & set(out.names()):
                raise UserError(f"{out} already holds {min(taken)}, from something else. Choose another --out.")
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
        else:
            difference = "with another config or search space"
        raise UserError(f"{out} holds a different experiment, {earlier.name} {difference}. Choose another --out.")

    @contextmanager
    def claim(self) -> Iterator[None]:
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

    def settled(self, id: str) -> bool:
        return id in self.records and self.records[id].settled

    def begin(self, id: str, spec: Spec) -> None:
        run = self.folder.run(id)
        for name in ("result.json", "error.txt"):  # of an attempt that failed
            run.folder.remove(name)
        run.save(spec)
        self.records[id] = self.folder.record(id)

    def on_epoch(self, id: str, epoch: dict[str, Any]) -> None:
        before, record = self.records[id], self.folder.record(id)
        self.records[id] = record._replace(result=None)
        if record.progress.environment != before.progress.environment:
            facts = (f"{name} {value}" for name, value in record.progress.environment.items() if name != "packages")
            log.info("%s: %s", record.spec.title, ", ".join(facts))
        if record.progress.resumed_at != before.progress.resumed_at:
            log.info("%s: resumed after epoch %d", record.spec.title, record.progress.resumed_at[-1])
        fold = f"fold {epoch['fold']}, " if self.plan.config["split"]["folds"] > 1 else ""
        if fold and "objective" in epoch:
            log.info("%s: %scross-validated macro-F1 so far %.1f", record.spec.title, fold, 100 * epoch["objective"])
        else:
            log.info(
                "%s: %sepoch %d, loss %.3f, dev macro-F1 %.1f (%.0f s)",
                *(
                    record.spec.title,
                    fold,
                    epoch["epoch"],
                    epoch["loss"],
                    100 * epoch["dev_macro_f1"],
                    epoch["seconds"],
                ),
            )
        write_tensorboard(self.folder.out, record)

    def on_end(self, id: str, otherwise: Result) -> RunRecord:
        """`otherwise` is the verdict if the run's workers left none."""
        run = self.folder.run(id)
        if run.result() is None:
            run.save(otherwise)
        record = self.records[id] = self.folder.record(id)
        result = record.result or otherwise
        if result.dev:
            log.info("%s: finished, dev macro-F1 %.1f", record.spec.title, 100 * result.dev["macro_f1"])
            if label := collapsed_to(result.dev):
                log.warning("%s has collapsed to one class: it calls every dev aspect %s.", record.spec.title, label)
        elif result.status == "failed":
            log.warning("%s failed: %s", record.spec.title, result.cause)
        else:
            log.info("%s: stopped early by ASHA", record.spec.title)
        write_tensorboard(self.folder.out, record)
        if self._mlflow:
            self._mlflow.log(record)
        leader = self._leader()
        self._sweep([id, self._former_leader or id], leader)
        self._former_leader = leader.run.id if leader else None
        return record

    def _leader(self) -> RunRecord | None:
        """The best on dev. Scores on different data do not compare, so the first data set decides."""
        first = next(iter((self.earlier or self.plan).data.values()))
        finished = [
            record
            for _, record in sorted(self.records.items())
            if record.result and record.result.dev and record.spec.data["fingerprint"] == first
        ]
        return max(finished, key=lambda record: record.dev_macro_f1 or 0, default=None)

    def _sweep(self, ids: Sequence[str], keep: RunRecord | None) -> None:
        for record in map(self.records.__getitem__, ids):
            if record.settled:
                record.run.discard_checkpoint()
                if record is not keep:
                    record.run.folder.remove("bundle")

    def publish(self, test: Sequence[Sentence] = ()) -> None:
        """Make the leader `best/`. Given `test`, score it there unless that has been done."""
        self.records = self.folder.records()
        leader, best = self._leader(), self.folder.best
        if leader and leader.result and not (best.has(MANIFEST) and read_manifest(best).run == leader.run.id):
            result, manifest = leader.result, read_manifest(leader.run.bundle)
            if test and result.test is None:
                predictions = Predictor.load(leader.run.bundle.location).assess(test)
                leader.run.save_predictions("test", predictions)
                leader.run.save(result := result.model_copy(update={"test": scores(predictions)}))
                if self._mlflow:
                    self._mlflow.log(leader._replace(result=result))
            if result.test:
                manifest = manifest.model_copy(update={"scores": manifest.scores | {"test": result.test}})
            copy_bundle(leader.run.bundle, best, manifest)
        self._sweep(list(self.records), None)
