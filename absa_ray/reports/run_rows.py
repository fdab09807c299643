"""A run's settings, scores and environment as one flat row, as results.csv has it."""

from collections.abc import Iterable
from typing import Any

from absa_ray.evaluation.metrics import ACCURACY, MACRO_F1, SplitScores
from absa_ray.experiments.store.folder import RunRecord
from absa_ray.tasks import Task


def run_status(record: RunRecord | None) -> str:
    if record and record.result:
        return record.result.status
    return "unfinished" if record and record.progress.history else "not run"


def _score_columns(split: str, scores: SplitScores, task: Task) -> dict[str, float | None]:
    """Return the task's metrics and the majority label's, for each data set of a pool too: `test_accuracy:rest14`."""
    parts = {"": scores} | {f":{name}": part for name, part in scores.get("by_data", {}).items()}
    columns: dict[str, float | None] = {}
    for suffix, part in parts.items():
        values = {metric.key: metric.read(part) for metric in task.metrics} | {"robustness": part.get("robustness")}
        columns |= {f"{split}_{name}{suffix}": value for name, value in values.items() if value is not None}
        columns |= {f"{split}_majority_{one.key}{suffix}": one.read(part["majority"]) for one in (ACCURACY, MACRO_F1)}
    return columns


def run_row(record: RunRecord | None) -> dict[str, Any]:
    """Return a run's row of results.csv. Its columns depend on the task, the pool and the search space."""
    if record is None:
        return {"status": run_status(record)}
    spec, progress, result = record.spec, record.progress, record.result
    dev, test, model = record.scores.get("dev"), record.scores.get("test"), spec.config["model"]
    row = {
        "data": spec.data["name"],
        "seed": spec.config["seed"],
        "status": run_status(record),
        "dev_accuracy": ACCURACY.read(dev),
        "dev_macro_f1": MACRO_F1.read(dev),
        f"dev_{record.task.objective.key}": record.dev_score,  # the only score that a pruned trial has
        "test_accuracy": ACCURACY.read(test),
        "test_macro_f1": MACRO_F1.read(test),
        "epochs": len(progress.history),
        "best_epoch": result and result.best_epoch,
        "seconds": round(sum(epoch["seconds"] for epoch in progress.history), 1),
        **spec.sample,
        "model": model["name"],
        "encoder": model.get("encoder") or model.get("vectors"),
        "revision": progress.environment.get("revision"),
        "parser": spec.parser.title,
        **{name: progress.environment.get(name) for name in ("hardware", "precision", "backend", "workers")},
        "cause": result and result.cause,
    }
    for split, scores in record.scores.items():
        row |= _score_columns(split, scores, record.task)
    return row


def provenance(records: Iterable[RunRecord]) -> str:
    """Name the models, encoders, parsers, seeds and hardware behind some runs' scores."""
    rows = list(map(run_row, records))
    parts = []
    for name in ("model", "encoder", "revision", "parser", "seed", "hardware", "precision", "backend"):
        if values := sorted({row[name] for row in rows if row[name] is not None}):
            parts.append(f"{name} {', '.join(map(str, values))}")
    return f"Measured with {'; '.join(parts)}."
