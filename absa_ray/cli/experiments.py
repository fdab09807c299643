"""tune, train, ablate and report."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from absa_ray.cli.options import DATA_HELP, Columns, Labels, SkipInvalid
from absa_ray.cli.terminal import printable, resumable, show_tables
from absa_ray.errors import UserError

if TYPE_CHECKING:
    from absa_ray.data.pool import Data
    from absa_ray.experiments.definition import Experiment
    from absa_ray.experiments.folder import ExperimentFolder

_EXPERIMENT = "A shipped experiment's name, a YAML file, or a run's folder for its winner's settings."

Name = Annotated[
    str,
    Argument(
        metavar="[EXPERIMENT]",
        help=_EXPERIMENT,
    ),
]
Pooled = Annotated[list[str] | None, Option(help=f"{DATA_HELP} Several are pooled.")]
Out = Annotated[str | None, Option(help="A folder or storage URI. The same command goes on where it stopped.")]
Workers = Annotated[int | None, Option(min=1, help="DDP workers in each run.")]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a setting; repeatable.")]


def _prepare(
    name: str,
    settings: list[str] | None,
    flags: dict[str, Any],
    sources: Sequence[Sequence[str]],
    reading: tuple[str | None, str | None, bool],
) -> tuple["Experiment", list["Data"]]:
    """Each item of `sources` is pooled. They replace the experiment's data, and its way of reading that."""
    from absa_ray.data.dataset import ReadOptions
    from absa_ray.data.pool import read_data
    from absa_ray.experiments.definition import load_experiment, parse_settings

    changes: dict[str, Any] = {"data": list(sources[0])} if sources else {}
    changes |= {key: value for key, value in flags.items() if value is not None}
    changes |= {f"reading.{key}": value for key, value in zip(("columns", "labels", "skip_invalid"), reading) if value}
    experiment = load_experiment(name, parse_settings(settings or [], changes))
    how = experiment.sections.reading
    read = (read_data(pool, ReadOptions(how.columns, how.labels)) for pool in sources or [experiment.sections.data])
    datasets = list(map(experiment.task.select, read))
    for dataset in datasets:
        dataset.require_valid(skip_invalid=how.skip_invalid)
    return experiment, datasets


def _conclude(folder: "ExperimentFolder", runs: Sequence[str] = ()) -> None:
    from absa_ray.experiments.best import bundle_of
    from absa_ray.experiments.folder import leader
    from absa_ray.reporting.content import Study
    from absa_ray.reporting.report import PAGE, write_report

    study = Study(folder)
    show_tables(table for section in write_report(study) for table in section.summary)
    print(f"\nReport: {folder.out / PAGE}")
    results = [study.records[id].result for id in runs or study.records]
    if not any(result and result.status == "finished" for result in results):
        cause = next((result.cause for result in results if result and result.cause), "none finished")
        raise SystemExit(f"Error: every run failed: {printable(cause)}")
    if best := leader(study.plan, study.records):
        try:
            bundle_of(best, folder.best)
        except UserError as error:
            raise SystemExit(
                printable(f"Error: the model of {best.spec.title}, the best run, is lost: {error}")
            ) from None
        chosen = "Best model" if best.dev_score is not None or len(results) == 1 else "First model"
        print(f"{chosen}: {folder.best}")


def tune(
    experiment: Name = "quickstart",
    data: Pooled = None,
    out: Out = None,
    workers: Workers = None,
    settings: Set = None,
    trials: Annotated[int | None, Option(min=1, help="Trials in all, those done before included.")] = None,
    minutes: Annotated[float | None, Option(help="After this, no trial and no epoch starts.")] = None,
    columns: Columns = None,
    labels: Labels = None,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Search hyper-parameters on dev, then score the winner once on test."""
    flags = {"resources.workers": workers, "search.trials": trials, "search.minutes": minutes}
    loaded, [dataset] = _prepare(experiment, settings, flags, [data] if data else [], (columns, labels, skip_invalid))
    from absa_ray.experiments.search import run_search

    with resumable():
        _conclude(run_search(loaded, dataset, out))


def train(
    experiment: Name = "quickstart",
    data: Pooled = None,
    out: Out = None,
    workers: Workers = None,
    settings: Set = None,
    seed: Annotated[int | None, Option(min=0, help="The training seed. It does not change the split.")] = None,
    columns: Columns = None,
    labels: Labels = None,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Train the experiment's base config."""
    flags = {"resources.workers": workers, "seed": seed}
    loaded, datasets = _prepare(experiment, settings, flags, [data] if data else [], (columns, labels, skip_invalid))
    from absa_ray.experiments.grid import Grid

    grid = Grid("train", loaded, datasets, out)
    with resumable():
        _conclude(grid.run(), list(grid.work))


def ablate(
    experiment: Annotated[str, Argument(help=_EXPERIMENT)],
    data: Annotated[list[str] | None, Option(help=f"{DATA_HELP} Several are a grid each.")] = None,
    out: Out = None,
    workers: Workers = None,
    settings: Set = None,
    seeds: Annotated[int | None, Option(min=1, help="How many seeds each arm runs with.")] = None,
    arms: Annotated[list[str] | None, Option(help="Only these, as A,B. The full model always runs.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the cells and resources; run nothing.")] = False,
    columns: Columns = None,
    labels: Labels = None,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Run arms × data sets × seeds, and say which differences are real."""
    flags = {"resources.workers": workers, "ablation.seeds": seeds}
    loaded, datasets = _prepare(
        experiment, settings, flags, [[one] for one in data or []], (columns, labels, skip_invalid)
    )
    from absa_ray.experiments.grid import Grid
    from absa_ray.reporting.tables import Table

    grid = Grid(
        "ablate",
        loaded,
        datasets,
        out,
        [arm.strip() for given in arms or () for arm in given.split(",") if arm.strip()],
    )
    if dry_run:
        for id, run in grid.work.items():
            if not grid.session.settled(id):
                run.config.model.check_sources()
        settled = grid.session.settled
        rows = [cell.model_dump() | {"status": "done" if settled(cell.run) else "to run"} for cell in grid.cells]
        to_do = sum(not settled(id) for id in grid.work)
        note = f"{len(rows)} cells, {len(grid.work)} distinct runs, {to_do} to run; {grid.resources()}."
        show_tables([Table.of(f"Cells for {grid.session.folder.out}", rows, note)])
        return
    with resumable():
        _conclude(grid.run(), list(grid.work))


def report(
    folders: Annotated[list[str], Argument(metavar="DIR...", help="Folders of runs, finished or not.")],
    out: Annotated[str, Option(help="Where a comparison of several goes.")] = "comparison",
) -> None:
    """Rebuild each run's report and, given several, compare them with the first."""
    from absa_ray.experiments.folder import PLAN, ExperimentFolder
    from absa_ray.reporting.content import Study
    from absa_ray.reporting.report import PAGE, write_comparison, write_report
    from absa_ray.storage import open_folder

    studies, target = [Study(ExperimentFolder(open_folder(folder))) for folder in folders], open_folder(out)
    if len(studies) > 1 and target.has(PLAN):
        raise UserError(f"{target} holds a run and its own report. Choose another --out for the comparison.")
    for study in studies:
        show_tables(table for section in write_report(study) for table in section.summary)
        print(f"\nReport: {study.folder.out / PAGE}")
    if len(studies) > 1:
        show_tables(table for section in write_comparison(studies, target) for table in section.summary)
        print(f"\nComparison: {target / PAGE}")
