"""Compare arms with a reference arm, on one data set and split."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from absa_ray.evaluation.metrics import Metric, SplitResults, SplitScores
from absa_ray.evaluation.significance import Difference, difference, holm, verdict
from absa_ray.experiments.store.folder import RunRecord
from absa_ray.tasks import CLASSIFICATION, Task

RunsByArm = Mapping[str, Sequence[RunRecord | None]]  # a run for each planned seed; None if it has not started


@dataclass(frozen=True)
class Arm:
    """The finished runs of one variant of a model, or a file of predictions, which has no `records`."""

    name: str
    task: Task
    records: list[RunRecord]
    predictions: list[SplitResults]
    results: list[SplitScores]  # those runs' stored scores
    planned: int  # the number of runs that it should have
    runs: frozenset[str]  # equal for two arms that share their runs
    verdict: str = ""
    differences: dict[str, Difference] | None = None  # from the reference, by the metric's key
    adjusted_p: float | None = None  # of the difference in `deciding`
    single_run: bool = False  # it was tested though it, or the reference, has only one run

    @property
    def metrics(self) -> list[Metric]:
        """The task's metrics that every run of the arm has a score for."""
        of_task = self.task.metrics if self.results else ()
        return [metric for metric in of_task if all(metric.read(scores) is not None for scores in self.results)]

    @property
    def deciding(self) -> Metric:
        """The metric of the verdict: the task's objective, unless this data set of a pool cannot be scored on it."""
        objective, metrics = self.task.objective, self.metrics
        return objective if objective in metrics or not metrics else metrics[-1]

    @property
    def seeds(self) -> list[int]:
        return [record.spec.config["seed"] for record in self.records]


def arm_of(name: str, planned: Sequence[RunRecord | None], split: str, member: str | None = None) -> Arm:
    """Read the runs that have scores on `split`. `member` names one data set of a pool."""
    finished = [record for record in planned if record and split in record.scores]
    predictions = [run for record in finished if (run := record.run.predictions(split))]
    scores = [record.scores[split] for record in finished]
    if member:
        predictions = [run.by_source()[member] for run in predictions]
        scores = [run["by_data"][member] for run in scores]
    task, runs = finished[0].task if finished else CLASSIFICATION, (one.run.folder.location for one in finished)
    return Arm(name, task, finished, predictions, scores, len(planned), frozenset(runs))


def compare(runs_by_arm: RunsByArm, split: str, member: str | None = None, *, single_runs: bool = False) -> list[Arm]:
    return tested([arm_of(name, runs, split, member) for name, runs in runs_by_arm.items()], single_runs=single_runs)


def tested(arms: Sequence[Arm], *, single_runs: bool = False) -> list[Arm]:
    """Test each arm against the first, in pairs if the two have the same seeds.

    Arms that share their runs count as one test in Holm's correction. With `single_runs`, an arm of one run is tested
    too, and its interval then covers no variance between its seeds.
    """
    reference, *others = arms

    def fewest_runs(arm: Arm) -> int:
        return min(len(arm.predictions), len(reference.predictions))

    def differences(arm: Arm) -> dict[str, Difference]:
        paired = arm.seeds == reference.seeds and len(arm.predictions) == len(reference.predictions)
        shared = (metric for metric in arm.metrics if metric in reference.metrics)
        return {one.key: difference(arm.predictions, reference.predictions, one, paired=paired) for one in shared}

    enough = 1 if single_runs else 2
    gaps = {
        arm.runs: differences(arm)
        for arm in others
        if fewest_runs(arm) >= enough and arm.runs != reference.runs and reference.deciding in arm.metrics
    }
    adjusted = dict(zip(gaps, holm([own[reference.deciding.key].p_value for own in gaps.values()])))

    result = [replace(reference, verdict="reference")]
    for arm in others:
        if own := gaps.get(arm.runs):
            outcome = verdict(own[reference.deciding.key].estimate, p := adjusted[arm.runs])
            result.append(
                replace(arm, verdict=outcome, differences=own, adjusted_p=p, single_run=fewest_runs(arm) == 1)
            )
        elif arm.results and arm.runs == reference.runs:
            result.append(replace(arm, verdict=f"same config as {reference.name}"))
        elif fewest_runs(arm) >= enough:
            result.append(replace(arm, verdict="no score in common"))
        else:
            result.append(replace(arm, verdict="too few seeds" if arm.results else "missing"))
    return result
