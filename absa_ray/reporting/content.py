"""What a report says about an experiment's folder, finished or not."""

import logging
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any

import pandas as pd

from absa_ray.errors import UserError
from absa_ray.experiments.definition import FULL
from absa_ray.experiments.folder import ExperimentFolder, Plan, RunRecord, leader
from absa_ray.reporting import plots
from absa_ray.reporting.comparison import Arm, compare
from absa_ray.reporting.scores import percent, score_tables, worst_errors
from absa_ray.reporting.tables import Table

log = logging.getLogger(__name__)

Paper = Mapping[str, tuple[float, float | None]]
Groups = dict[str, list[RunRecord | None]]

_METHOD = (
    "Mean ± standard deviation over seeds. Δ is the difference from the first row, with a 95% interval that covers "
    "seeds and the sample of sentences. The verdict is on macro-F1, after Holm's correction across the rows."
)
_PAPER = " The papers give single runs and mention no dev set; our epochs are chosen on dev."


@dataclass(frozen=True)
class Plot:
    title: str
    svg: bytes


@dataclass
class Section:
    title: str
    summary: list[Table] = field(default_factory=list)  # shown in the terminal too
    details: list[Table | Plot] = field(default_factory=list)


class Study:
    """An experiment's folder, read once."""

    def __init__(self, folder: ExperimentFolder) -> None:
        self.folder, self.plan, self.records = folder, folder.plan(), folder.records()

    @property
    def winner(self) -> RunRecord | None:
        return leader(self.plan, self.records)

    def groups(self, data: str) -> Groups:
        """Each arm's runs in the order of their seeds; of a search, its winner."""
        if self.plan.command == "tune":
            return {FULL: [self.winner]}
        groups: Groups = {arm: [] for arm in self.plan.arms}
        for cell in sorted(self.plan.cells, key=lambda cell: cell.seed):
            if cell.data == data:
                groups[cell.arm].append(self.records.get(cell.run))
        return {arm: runs for arm, runs in groups.items() if runs}

    def results(self) -> pd.DataFrame:
        """results.csv: a row a trial or cell, with scores from 0 to 1."""
        if self.plan.command == "tune":
            rows = [{"run": id} | _facts(record) for id, record in self.records.items()]
        else:
            rows = [cell.model_dump() | _facts(self.records.get(cell.run)) for cell in self.plan.cells]
        return pd.DataFrame(rows, dtype=object)  # or whole numbers beside a gap would turn into floats

    def sections(self) -> list[Section]:
        sections = [self._search()] if self.plan.command == "tune" else list(map(self._grid, self.plan.data))
        if missing := self._missing():
            sections[0].summary.append(missing)
        return sections

    def _missing(self) -> Table | None:
        names = [(f"{c.data} {c.arm} seed {c.seed}", self.records.get(c.run)) for c in self.plan.cells]
        facts = [{"run": name} | _facts(record) for name, record in names or self.records.items()]
        rows = [[row["run"], row["status"], row.get("cause")] for row in facts]
        rows = [row for row in rows if row[1] not in ("finished", "pruned")]
        return Table("Missing runs", ["run", "status", "cause"], rows) if rows else None

    def _grid(self, data: str) -> Section:
        groups = self.groups(data)
        section = compared(data, groups, self.plan.paper.get(data, {}), self.plan)
        if started := {arm: [record for record in runs if record] for arm, runs in groups.items()}:
            section.details.append(Plot(f"{data}: learning curves", plots.learning_curves(started)))
        section.details += self._closer_look(data, FULL, groups.get(FULL, []))
        return section

    def _search(self) -> Section:
        [data], records = self.plan.data, list(self.records.values())
        rows = [
            {"trial": record.run.id, "status": _facts(record)["status"], "epochs": len(record.progress.history)}
            | {"dev macro-F1": percent(record.dev_macro_f1)}
            | {key.split(".", 1)[-1]: value for key, value in record.spec.sample.items()}
            | {"note": record.result.cause if record.result and record.result.dev else None}
            for record in sorted(records, key=lambda record: -(record.dev_macro_f1 or 0))
        ]
        section = Section(f"Search on {data}", [Table.of("Trials, best on dev first", rows)])
        if winner := self.winner:
            tested = [record for record in records if record is winner or (record.result and record.result.test)]
            note = provenance([winner])
            if len(tested) > 1:
                note += " Each trial that led when a command ended was scored on test; all are listed."
            published = _published(self.plan.paper.get(data, {}), FULL)
            scored = [
                {"trial": record.run.id + (" (winner)" if record is winner else "")}
                | {split: _pair(getattr(record.result, split)) for split in ("dev", "test")}
                | {"paper, test": published}
                for record in tested
            ]
            section.summary.append(Table.of(f"Winner on {data}: accuracy / macro-F1", scored, note))
        if any(record.progress.history for record in records):
            section.details.append(Plot("Search history", plots.search_history(records)))
            if shares := self._importance():
                title = f"Parameter importance (PED-ANOVA; from {len(records)} trials, so only a hint)"
                section.details.append(Plot(title, plots.importance(shares)))
            curves = plots.learning_curves({record.run.id: [record] for record in records})
            section.details.append(Plot("Learning curves", curves))
        section.details += self._closer_look(data, "winner", [self.winner])
        return section

    def _importance(self) -> dict[str, float]:
        from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances

        from absa_ray.experiments.study import rebuild_study

        study = rebuild_study(self.plan, self.records.values())
        values = [trial.value for trial in study.trials if trial.value is not None]
        if len(set(values)) < 2:
            return {}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            evaluator = PedAnovaImportanceEvaluator(target_quantile=0.5 if len(values) < 20 else 0.1)
            return get_param_importances(study, evaluator=evaluator)

    def _closer_look(self, data: str, name: str, runs: Sequence[RunRecord | None]) -> list[Table]:
        """Errors are shown on dev: what people study there, they go on to fit."""
        finished = [record for record in runs if record and record.result and record.result.dev]
        if not finished:
            return []
        first = finished[0]
        split = "test" if first.result and first.result.test else "dev"
        subject = f"{data}, {name}, seed {first.spec.config['seed']}, {split}"
        dev = [found for record in finished if (found := record.run.predictions("dev"))]
        tables = list(score_tables(getattr(first.result, split), subject))
        try:
            tables.append(worst_errors(f"{data}, {name}, dev", self.folder.cases(self.plan.data[data], "dev"), dev))
        except UserError as error:
            log.warning("%s. The report leaves out the worst errors.", error)
        return tables


def compared(data: str, groups: Groups, paper: Paper, plan: Plan) -> Section:
    """Test decides where there is one. Dev stands beside it, and is all of train under cross-validation."""
    section = Section(data)
    records = [record for runs in groups.values() for record in runs if record and record.result and record.result.dev]
    if not records:
        return section
    folds = plan.config["split"]["folds"]
    for split in ("test", "dev"):
        if not any(getattr(record.result, split) for record in records):
            continue
        arms, published = compare(groups, split), paper if split == "test" else {}
        title = f"{data}, {f'{folds}-fold cross-validation' if split == 'dev' and folds > 1 else split}"
        note = f"{provenance(records)} {_METHOD if len(arms) > 1 else ''}{_PAPER if published else ''}"
        table = Table.of(title, [_arm_row(arm, published, len(arms) > 1) for arm in arms], note.strip())
        leading = not section.summary or folds > 1 or len(arms) == 1
        (section.summary if leading else section.details).append(table)  # type: ignore[attr-defined, unused-ignore]
        if leading and any(arm.differences for arm in arms):
            base = published.get(arms[0].name, (0, None))[1]
            gaps = {arm: f1 - base for arm, (_, f1) in published.items() if base and f1}
            section.details.append(Plot(f"{title}: differences", plots.forest(arms, gaps)))
    return section


def _arm_row(arm: Arm, paper: Paper, several: bool) -> dict[str, Any]:
    def interval(metric: str) -> str:
        found = arm.differences[metric] if arm.differences else None
        return f"{100 * found.estimate:+.2f} [{100 * found.low:+.2f}, {100 * found.high:+.2f}]" if found else ""

    done = len(arm.predictions)
    return {
        "arm": arm.name,
        "seeds": str(done) if done == arm.planned else f"{done} of {arm.planned}",
        "accuracy": spread(arm.scores("accuracy")),
        "macro-F1": spread(arm.scores("macro_f1")),
        "Δ accuracy": interval("accuracy"),
        "Δ macro-F1": interval("macro_f1"),
        "Holm p": "" if arm.adjusted_p is None else f"{arm.adjusted_p:.3f}",
        "verdict": arm.verdict if several else "",
        "paper": _published(paper, arm.name),
    }


def spread(values: Sequence[float]) -> str:
    if len(values) < 2:
        return percent(values[0]) if values else ""
    return f"{percent(fmean(values))} ± {percent(stdev(values))}"


def _pair(scores: dict[str, Any] | None) -> str:
    return f"{percent(scores['accuracy'])} / {percent(scores['macro_f1'])}" if scores else ""


def _published(paper: Paper, arm: str) -> str:
    return " / ".join("-" if value is None else f"{value:.2f}" for value in paper.get(arm, ()))


def _facts(record: RunRecord | None) -> dict[str, Any]:
    if record is None:
        return {"status": "not run"}
    spec, progress, result = record.spec, record.progress, record.result
    dev, test = (result and result.dev) or {}, (result and result.test) or {}
    model = spec.config["model"]
    return {
        "data": spec.data["name"],
        "seed": spec.config["seed"],
        "status": result.status if result else "unfinished" if progress.history else "not run",
        "dev_accuracy": dev.get("accuracy"),
        "dev_macro_f1": record.dev_macro_f1,
        "test_accuracy": test.get("accuracy"),
        "test_macro_f1": test.get("macro_f1"),
        "epochs": len(progress.history),
        "best_epoch": result and result.best_epoch,
        "seconds": round(sum(epoch["seconds"] for epoch in progress.history), 1),
        **spec.sample,
        "model": model["name"],
        "encoder": model.get("encoder") or model.get("vectors"),
        "parser": " ".join(filter(None, spec.parser.values())),
        **{name: progress.environment.get(name) for name in ("hardware", "precision", "backend", "workers")},
        "cause": result and result.cause,
    }


def provenance(records: Iterable[RunRecord]) -> str:
    """Every score names its encoder, parser, seeds and hardware."""
    facts = list(map(_facts, records))
    parts = []
    for name in ("model", "encoder", "parser", "seed", "hardware", "precision", "backend"):
        if values := sorted({row[name] for row in facts if row[name] is not None}):
            parts.append(f"{name} {', '.join(map(str, values))}")
    return "; ".join(parts).replace("model", "Model", 1) + "."
