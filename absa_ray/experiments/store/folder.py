"""An experiment's folder: the record from which searches resume and reports are built. It needs no Ray."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal, NamedTuple, Self

from pydantic import PositiveInt, model_validator
from typing_extensions import TypedDict

from absa_ray.bundle.files import is_leftover, remove_bundle
from absa_ray.bundle.manifest import ParserInfo
from absa_ray.config import Overrides, Settings
from absa_ray.data.records import Sentence
from absa_ray.errors import UserError, reading_stored
from absa_ray.evaluation.metrics import SplitResults, SplitScores, StoredScores
from absa_ray.evaluation.slices import own_columns
from absa_ray.experiments.store import migrations
from absa_ray.io.storage import Folder
from absa_ray.models.registry import model_class
from absa_ray.tasks import CLASSIFICATION, EXTRACTION, Task, task_of

log = logging.getLogger(__name__)

FULL = "full"  # the arm that changes nothing
PLAN = "experiment.json"
SPEC = "spec.json"
CHECKPOINT = "checkpoint.pt"
CODE = "code.py"  # a copy of the model's file, if it is the user's own
_PROGRESS = "progress.json"

Command = Literal["train", "tune", "ablate"]
Space = dict[str, dict[str, list[Any]]]  # as in {"model.dropout": {"uniform": [0.0, 0.5]}}
RetainedCount = PositiveInt | Literal["all"] | None  # the setting keep_models
StoredConfig = dict[str, Any]  # a RunConfig, unparsed, so that a report needs no plug-in installed


class Cell(Settings):
    """One point of a grid."""

    data: str
    arm: str
    seed: int
    run: str  # cells with the same config and data share a run


class Plan(Settings):
    """experiment.json: the experiment that the folder is for."""

    format: int = migrations.FORMAT
    command: Command
    name: str
    identity: str  # see `experiment_identity`
    config: StoredConfig
    data: dict[str, str]  # name to fingerprint
    space: Space = {}
    arms: dict[str, Overrides] = {}
    cells: list[Cell] = []
    paper: dict[str, dict[str, tuple[float, float | None]]] = {}
    definition: dict[str, Any] = {}  # the experiment as it was last given, with all that it extends
    keep_models: RetainedCount = None

    _stored_task: Task | None = None  # set if the model is a plug-in that is not installed

    @property
    def task(self) -> Task:
        return self._stored_task or task_of(self.config["model"]["name"])


class DataIdentity(TypedDict):
    name: str
    fingerprint: str


class Spec(Settings):
    """spec.json: all that a worker needs to know to carry out a run."""

    title: str
    config: StoredConfig
    sample: Overrides = {}  # what the search chose
    data: DataIdentity
    parser: ParserInfo
    sentences: str  # this and `assets` name files under inputs/
    assets: str
    commit: str | None


class Progress(Settings):
    """progress.json, which is written after every epoch."""

    history: list[dict[str, Any]] = []  # for each epoch: fold, epoch, loss, seconds and the task's dev_* scores
    objective: list[float] = []  # the dev score that the search saw after each epoch, or each fold
    environment: dict[str, Any] = {}  # hardware, versions and whatever the model's `describe` adds
    resumed_at: list[int] = []  # the epochs of the checkpoints from which the run was resumed


class Result(Settings):
    """result.json: how a run ended. A pruned run is one that ASHA stopped early."""

    status: Literal["finished", "pruned", "failed"]
    cause: str | None = None
    final: bool = True  # otherwise the next command tries the run again
    best_epoch: int | None = None
    temperature: float | None = None
    confidence: tuple[float, float] | None = None
    opinion_confidence: tuple[float, float] | None = None
    dev: StoredScores | None = None  # a run that trains on dev has none
    test: StoredScores | None = None

    @model_validator(mode="after")
    def _finished_with_scores(self) -> Self:
        if self.status == "finished" and self.dev is None and self.temperature is None:
            raise ValueError("a finished run has dev scores or a temperature")
        for scores in (self.dev, self.test):
            if scores is not None and not {"accuracy", "macro_f1", "confusion"} <= set(scores):
                raise ValueError("its scores are incomplete")
        return self


class RunCost(Settings):
    """runcost.json: what a run would cost, as a dry run's worker finds it."""

    started: float  # the `time.time()` at which that worker began
    steps: int
    training_seconds: float
    closing_seconds: float  # to score on test and save the model
    memory: int  # a worker's peak, in bytes
    gpu_memory: int | None
    hardware: str


class RunFolder:
    """The files of one run. Reading a damaged one raises a UserError that names it."""

    def __init__(self, out: Folder, id: str) -> None:
        self.id, self.folder, self._best = id, out / "runs" / id, out / "best"
        self.bundle = self.folder / "bundle"

    def spec(self) -> Spec:
        with reading_stored(f"{SPEC} in {self.folder}"):
            return Spec.model_validate(self.folder.read_json(SPEC))

    def progress(self) -> Progress:
        stored = {}
        with suppress(FileNotFoundError):
            stored = self.folder.read_json(_PROGRESS)
        with reading_stored(f"{_PROGRESS} in {self.folder}"):
            return Progress.model_validate(migrations.upgrade_progress(stored))

    def result(self) -> Result | None:
        for name in migrations.RESULT_FILES:
            with suppress(FileNotFoundError), reading_stored(f"{name} in {self.folder}"):
                stored = self.folder.read_json(name)
                return Result.model_validate(migrations.upgrade_result(stored, self.id, self._best))
        return None

    def cost(self) -> RunCost | None:
        name = "runcost.json"
        return RunCost.model_validate(self.folder.read_json(name)) if self.folder.has(name) else None

    def has_result(self) -> bool:
        return any(map(self.folder.has, migrations.RESULT_FILES))

    def has_finished_before(self) -> bool:
        """Tell whether an attempt has trained to the end, even if its result has been damaged since."""
        return self.folder.has("predictions-dev.json")

    def save(self, record: Spec | Progress | Result | RunCost) -> None:
        self.folder.write_json(f"{type(record).__name__.lower()}.json", record.model_dump(mode="json"))

    def reopen(self) -> None:
        """Make way for another attempt, which may resume from the checkpoint."""
        for name in (*migrations.RESULT_FILES, "error.txt"):
            self.folder.remove(name)
        try:
            self.progress()
        except UserError:
            self.folder.remove(_PROGRESS)

    def save_predictions(self, split: str, predictions: SplitResults) -> None:
        self.folder.write_json(f"predictions-{split}.json", predictions.to_record(), indent=None)

    def predictions(self, split: str) -> SplitResults | None:
        name = f"predictions-{split}.json"
        with suppress(FileNotFoundError), reading_stored(f"{name} in {self.folder}"):
            return SplitResults.from_record(migrations.upgrade_predictions(self.folder.read_json(name)))
        return None

    def discard_checkpoint(self) -> None:
        for name in self.folder.names():
            if name == CHECKPOINT or is_leftover(self.folder, name):
                self.folder.remove(name)

    def discard_bundle(self) -> None:
        """Delete the run's model. The bundle's folder stays if a user has put files there."""
        remove_bundle(self.bundle)
        if not self.bundle.names():
            self.folder.remove("bundle")

    def clear(self) -> None:
        """Delete all that a run writes, and none of a user's files."""
        self.discard_bundle()
        self.discard_checkpoint()
        for name in (*migrations.RESULT_FILES, "error.txt", _PROGRESS, "predictions-dev.json", "predictions-test.json"):
            self.folder.remove(name)


class RunRecord(NamedTuple):
    """What a run's folder held when it was read."""

    run: RunFolder
    spec: Spec
    progress: Progress
    result: Result | None

    @property
    def settled(self) -> bool:
        """Whether the run has ended for good: finished, pruned, or failed in a way that would only repeat."""
        return self.result is not None and self.result.final

    @property
    def finished(self) -> bool:
        return self.result is not None and self.result.status == "finished"

    @property
    def scores(self) -> dict[str, SplitScores]:
        """The run's scores by split: dev, then test. A split that was not scored is left out."""
        by_split = {"dev": self.result.dev, "test": self.result.test} if self.result else {}
        return {split: scores for split, scores in by_split.items() if scores}

    @property
    def task(self) -> Task:
        """The task that the stored scores show, if there are any, because a plug-in's model may not be installed."""
        scores, epoch = next(iter(self.scores.values()), ()), next(iter(self.progress.history), {})
        if "extraction" in scores or f"dev_{EXTRACTION.objective.key}" in epoch:
            return EXTRACTION
        if not (scores or epoch):
            with suppress(UserError):
                return task_of(self.spec.config["model"]["name"])
        return CLASSIFICATION

    @property
    def folds_chose_their_epochs(self) -> bool:
        return migrations.folds_chose_their_epochs(self.spec.config["split"]["folds"], self.progress.environment)

    @property
    def dev_score(self) -> float | None:
        """The task's objective on dev, by which runs are ranked. An unfinished run has its best so far."""
        if dev := self.scores.get("dev"):
            return self.task.objective.read(dev)
        return self.progress.objective[-1] if self.progress.objective else None


class ExperimentFolder:
    def __init__(self, out: Folder) -> None:
        self.out, self.inputs, self.best = out, out / "inputs", out / "best"
        self._warned: set[str] = set()

    def plan(self) -> Plan:
        if not self.out.has(PLAN):
            raise UserError(f"{self.out} is not the folder of a run: it has no {PLAN}.")
        with reading_stored(f"{PLAN} in {self.out}"):
            plan = Plan.model_validate(migrations.upgrade_plan(self.out.read_json(PLAN), self.out))
            model = plan.config["model"]["name"]
        try:
            model_class(model)
        except UserError:
            extracts = any(record.task is EXTRACTION for record in self.records().values())
            plan._stored_task = EXTRACTION if extracts else CLASSIFICATION
        return plan

    def save_plan(self, plan: Plan) -> None:
        self.out.write_json(PLAN, plan.model_dump(mode="json"))

    def run(self, id: str) -> RunFolder:
        return RunFolder(self.out, id)

    def record(self, id: str) -> RunRecord:
        """Read a run. One with a damaged file counts as failed, so it is reported and the next command repeats it."""
        run = self.run(id)
        spec, progress = run.spec(), Progress()
        try:
            progress, result = run.progress(), run.result()
            for split in ("dev", "test"):
                if getattr(result, split, None):
                    run.predictions(split)
        except UserError as error:
            result = Result(status="failed", cause=str(error), final=False)
        return RunRecord(run, spec, progress, result)

    def records(self) -> dict[str, RunRecord]:
        def read(id: str) -> RunRecord | None:
            try:
                return self.record(id)
            except (FileNotFoundError, NotADirectoryError):
                return None
            except UserError as error:
                if id not in self._warned:
                    self._warned.add(id)
                    log.warning("%s. That run counts as not done.", error)
                return None

        with ThreadPoolExecutor(16) as threads:  # an object store takes a while over each file
            return {record.run.id: record for record in threads.map(read, (self.out / "runs").names()) if record}

    def save_cases(self, fingerprint: str, split: str, sentences: Sequence[Sentence]) -> None:
        """Save the sentences that the predictions of `split` are about, in their order."""
        records = [replace(item, tree=None, variant_of=None).to_record() for item in sentences]
        for item, record in zip(sentences, records):
            for aspect, stored in zip(item.aspects, record["aspects"]):
                if cells := own_columns(aspect):
                    stored["columns"] = {
                        name: cell if type(cell) in (int, float) else str(cell) for name, cell in cells.items()
                    }
        (self.out / "cases").write_json(f"{fingerprint}-{split}.json", records, indent=None)

    def cases(self, fingerprint: str, split: str) -> list[Sentence]:
        folder, name = self.out / "cases", f"{fingerprint}-{split}.json"
        try:
            return list(map(Sentence.from_record, folder.read_json(name)))
        except (FileNotFoundError, KeyError, TypeError):
            raise UserError(f"{name} in {folder} is missing or damaged") from None
