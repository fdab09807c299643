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
from absa_ray.experiments.ledger import PLAN, Command, Entry, Ledger, Plan, Result, Spec
from absa_ray.experiments.tracking import MLflow, write_tensorboard
from absa_ray.storage import open_folder
from absa_ray.training.bundle import MANIFEST, copy_bundle, read_manifest
from absa_ray.training.metrics import collapsed_to, scores
from absa_ray.training.predictor import Predictor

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
        self.ledger = Ledger(open_folder(out) if out else storage / f"{experiment.name}-{self.plan.identity}")
        self.earlier = self._earlier_plan()
        self.entries: dict[str, Entry] = self.ledger.entries() if self.earlier else {}
        self._mlflow: MLflow | None = None
        self._former_leader: str | None = None

    def _earlier_plan(self) -> Plan | None:
        out = self.ledger.out
        if not out.has(PLAN):
            if taken := _OUR_NAMES & set(out.names()):
                raise UserError(f"{out} already holds {min(taken)}, from something else. Choose another --out.")
            return None
        earlier = self.ledger.plan()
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
        with lease(self.ledger.out):
            if uri := self.experiment.sections.mlflow:
                self._mlflow = MLflow(uri, self.experiment.name)
            self.ledger.save_plan(self.plan)
            self.entries = self.ledger.entries()
            log.info("Results go to %s", self.ledger.out)
            try:
                yield
            finally:
                self.ledger.out.remove("inputs")
                self.ledger.out.remove("ray")

    def settled(self, id: str) -> bool:
        return id in self.entries and self.entries[id].settled

    def begin(self, id: str, spec: Spec) -> None:
        run = self.ledger.run(id)
        for name in ("result.json", "error.txt"):  # of an attempt that failed
            run.folder.remove(name)
        run.save(spec)
        self.entries[id] = self.ledger.entry(id)

    def on_epoch(self, id: str, epoch: dict[str, Any]) -> None:
        before, entry = self.entries[id], self.ledger.entry(id)
        self.entries[id] = entry._replace(result=None)
        if entry.progress.environment != before.progress.environment:
            facts = (f"{name} {value}" for name, value in entry.progress.environment.items() if name != "packages")
            log.info("%s: %s", entry.spec.title, ", ".join(facts))
        if entry.progress.resumed_at != before.progress.resumed_at:
            log.info("%s: resumed after epoch %d", entry.spec.title, entry.progress.resumed_at[-1])
        fold = f"fold {epoch['fold']}, " if self.plan.config["split"]["folds"] > 1 else ""
        if fold and "objective" in epoch:
            log.info("%s: %scross-validated macro-F1 so far %.1f", entry.spec.title, fold, 100 * epoch["objective"])
        else:
            log.info(
                "%s: %sepoch %d, loss %.3f, dev macro-F1 %.1f (%.0f s)",
                *(
                    entry.spec.title,
                    fold,
                    epoch["epoch"],
                    epoch["loss"],
                    100 * epoch["dev_macro_f1"],
                    epoch["seconds"],
                ),
            )
        write_tensorboard(self.ledger.out, entry)

    def on_end(self, id: str, otherwise: Result) -> Entry:
        """`otherwise` is the verdict if the run's workers left none."""
        run = self.ledger.run(id)
        if run.result() is None:
            run.save(otherwise)
        entry = self.entries[id] = self.ledger.entry(id)
        result = entry.result or otherwise
        if result.dev:
            log.info("%s: finished, dev macro-F1 %.1f", entry.spec.title, 100 * result.dev["macro_f1"])
            if label := collapsed_to(result.dev):
                log.warning("%s has collapsed to one class: it calls every dev aspect %s.", entry.spec.title, label)
        elif result.status == "failed":
            log.warning("%s failed: %s", entry.spec.title, result.cause)
        else:
            log.info("%s: stopped early by ASHA", entry.spec.title)
        write_tensorboard(self.ledger.out, entry)
        if self._mlflow:
            self._mlflow.log(entry)
        leader = self._leader()
        self._sweep([id, self._former_leader or id], leader)
        self._former_leader = leader.run.id if leader else None
        return entry

    def _leader(self) -> Entry | None:
        """The best on dev. Scores on different data do not compare, so the first data set decides."""
        first = next(iter((self.earlier or self.plan).data.values()))
        finished = [
            entry
            for _, entry in sorted(self.entries.items())
            if entry.result and entry.result.dev and entry.spec.data["fingerprint"] == first
        ]
        return max(finished, key=lambda entry: entry.dev_macro_f1 or 0, default=None)

    def _sweep(self, ids: Sequence[str], keep: Entry | None) -> None:
        for entry in map(self.entries.__getitem__, ids):
            if entry.settled:
                entry.run.discard_checkpoint()
                if entry is not keep:
                    entry.run.folder.remove("bundle")

    def publish(self, test: Sequence[Sentence] = ()) -> None:
        """Make the leader `best/`. Given `test`, score it there unless that has been done."""
        self.entries = self.ledger.entries()
        leader, best = self._leader(), self.ledger.best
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
        self._sweep(list(self.entries), None)
