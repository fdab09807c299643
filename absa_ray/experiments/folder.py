"""An experiment's folder: the record from which searches resume and reports are built. It needs no Ray."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from absa_ray.config import Settings
from absa_ray.data.records import Sentence
from absa_ray.errors import UserError
from absa_ray.storage import Folder
from absa_ray.training.metrics import Predictions

FORMAT = 1
PLAN = "experiment.json"
CHECKPOINT = "checkpoint.pt"

Command = Literal["train", "tune", "ablate"]


class Cell(Settings):
    data: str
    arm: str
    seed: int
    run: str  # cells with the same config and data share a run


class Plan(Settings):
    format: int = FORMAT
    command: Command
    name: str
    identity: str
    config: dict[str, Any]
    data: dict[str, str]  # name to fingerprint
    space: dict[str, Any] = {}
    arms: dict[str, dict[str, Any]] = {}
    cells: list[Cell] = []
    paper: dict[str, dict[str, tuple[float, float | None]]] = {}


class Spec(Settings):
    """All that a worker needs to know."""

    title: str
    config: dict[str, Any]
    sample: dict[str, Any] = {}  # what the search chose
    data: dict[str, str]  # name and fingerprint
    parser: dict[str, str | None]  # name and version
    sentences: str  # files under inputs/
    assets: str
    commit: str | None


class Progress(Settings):
    history: list[dict[str, Any]] = []  # an record an epoch
    objective: list[float] = []  # what the search saw at each step: dev only
    environment: dict[str, Any] = {}
    resumed_at: list[int] = []  # the epochs of checkpoints that it went on from


class Result(Settings):
    status: Literal["finished", "pruned", "failed"]
    cause: str | None = None
    final: bool = True  # otherwise the next command tries the run again
    best_epoch: int | None = None
    dev: dict[str, Any] | None = None
    test: dict[str, Any] | None = None


class Run:
    def __init__(self, out: Folder, id: str) -> None:
        self.id, self.folder = id, out / "runs" / id
        self.bundle = self.folder / "bundle"

    def _read(self, name: str) -> Any:
        return self.folder.read_json(name) if self.folder.has(name) else None

    def spec(self) -> Spec:
        return Spec.parse(self.folder.read_json("spec.json"), f"spec.json in {self.folder}")

    def progress(self) -> Progress:
        return Progress.parse(self._read("progress.json") or {}, f"progress.json in {self.folder}")

    def result(self) -> Result | None:
        values = self._read("pruned.json") or self._read("result.json")
        return Result.parse(values, f"the result in {self.folder}") if values else None

    def pruned(self) -> bool:
        return self.folder.has("pruned.json")

    def save(self, record: Spec | Progress | Result) -> None:
        # A pruned run's workers are still writing, and look for this verdict, so it has a file of its own.
        pruned = isinstance(record, Result) and record.status == "pruned"
        name = "pruned" if pruned else type(record).__name__.lower()
        self.folder.write_json(f"{name}.json", record.model_dump(mode="json"))

    def save_predictions(self, split: str, predictions: Predictions) -> None:
        values = {name: array.round(6).tolist() for name, array in vars(predictions).items()}
        self.folder.write_json(f"predictions-{split}.json", values, indent=None)

    def predictions(self, split: str) -> Predictions | None:
        values = self._read(f"predictions-{split}.json")
        return Predictions(**{name: np.array(rows) for name, rows in values.items()}) if values else None

    def discard_checkpoint(self) -> None:
        for name in self.folder.names():
            if name == CHECKPOINT or name.endswith(".partial"):
                self.folder.remove(name)


class RunRecord(NamedTuple):
    run: Run
    spec: Spec
    progress: Progress
    result: Result | None

    @property
    def settled(self) -> bool:
        return self.result is not None and self.result.final

    @property
    def dev_macro_f1(self) -> float | None:
        if self.result and self.result.dev:
            return float(self.result.dev["macro_f1"])
        return self.progress.objective[-1] if self.progress.objective else None


class ExperimentFolder:
    def __init__(self, out: Folder) -> None:
        self.out, self.inputs, self.best = out, out / "inputs", out / "best"

    def plan(self) -> Plan:
        if not self.out.has(PLAN):
            raise UserError(f"{self.out} is not the folder of a run: it has no {PLAN}.")
        values = self.out.read_json(PLAN)
        if isinstance(values, dict) and values.get("format", FORMAT) != FORMAT:
            raise UserError(f"{self.out} has format {values['format']}; this absa-ray reads {FORMAT}. Upgrade it.")
        return Plan.parse(values, f"{PLAN} in {self.out}")

    def save_plan(self, plan: Plan) -> None:
        self.out.write_json(PLAN, plan.model_dump(mode="json"))

    def run(self, id: str) -> Run:
        return Run(self.out, id)

    def record(self, id: str) -> RunRecord:
        run = self.run(id)
        return RunRecord(run, run.spec(), run.progress(), run.result())

    def records(self) -> dict[str, RunRecord]:
        runs = self.out / "runs"
        return {id: self.record(id) for id in runs.names() if (runs / id).has("spec.json")}

    def save_cases(self, fingerprint: str, split: str, sentences: Sequence[Sentence]) -> None:
        """The sentences that the predictions of `split` are about, in their order."""
        records = [Sentence(item.text, item.aspects, id=item.id).to_record() for item in sentences]
        (self.out / "cases").write_json(f"{fingerprint}-{split}.json", records, indent=None)

    def cases(self, fingerprint: str, split: str) -> list[Sentence]:
        return list(map(Sentence.from_record, (self.out / "cases").read_json(f"{fingerprint}-{split}.json")))
