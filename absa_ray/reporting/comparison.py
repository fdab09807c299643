"""Arms beside a reference arm, on one data set and split."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from absa_ray.experiments.folder import RunRecord
from absa_ray.reporting.statistics import Difference, difference, holm, verdict
from absa_ray.training.metrics import Predictions, accuracy, macro_f1

METRICS = {"accuracy": accuracy, "macro_f1": macro_f1}


@dataclass(frozen=True)
class Arm:
    name: str
    records: list[RunRecord]  # its finished runs
    predictions: list[Predictions]
    results: list[dict[str, Any]]  # their stored scores
    planned: int
    verdict: str = ""
    differences: dict[str, Difference] | None = None  # by metric
    adjusted_p: float | None = None  # of macro-F1, which the verdict is about

    def scores(self, metric: str) -> list[float]:
        return [float(METRICS[metric](run.confusion())) for run in self.predictions]


def compare(groups: Mapping[str, Sequence[RunRecord | None]], split: str, source: str | None = None) -> list[Arm]:
    """The first group is the reference. Arms that share their runs are one test in Holm's correction.

    `source` names one data set of a pool.
    """
    arms = []
    for name, planned in groups.items():
        finished = [record for record in planned if record and getattr(record.result, split, None)]
        found = [run for record in finished if (run := record.run.predictions(split))]
        results = [getattr(record.result, split) for record in finished]
        if source:
            found, results = [run.by_source()[source] for run in found], [own["by_data"][source] for own in results]
        arms.append(Arm(name, finished, found, results, len(planned)))

    def runs(arm: Arm) -> frozenset[str]:
        return frozenset(record.run.folder.location for record in arm.records)

    reference, *others = arms
    tested = {
        runs(arm): {name: difference(arm.predictions, reference.predictions, m) for name, m in METRICS.items()}
        for arm in others
        if min(len(arm.predictions), len(reference.predictions)) >= 2 and runs(arm) != runs(reference)
    }
    adjusted = dict(zip(tested, holm([found["macro_f1"].p_value for found in tested.values()])))

    result = [replace(reference, verdict="reference")]
    for arm in others:
        if runs(arm) in tested:
            gaps, p = tested[runs(arm)], adjusted[runs(arm)]
            result.append(replace(arm, verdict=verdict(gaps["macro_f1"].estimate, p), differences=gaps, adjusted_p=p))
        elif arm.records and runs(arm) == runs(reference):
            result.append(replace(arm, verdict=f"same config as {reference.name}"))
        else:
            result.append(replace(arm, verdict="too few seeds" if arm.records else "missing"))
    return result
