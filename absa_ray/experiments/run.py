"""One run as each of its workers carries it out: resume, train each fold, calibrate, save. It needs no Ray."""

import io
import time
import zipfile
from collections.abc import Iterator, Sequence
from statistics import geometric_mean
from typing import Any

import numpy as np
import torch
from torch import distributed

from absa_ray.data.records import Sentence, gold_labels
from absa_ray.data.splits import hold_out, text_hash, without
from absa_ray.errors import UserError
from absa_ray.experiments.folder import CHECKPOINT, ExperimentFolder, Progress, Result
from absa_ray.experiments.identity import code_version
from absa_ray.experiments.inputs import load_assets, load_splits
from absa_ray.experiments.provenance import package_versions
from absa_ray.inference.bundle import DataInfo, Manifest, ParserInfo, save_bundle
from absa_ray.inference.calibration import fit_temperature
from absa_ray.inference.devices import hardware
from absa_ray.inference.forward import FeaturizedSentences
from absa_ray.models.registry import model_class
from absa_ray.run_config import RunConfig
from absa_ray.training.loop import Trainer
from absa_ray.training.metrics import Predictions, macro_f1, split_scores

_CHECKPOINT_SHARE = 0.1  # of the time, at most: on a GPU an epoch can be shorter than a save
OBJECTIVE = "objective"

#: An epoch's figures, or a `warning`. ASHA decides on those that have an `objective` and a `step`.
Report = dict[str, Any]


def all_gather(value: Any) -> list[Any]:
    """Each rank's value."""
    if not distributed.is_initialized():
        return [value]
    values = [None] * distributed.get_world_size()
    distributed.all_gather_object(values, value)
    return values


class TrainingRun:
    def __init__(
        self, folder: ExperimentFolder, run: str, device: torch.device, *, deadline: float | None = None, node: str = ""
    ) -> None:
        self.folder, self.run, self.device, self.deadline = folder, folder.run(run), device, deadline
        self.spec = self.run.spec()
        self.config = RunConfig.parse(self.spec.config, f"run {run}")
        self.splits = load_splits(folder.inputs, self.spec.sentences)
        self.rank = distributed.get_rank() if distributed.is_initialized() else 0
        self.nodes = all_gather(node)
        self.next_save = 0.0
        self.prunable = not self.run.has_finished_before()  # ASHA has let it through once
        self.state: dict[str, Any] = {"history": [], "objective": [], "dev_logits": [], "trainer": None}
        self.resumed_at: list[int] = []

    def reports(self) -> Iterator[Report]:
        """Trains as far as it is iterated. The last report follows the saved result: a whole run is never pruned."""
        if not self._resume():
            yield {"warning": f"{CHECKPOINT} is damaged, so the run starts again."}
        folds, last = len(self.splits.folds), None
        for fold in range(len(self.state["dev_logits"]), folds):
            if last:
                yield last
            trainer, last = self._start(fold), None
            ended = bool(trainer.history) and (trainer.done or self._out_of_time())
            while not ended:
                self.state["history"].append({"fold": fold + 1, **trainer.run_epoch()})
                if folds == 1 and trainer.dev:
                    self.state["objective"].append(trainer.best["dev_macro_f1"])
                ended = trainer.done or self._out_of_time()
                last = self._record(trainer, checkpoint=not ended and time.monotonic() >= self.next_save)
                if folds > 1 or not ended:
                    yield last
            self._finish_fold(fold, trainer)
            if folds > 1 and self.splits.folds[fold][1]:
                self.state["objective"].append(float(macro_f1(self._dev_predictions().confusion())))
                last = self._record(trainer, checkpoint=fold + 1 < folds, fold_done=True)
        if self.rank == 0:
            self._save_result()
        if last:
            yield last

    def _resume(self) -> bool:
        """False if there is a checkpoint that cannot be used."""
        if not self.run.folder.has(CHECKPOINT):
            return True
        content = self.run.folder.read(CHECKPOINT)
        try:
            if zipfile.ZipFile(io.BytesIO(content)).testzip():  # torch writes checksums, but does not check them
                return False
            self.state = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
        except Exception:  # damage to an archive or a pickle can raise nearly anything
            return False
        self.resumed_at = [*self.run.progress().resumed_at, len(self.state["history"])]
        return True

    def _start(self, fold: int) -> Trainer:
        torch.manual_seed(self.config.seed)
        assets = load_assets(self.folder.inputs, self.spec.assets)
        model = model_class(self.config.model.name).start(self.config.model, self.splits.labels, assets)
        train, dev = self.splits.folds[fold]
        if dev and self.config.split.folds > 1 and self.config.train.keep == "best":
            # The fold that is scored must not choose the epoch too, so its training sentences give a dev split.
            train, dev = hold_out(train, self.config.split.dev_fraction, f"{self.config.split.seed} epoch")
            if not (train := without(train, dev)):
                raise UserError("A fold has too few texts to choose an epoch on. Set train.keep=last.")
        trainer = Trainer(model.to(self.device), train, dev, self.config.train, self.config.seed)
        if saved := self.state.pop("trainer", None):
            trainer.resume(saved)
        self.environment = {
            "hardware": hardware(self.device),
            "device": self.device.type,
            "precision": trainer.precision,
            "workers": trainer.workers,
            "nodes": len(set(self.nodes)),
            "threads": torch.get_num_threads(),
            **model.describe(),
            "code": code_version(self.config.model.name, self.config.split.folds),
            "packages": package_versions(),
        }
        return trainer

    def _out_of_time(self) -> bool:
        """Cross-validation is not cut short: scores over different folds would not compare."""
        if self.deadline is None or len(self.splits.folds) > 1:
            return False
        return any(all_gather(time.time() > self.deadline))

    def _record(self, trainer: Trainer, *, checkpoint: bool, fold_done: bool = False) -> Report:
        history, objective = self.state["history"], self.state["objective"]
        if self.rank == 0:
            if checkpoint:
                started, buffer = time.monotonic(), io.BytesIO()
                torch.save(self.state | {"trainer": None if fold_done else trainer.state()}, buffer)
                self.run.folder.write(CHECKPOINT, buffer.getbuffer())
                self.next_save = started + (time.monotonic() - started) / _CHECKPOINT_SHARE
            self.run.save(
                Progress(
                    history=history,
                    objective=objective,
                    environment=self.environment,
                    resumed_at=self.resumed_at,
                )
            )
        report = dict(history[-1])
        if objective and (fold_done or len(self.splits.folds) == 1):
            report |= {OBJECTIVE: objective[-1]} | ({"step": len(objective)} if self.prunable else {})
        return report

    def _finish_fold(self, fold: int, trainer: Trainer) -> None:
        trainer.restore_best()
        held, logits = self.splits.folds[fold][1], trainer.dev_logits()
        temperature = self._temperature(trainer.dev, logits)
        if held is not trainer.dev:
            logits = FeaturizedSentences(trainer.model, held).predict().logits
        self.state["dev_logits"].append(torch.from_numpy(logits / temperature))
        self.state.setdefault("temperatures", []).append(temperature)
        if fold == self.splits.saved_fold and self.rank == 0:
            self._save_model(trainer, temperature)

    def _temperature(self, dev: Sequence[Sentence], logits: np.ndarray) -> float:
        """Fitted on dev. Without dev it is the folds' geometric mean, or else the setting's."""
        if dev:
            return fit_temperature(logits, np.array([self.splits.labels.index(gold) for gold in gold_labels(dev)]))
        if of_folds := self.state.get("temperatures"):
            return geometric_mean(of_folds)
        return self.config.train.temperature or 1.0

    def _save_model(self, trainer: Trainer, temperature: float) -> None:
        """Only here, with its epoch chosen, does a model meet the test split."""
        labels, test = self.splits.labels, self.splits.test
        found = {"dev": self._dev_scores()} if self.splits.dev else {}
        if test:
            logits = FeaturizedSentences(trainer.model, test).predict().logits
            predictions = Predictions.of(test, logits / temperature, labels)
            self.run.save_predictions("test", predictions)
            found["test"] = split_scores(test, predictions)
        manifest = Manifest(
            config=self.config,
            labels=labels,
            temperature=temperature,
            parser=ParserInfo.model_validate(self.spec.parser),
            data=DataInfo(**self.spec.data),
            scores=found,
            run=self.run.id,
            trained_on=" ".join(sorted(map(text_hash, trainer.train))),
        )
        save_bundle(self.run.bundle, trainer.model, manifest)
        self.state.update(best_epoch=trainer.best["epoch"], test=found.get("test"), temperature=temperature)
        if not trainer.done:
            self.state["cause"] = f"the time budget ended it after epoch {len(trainer.history)}"

    def _dev_predictions(self) -> Predictions:
        """Of the folds that are done."""
        logits = self.state["dev_logits"]
        sentences = [sentence for _, dev in self.splits.folds[: len(logits)] for sentence in dev]
        return Predictions.of(sentences, torch.cat(logits).numpy(), self.splits.labels)

    def _dev_scores(self) -> dict[str, Any]:
        predictions = self._dev_predictions()
        return split_scores(self.splits.dev[: predictions.sentence.max() + 1], predictions)

    def _save_result(self) -> None:
        if self.splits.dev:
            self.run.save_predictions("dev", self._dev_predictions())
        self.run.save(
            Result(
                status="finished",
                cause=self.state.get("cause"),
                best_epoch=self.state["best_epoch"],
                temperature=self.state.get("temperature"),
                dev=self._dev_scores() if self.splits.dev else None,
                test=self.state["test"],
            )
        )
        self.run.discard_checkpoint()
