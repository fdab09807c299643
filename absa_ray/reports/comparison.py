"""Compare arms with a reference arm, on one data set and split."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from absa_ray.evaluation.metrics import Metric, SplitResults, SplitScores
from absa_ray.evaluation.significance import Difference, difference, holm, verdict
from absa_ray.experiments.store.folder import RunRecord

RunsByArm = Mapping[str, Sequence[RunRecord | None]]  # a run for each planned seed; None if it has not started


@dataclass(frozen=True)
class Arm:
    name: str
    records: list[RunRecord]  # its finished runs
    predictions: list[SplitResults]
    results: list[SplitScores]  # those runs' stored scores
    planned: int  # the number of runs that it should have
    verdict: str = ""
    differences: dict[str, Difference] | None = None  # from the reference, by the metric's key
    adjusted_p: float | None = None  # of the difference in `deciding`
    single_run: bool = False  # it was tested though it, or the reference, has only one run

    @property
    def metrics(self) -> list[Metric]:
        """The task's metrics that every run of the arm has a score for."""
        of_task = self.records[0].task.metrics if self.records else ()
        return [metric for metric in of_task if all(metric.read(scores) is not None for scores in self.results)]

    @property
    def deciding(self) -> Metric:
        """The metric of the verdict: the task's objective, unless this data set of a pool cannot be scored on it."""
        objective, metrics = self.records[0].task.objective, self.metrics
        return objective if objective in metrics or not metrics else metrics[-1]


def compare(runs_by_arm: RunsByArm, split: str, member: str | None = None, *, single_runs: bool = False) -> list[Arm]:
    """Test each arm against the first. Arms that share their runs count as one test in Holm's correction.

    `member` names one data set of a pool. With `single_runs`, an arm of one run is tested too, and its interval then
    covers no variance between seeds.
    """
    arms = []
    for name, planned in runs_by_arm.items():
        finished = [record for record in planned if record and split in record.scores]
        predictions = [run for record in finished if (run := record.run.predictions(split))]
        scores = [record.scores[split] for record in finished]
        if member:
            predictions = [run.by_source()[member] for run in predictions]
            scores = [run["by_data"][member] for run in scores]
        arms.append(Arm(name, finished, predictions, scores, len(planned)))

    def runs(arm: Arm) -> frozenset[str]:
        return frozenset(record.run.folder.location for record in arm.records)

    reference, *others = arms

    def fewest_runs(arm: Arm) -> int:
        return min(len(arm.predictions), len(reference.predictions))

    enough = 1 if single_runs else 2
    tested = {
        runs(arm): {
            metric.key: difference(arm.predictions, reference.predictions, metric)
            for metric in arm.metrics
            if metric in reference.metrics
        }
        for arm in others
        if fewest_runs(arm) >= enough and runs(arm) != runs(reference) and reference.deciding in arm.metrics
    }
    adjusted = dict(zip(tested, holm([gaps[reference.deciding.key].p_value for gaps in tested.values()])))

    result = [replace(reference, verdict="reference")]
    for arm in others:
        if runs(arm) in tested:
            gaps, p = tested[runs(arm)], adjusted[runs(arm)]
            outcome = verdict(gaps[reference.deciding.key].estimate, p)
            result.append(
                replace(arm, verdict=outcome, differences=gaps, adjusted_p=p, single_run=fewest_runs(arm) == 1)
            )
        elif arm.records and runs(arm) == runs(reference):
            result.append(replace(arm, verdict=f"same config as {reference.name}"))
        elif fewest_runs(arm) >= enough:
            result.append(replace(arm, verdict="no score in common"))
        else:
            result.append(replace(arm, verdict="too few seeds" if arm.records else "missing"))
    return result
