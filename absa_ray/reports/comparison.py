"""Arms beside a reference arm, on one data set and split."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from absa_ray.evaluation.metrics import Metric, SplitResults
from absa_ray.evaluation.significance import Difference, difference, holm, verdict
from absa_ray.experiments.store.folder import RunRecord


@dataclass(frozen=True)
class Arm:
    name: str
    records: list[RunRecord]  # its finished runs
    predictions: list[SplitResults]
    results: list[dict[str, Any]]  # their stored scores
    planned: int
    verdict: str = ""
    differences: dict[str, Difference] | None = None  # by the metric's key
    adjusted_p: float | None = None  # of `deciding`, which the verdict is about
    seeds_unknown: bool = False  # it or the reference is a single run

    @property
    def metrics(self) -> list[Metric]:
        """Those of its task that all its runs have."""
        of_task = self.records[0].task.metrics if self.records else ()
        return [metric for metric in of_task if all(metric.read(result) is not None for result in self.results)]

    @property
    def deciding(self) -> Metric:
        """The task's objective, or what else a pool's part can be scored on."""
        objective, metrics = self.records[0].task.objective, self.metrics
        return objective if objective in metrics or not metrics else metrics[-1]


def compare(
    groups: Mapping[str, Sequence[RunRecord | None]],
    split: str,
    source: str | None = None,
    *,
    single_runs: bool = False,
) -> list[Arm]:
    """The first group is the reference. Arms that share their runs are one test in Holm's correction.

    `source` names one data set of a pool. With `single_runs`, one run is enough for a test, which then covers no seeds.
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

    def fewest(arm: Arm) -> int:
        return min(len(arm.predictions), len(reference.predictions))

    enough = 1 if single_runs else 2
    tested = {
        runs(arm): {
            metric.key: difference(arm.predictions, reference.predictions, metric)
            for metric in arm.metrics
            if metric in reference.metrics
        }
        for arm in others
        if fewest(arm) >= enough and runs(arm) != runs(reference) and reference.deciding in arm.metrics
    }
    adjusted = dict(zip(tested, holm([found[reference.deciding.key].p_value for found in tested.values()])))

    result = [replace(reference, verdict="reference")]
    for arm in others:
        if runs(arm) in tested:
            gaps, p = tested[runs(arm)], adjusted[runs(arm)]
            estimate = gaps[reference.deciding.key].estimate
            judged = replace(arm, verdict=verdict(estimate, p), differences=gaps, adjusted_p=p)
            result.append(replace(judged, seeds_unknown=fewest(arm) == 1))
        elif arm.records and runs(arm) == runs(reference):
            result.append(replace(arm, verdict=f"same config as {reference.name}"))
        elif fewest(arm) >= enough:
            result.append(replace(arm, verdict="no score in common"))
        else:
            result.append(replace(arm, verdict="too few seeds" if arm.records else "missing"))
    return result
