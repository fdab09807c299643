"""What is known of a run, as one flat row."""

from collections.abc import Iterable
from typing import Any

from absa_ray.bundle.files import ParserInfo
from absa_ray.evaluation.metrics import majority_of
from absa_ray.experiments.store.folder import RunRecord
from absa_ray.tasks import Task


def _further_scores(split: str, result: dict[str, Any], task: Task) -> dict[str, float | None]:
    """The task's own, the majority label's, and for a pool each data set's, as in `test_accuracy:rest14`."""
    parts = {"": result} | {f":{name}": part for name, part in result.get("by_data", {}).items()} if result else {}
    found: dict[str, float | None] = {}
    for suffix, part in parts.items():
        scores = {metric.key: metric.read(part) for metric in task.metrics} | {"robustness": part.get("robustness")}
        found |= {f"{split}_{name}{suffix}": score for name, score in scores.items() if score is not None}
        found |= {f"{split}_majority_{name}{suffix}": majority_of(part)[name] for name in ("accuracy", "macro_f1")}
    return found


def run_row(record: RunRecord | None) -> dict[str, Any]:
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
        "dev_macro_f1": dev.get("macro_f1"),
        f"dev_{record.task.objective.key}": record.dev_score,  # a run that was stopped early has no other
        "test_accuracy": test.get("accuracy"),
        "test_macro_f1": test.get("macro_f1"),
        "epochs": len(progress.history),
        "best_epoch": result and result.best_epoch,
        "seconds": round(sum(epoch["seconds"] for epoch in progress.history), 1),
        **spec.sample,
        "model": model["name"],
        "encoder": model.get("encoder") or model.get("vectors"),
        "parser": ParserInfo.model_validate(spec.parser).title,
        **{name: progress.environment.get(name) for name in ("hardware", "precision", "backend", "workers")},
        "cause": result and result.cause,
        **_further_scores("dev", dev, record.task),
        **_further_scores("test", test, record.task),
    }


def provenance(records: Iterable[RunRecord]) -> str:
    """Every score names its encoder, parser, seeds and hardware."""
    facts = list(map(run_row, records))
    parts = []
    for name in ("model", "encoder", "parser", "seed", "hardware", "precision", "backend"):
        if values := sorted({row[name] for row in facts if row[name] is not None}):
            parts.append(f"{name} {', '.join(map(str, values))}")
    return "; ".join(parts).replace("model", "Model", 1) + "."
