"""The functions that train. Each checks its arguments and data before it imports Ray."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from absa_ray.api.arguments import (
    DataArgument,
    Location,
    ModelArgument,
    Pairs,
    as_flag,
    data_location,
    data_locations,
    pinned_section,
)
from absa_ray.api.preparing import RunArguments, prepare
from absa_ray.api.results import Results
from absa_ray.bundle.files import find_bundle
from absa_ray.bundle.manifest import read_manifest
from absa_ray.cluster.backend import placement
from absa_ray.data.pool import Data
from absa_ray.errors import UserError
from absa_ray.experiments.config.experiment import Experiment
from absa_ray.experiments.store.folder import ExperimentFolder

if TYPE_CHECKING:
    from absa_ray.experiments.grid import Grid


class RunsFailed(RuntimeError):
    """Every run failed, or the best one's model is lost."""

    def __init__(self, message: str, results: Results) -> None:
        super().__init__(message)
        self.results = results


def _conclude(folder: ExperimentFolder, runs: Sequence[str] = ()) -> Results:
    """Write the report. Raise if none of `runs`, by default all, has finished, or if `best/` lacks the winner."""
    from absa_ray.experiments.best import bundle_of

    results = Results(folder)
    experiment = results._experiment
    ends = [experiment.records[id].result for id in runs or experiment.records]
    if not any(end and end.status == "finished" for end in ends):
        cause = next((end.cause for end in ends if end and end.cause), "none finished")
        raise RunsFailed(f"every run failed: {cause}", results)
    if experiment.winner:
        best = experiment.winner.record
        try:
            bundle_of(best, folder.best)
        except UserError as error:
            raise RunsFailed(f"the model of {best.spec.title}, the best run, is lost: {error}", results) from None
    return results


def _pooled(data: DataArgument) -> list[list[str]]:
    return [sources] if (sources := data_locations(data)) else []


def _one_run(name: Location | None, sources: list[list[str]], given: RunArguments, flags: dict[str, Any]) -> "Grid":
    loaded, datasets = prepare(name, sources, given, flags)
    from absa_ray.experiments.grid import Grid

    return Grid("train", loaded, datasets, given.folder)


def _run(grid: "Grid", given: RunArguments) -> Results:
    return _conclude(grid.run(given.progress), list(grid.work))


def planned_run(experiment: Location | None, data: DataArgument, seed: int | None, given: RunArguments) -> "Grid":
    return _one_run(experiment, _pooled(data), given, {"seed": seed})


def teaches_topics(sources: Sequence[str], given: RunArguments) -> bool:
    if given.init is None:
        return False
    from absa_ray.api.topic_training import has_topic_sheet

    return has_topic_sheet(sources)


def train(
    experiment: Location | None = None, data: DataArgument = None, *, seed: int | None = None, **options: Any
) -> Results:
    """Train the experiment's base config. A list of data is pooled. With `init`, a sheet of topics teaches those.

    `options` mean the same as the flags: out, init, workers, settings, columns, labels, label_set, ordered and
    skip_invalid.
    """
    given, sources = RunArguments(**options), data_locations(data)
    if teaches_topics(sources, given):
        from absa_ray.api.topic_training import train_topics

        return train_topics(sources, given, experiment=experiment, seed=seed)
    return _run(planned_run(experiment, sources, seed, given), given)


def planned_search(
    experiment: Location | None, data: DataArgument, trials: int | None, minutes: float | None, given: RunArguments
) -> tuple[Experiment, Data]:
    loaded, [dataset] = prepare(experiment, _pooled(data), given, {"search.trials": trials, "search.minutes": minutes})
    return loaded, dataset


def tune(
    experiment: Location | None = None,
    data: DataArgument = None,
    *,
    trials: int | None = None,
    minutes: float | None = None,
    **options: Any,
) -> Results:
    """Search on dev, then score the winner once on test. It takes `train`'s options."""
    given = RunArguments(**options)
    loaded, dataset = planned_search(experiment, data, trials, minutes, given)
    from absa_ray.experiments.search import run_search

    return _conclude(run_search(loaded, dataset, given.folder, given.progress))


def planned_grid(
    experiment: Location | None, data: DataArgument, seeds: int | None, arms: Sequence[str] | None, given: RunArguments
) -> "Grid":
    loaded, datasets = prepare(experiment, [[one] for one in data_locations(data)], given, {"ablation.seeds": seeds})
    from absa_ray.experiments.grid import Grid

    named = [arms] if isinstance(arms, str) else arms or ()
    chosen = [arm.strip() for some in named for arm in some.split(",") if arm.strip()]
    return Grid("ablate", loaded, datasets, given.folder, chosen)


def ablate(
    experiment: Location | None = None,
    data: DataArgument = None,
    *,
    seeds: int | None = None,
    arms: Sequence[str] | None = None,
    **options: Any,
) -> Results:
    """Run arms × data sets × seeds. A list of data is not pooled: each item has its own runs.

    It takes `train`'s options.
    """
    given = RunArguments(**options)
    return _run(planned_grid(experiment, data, seeds, arms, given), given)


def distill(
    teacher: ModelArgument,
    texts: DataArgument,
    data: DataArgument = None,
    *,
    student: Location | None = None,
    text_columns: Pairs = None,
    device: str | None = None,
    precision: str | None = None,
    seed: int | None = None,
    **options: Any,
) -> Results:
    """Train a student on the teacher's probabilities for `texts`, and on `data`. It takes `train`'s options.

    `device` and `precision` are the teacher's: by default a loaded model's own, or else cpu and float32.
    """
    given, pinned, sources = RunArguments(**options), pinned_section(teacher), data_locations(data)
    if student is None and given.init is None:
        extracts = read_manifest(find_bundle(pinned["model"])).config.task.extracts
        student = "extract-small" if extracts else "gdd-small"
    columns = as_flag(text_columns or (None if sources else given.columns))
    device, precision = placement(teacher, device, precision)
    section = pinned | {"texts": data_location(texts), "columns": columns, "device": device, "precision": precision}
    return _run(_one_run(student, [sources], given, {"teacher": section, "seed": seed}), given)
