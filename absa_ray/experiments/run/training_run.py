"""What each worker of a run does: resume, train each fold, calibrate and save. It needs no Ray."""

import io
import time
import zipfile
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from absa_ray.bundle.files import save_bundle
from absa_ray.bundle.manifest import DataInfo, Manifest
from absa_ray.data.languages import main_languages
from absa_ray.data.records import Sentence
from absa_ray.data.splits import hold_out, text_hash, without
from absa_ray.errors import UserError
from absa_ray.evaluation.calibration import Calibration, mean_calibration
from absa_ray.evaluation.metrics import SplitResults, SplitScores, split_scores
from absa_ray.experiments.config.identity import code_version
from absa_ray.experiments.run.inputs import load_assets, load_parent, load_splits
from absa_ray.experiments.run.provenance import package_versions
from absa_ray.experiments.status import Position
from absa_ray.experiments.store.folder import CHECKPOINT, ExperimentFolder, Progress, Result
from absa_ray.inference.devices import hardware, return_freed_memory
from absa_ray.models.base import ORIGIN
from absa_ray.models.inheritance import fresh_parts, start_from
from absa_ray.models.registry import model_class
from absa_ray.run_config import RunConfig
from absa_ray.tasks import SplitOutput, task_of
from absa_ray.training.loop import Epoch, Trainer
from absa_ray.training.ranks import all_gather, all_sum, rank_and_workers

CHECKPOINT_SHARE = 0.1  # the largest share of time to spend on checkpoints: on a GPU a save can outlast an epoch
OBJECTIVE = "objective"

#: What a run tells Ray Tune: an epoch's figures, a `position` or a `warning`.
#: ASHA reads only reports with `objective` and `step`.
Report = dict[str, Any]


@dataclass
class _State:
    """What a checkpoint holds. Its values are of the plain types that `torch.load(weights_only=True)` accepts."""

    history: list[dict[str, Any]] = field(default_factory=list)
    objective: list[float] = field(default_factory=list)
    trainer: dict[str, Any] | None = None  # the state of the fold that is under way
    # The next three hold the outputs of the folds that are done.
    dev_logits: list[torch.Tensor] = field(default_factory=list)
    dev_extracted: list[dict[str, Any]] = field(default_factory=list)  # a record for each sentence
    calibrations: list[tuple[Any, ...]] = field(default_factory=list)
    result: dict[str, Any] = field(default_factory=dict)  # the fields of Result that describe the saved model


class _Pace:
    """Picks a step about every so many `seconds`. It counts steps, so that all ranks pick the same ones."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self.stride, self.left, self.since = seconds, 1, 1, time.monotonic()

    def is_due(self) -> bool:
        self.left -= 1
        if self.left:
            return False
        now = time.monotonic()
        fitting = int(self.seconds * self.stride / max(now - self.since, 1e-3))
        self.left = self.stride = all_gather(max(fitting, 1))[0]
        self.since = now
        return True


class TrainingRun:
    """A run without cross-validation has one fold.

    `deadline` is a `time.time()`, and `node` names this machine. With `position_seconds`, the run also reports its
    position that often.
    """

    def __init__(
        self,
        folder: ExperimentFolder,
        run: str,
        device: torch.device,
        *,
        deadline: float | None = None,
        node: str = "",
        position_seconds: float | None = None,
    ) -> None:
        self.pace = _Pace(position_seconds) if position_seconds else None
        self.folder, self.run, self.device, self.deadline = folder, folder.run(run), device, deadline
        self.spec = self.run.spec()
        self.config = RunConfig.parse(self.spec.config, f"run {run}")
        self.splits = load_splits(folder.inputs, self.spec.sentences)
        self.parent = load_parent(folder.inputs) if self.config.init else None
        learnt = {*self.splits.labels, *(self.parent.labels if self.parent else ())}
        self.labels = tuple(label for label in self.splits.label_set.names if label in learnt)
        self.task, self.rank = task_of(self.config.model.name), rank_and_workers()[0]
        self.nodes = all_gather(node)
        self.next_save = 0.0
        self.prunable = not self.run.has_finished_before()  # ASHA must not prune a run that it once let finish
        self.state = _State()
        self.resumed_at: list[int] = []

    def reports(self) -> Iterator[Report]:
        """Train for as long as the caller iterates.

        The last report comes after the result is saved, so ASHA never prunes a run that has done all its work.
        """
        if not self._resume():
            yield {"warning": f"{CHECKPOINT} is damaged or from another release, so the run starts again."}
        folds, report = len(self.splits.folds), None
        for fold in range(len(self.state.dev_logits), folds):
            if report:
                yield report
            trainer, report = self._start(fold), None
            ended = bool(trainer.history) and (trainer.done or self._out_of_time())
            while not ended:
                epoch = yield from self._epoch(fold, trainer)
                self.state.history.append({"fold": fold + 1, **epoch})
                if folds == 1 and trainer.dev:
                    self.state.objective.append(trainer.objective(trainer.best))
                ended = trainer.done or self._out_of_time()
                report = self._record(trainer, checkpoint=not ended and time.monotonic() >= self.next_save)
                if folds > 1 or not ended:
                    yield report
            self._finish_fold(fold, trainer)
            if folds > 1 and self.splits.folds[fold][1]:
                self.state.objective.append(self.task.objective(self._dev_predictions()))
                report = self._record(trainer, checkpoint=fold + 1 < folds, fold_done=True)
            del trainer  # free its memory before the next fold's trainer is built
        if self.rank == 0:
            self._save_result()
        if report:
            yield report

    def _epoch(self, fold: int, trainer: Trainer) -> Generator[Report, None, Epoch]:
        started, number = time.perf_counter(), len(trainer.history) + 1
        batches = trainer.batches(number)
        place = fold + 1, len(self.splits.folds), number, self.config.train.epochs
        for step, total in enumerate(trainer.steps(number, batches), 1):
            if self.pace and self.pace.is_due():
                yield {"position": Position(*place, step, len(batches), float(all_sum(total.clone())) / step)}
        return trainer.end_epoch(float(all_sum(total)) / len(batches), started)

    def _resume(self) -> bool:
        """Load the checkpoint, if there is one. Return False if it cannot be used."""
        if not self.run.folder.has(CHECKPOINT):
            return True
        content = self.run.folder.read(CHECKPOINT)
        try:
            if zipfile.ZipFile(io.BytesIO(content)).testzip():  # torch writes checksums, but does not check them
                return False
            stored = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
            if stored.keys() != vars(self.state).keys():
                return False
        except Exception:  # damage to an archive or a pickle can raise nearly anything
            return False
        self.state = _State(**stored)
        self.resumed_at = [*self.run.progress().resumed_at, len(self.state.history)]
        return True

    def _start(self, fold: int) -> Trainer:
        torch.manual_seed(self.config.seed)
        assets = load_assets(self.folder.inputs, self.spec.assets)
        if self.parent:
            model = start_from(self.config.model, self.labels, assets, self.parent.labels)
        else:
            model = model_class(self.config.model.name).start(self.config.model, self.labels, assets)
        train, dev = self.splits.folds[fold]
        if dev and self.config.split.folds > 1 and self.config.train.keep == "best":
            # The held-out fold must not both choose the epoch and score it, so split a dev set off the training data.
            train, dev = hold_out(train, self.config.split.dev_fraction, f"{self.config.split.seed} epoch")
            if not (train := without(train, dev)):
                raise UserError("A fold has too few texts to choose an epoch on. Set train.keep=last.")
        trainer = Trainer(
            model.to(self.device), [*train, *self.splits.pseudo_labelled], dev, self.config.train, self.config.seed
        )
        if self.state.trainer:
            trainer.resume(self.state.trainer)
            self.state.trainer = None
        self.environment = {
            "hardware": hardware(self.device),
            "device": self.device.type,
            "precision": trainer.precision,
            "workers": trainer.workers,
            "nodes": len(set(self.nodes)),
            "threads": torch.get_num_threads(),
            **assets.documents.get(ORIGIN, {}),
            **model.describe(),
            **({"started afresh": " and ".join(fresh)} if self.parent and (fresh := fresh_parts(model)) else {}),
            "code": code_version(self.config.model.name, self.config.split.folds),
            "packages": package_versions(),
        }
        return trainer

    def _out_of_time(self) -> bool:
        """Whether the deadline has passed. Cross-validation ignores it: scores on fewer folds would not compare."""
        if self.deadline is None or len(self.splits.folds) > 1:
            return False
        return any(all_gather(time.time() > self.deadline))

    def _record(self, trainer: Trainer, *, checkpoint: bool, fold_done: bool = False) -> Report:
        """Save the progress, and a checkpoint if asked. Return the report of the last epoch."""
        history, objective = self.state.history, self.state.objective
        if self.rank == 0:
            if checkpoint:
                started = time.monotonic()
                self._save_checkpoint(None if fold_done else trainer.state())
                self.next_save = started + (time.monotonic() - started) / CHECKPOINT_SHARE
            self.run.save(
                Progress(history=history, objective=objective, environment=self.environment, resumed_at=self.resumed_at)
            )
        report = dict(history[-1])
        if objective and (fold_done or len(self.splits.folds) == 1):
            report |= {OBJECTIVE: objective[-1]} | ({"step": len(objective)} if self.prunable else {})
        return report

    def _save_checkpoint(self, trainer: dict[str, Any] | None) -> None:
        try:
            with self.run.folder.writing(CHECKPOINT) as file:
                torch.save(vars(self.state) | {"trainer": trainer}, file)
        except RuntimeError as error:  # torch wraps a full disk's OSError in an error of its own
            raise error.__context__ or error from None

    def _finish_fold(self, fold: int, trainer: Trainer) -> None:
        trainer.restore_best()
        held_out, output = self.splits.folds[fold][1], trainer.best_dev_output()
        calibration = self._calibration(trainer.dev, output)
        if held_out is not trainer.dev:
            output = self.task.evaluator(trainer.model, held_out)()
        logits, extracted = output.calibrated(calibration)
        self.state.dev_logits.append(torch.from_numpy(logits))
        self.state.dev_extracted += [sentence.to_record() for sentence in extracted]
        self.state.calibrations.append(tuple(calibration))
        if fold == self.splits.saved_fold and self.rank == 0:
            self._save_model(trainer, calibration)

    def _calibration(self, dev: Sequence[Sentence], output: SplitOutput) -> Calibration:
        """Fit the calibration on dev. Without dev, average those of the finished folds, or else use the config."""
        if dev:
            return self.task.calibrate(dev, output, self.labels)
        if self.state.calibrations:
            return mean_calibration([Calibration(*one) for one in self.state.calibrations])
        train = self.config.train
        return Calibration(train.temperature or 1.0, train.confidence, train.opinion_confidence)

    def _save_model(self, trainer: Trainer, calibration: Calibration) -> None:
        """Score the model on test and save its bundle. Its epoch is chosen by now, so test influences nothing."""
        labels, test = self.labels, self.splits.test
        scores = {"dev": self._dev_scores()} if self.splits.dev else {}
        if test:
            output = self.task.evaluator(trainer.model, test)()
            predictions = self.task.predictions(test, output.calibrated(calibration), labels)
            self.run.save_predictions("test", predictions)
            scores["test"] = split_scores(test, predictions)
        gold, pseudo_labelled = ({*getattr(self.parent, name, "").split()} for name in ("trained_on", "taught_on"))
        for one in trainer.train:
            (gold if one.soft_tags is None else pseudo_labelled).add(text_hash(one))
        languages = main_languages([one.text for one in trainer.train])
        same_embedder = self.parent and self.parent.topic_embedder == trainer.model.topic_embedder
        manifest = Manifest(
            config=self.config,
            labels=labels,
            declared_labels=self.splits.label_set.names,
            ordered=self.splits.label_set.ordered,
            **calibration._asdict(),
            parser=self.spec.parser,
            data=DataInfo(
                **self.spec.data,
                languages=tuple(dict.fromkeys([*languages, *(self.parent.data.languages if self.parent else ())])),
            ),
            topics=self.parent.topics if same_embedder and self.parent else {},
            revision=self.environment.get("revision"),
            scores=scores,
            run=self.run.id,
            trained_on=" ".join(sorted(gold)),
            taught_on=" ".join(sorted(pseudo_labelled - gold)),
        )
        return_freed_memory()  # saving makes two copies of the weights, too large to reuse the heap's freed blocks
        save_bundle(self.run.bundle, trainer.model, manifest)
        self.state.result = {"best_epoch": trainer.best["epoch"], "test": scores.get("test"), **calibration._asdict()}
        if not trainer.done:
            self.state.result["cause"] = f"the time budget ended it after epoch {len(trainer.history)}"

    def _dev_so_far(self) -> list[Sentence]:
        """Return the held-out sentences of the folds that are done."""
        return [sentence for _, dev in self.splits.folds[: len(self.state.dev_logits)] for sentence in dev]

    def _dev_predictions(self) -> SplitResults:
        extracted = list(map(Sentence.from_record, self.state.dev_extracted))
        output = SplitOutput(torch.cat(self.state.dev_logits).numpy(), extracted)
        return self.task.predictions(self._dev_so_far(), output, self.labels)

    def _dev_scores(self) -> SplitScores:
        return split_scores(self._dev_so_far(), self._dev_predictions())

    def _save_result(self) -> None:
        if self.splits.dev:
            self.run.save_predictions("dev", self._dev_predictions())
        dev = self._dev_scores() if self.splits.dev else None
        self.run.save(Result(status="finished", dev=dev, **self.state.result))
        self.run.discard_checkpoint()
