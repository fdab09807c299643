"""tune, train, ablate and report."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from absa_ray.cli.options import DATA_HELP, Columns, Labels, SkipInvalid
from absa_ray.cli.terminal import printable, show_tables
from absa_ray.errors import UserError

if TYPE_CHECKING:
    from absa_ray.data.dataset import Dataset
    from absa_ray.experiments.definition import Experiment
    from absa_ray.experiments.folder import ExperimentFolder

log = logging.getLogger(__name__)

Name = Annotated[str, Argument(metavar="[EXPERIMENT]", help="A shipped experiment's name, or a YAML file.")]
Data = Annotated[str | None, Option(help=DATA_HELP)]
Out = Annotated[str | None, Option(help="A folder or storage URI. The same command goes on where it stopped.")]
Workers = Annotated[int | None, Option(min=1, help="DDP workers in each run.")]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a setting; repeatable.")]


def _prepare(
    name: str,
    settings: list[str] | None,
    flags: dict[str, Any],
    sources: Sequence[str],
    reading: tuple[str | None, str | None, bool],
) -> tuple["Experiment", list["Dataset"]]:
    from absa_ray.data.dataset import ReadOptions, read_dataset
    from absa_ray.experiments.definition import load_experiment, parse_settings

    given = {key: value for key, value in flags.items() if value is not None}
    experiment = load_experiment(name, parse_settings(settings or []) | given)
    columns, labels, skip_invalid = reading
    datasets = [read_dataset(source, ReadOptions(columns, labels)) for source in sources or [experiment.sections.data]]
    for dataset in datasets:
        dataset.require_valid(skip_invalid=skip_invalid)
    return experiment, datasets


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        log.info("Interrupted. The same command goes on from here.")
        raise Exit(130) from None


def _conclude(folder: "ExperimentFolder", runs: Sequence[str] = ()) -> None:
    from absa_ray.experiments.best import bundle_of
    from absa_ray.experiments.folder import leader
    from absa_ray.reporting.content import Study
    from absa_ray.reporting.report import PAGE, write_report

    study = Study(folder)
    show_tables(table for section in write_report(study) for table in section.summary)
    print(f"\nReport: {folder.out / PAGE}")
    results = [study.records[id].result for id in runs or study.records]
    if not any(result and result.dev for result in results):
        cause = next((result.cause for result in results if result and result.cause), "none finished")
        raise SystemExit(f"Error: every run failed: {printable(cause)}")
    if best := leader(study.plan, study.records):
        try:
            bundle_of(best, folder.best)
        except UserError as error:
            raise SystemExit(
                printable(f"Error: the model of {best.spec.title}, the best run, is lost: {error}")
            ) from None
        print(f"Best model: {folder.best}")


def tune(
    experiment: Name = "quickstart",
    data: Data = None,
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
    flags = {"resources.workers": workers, "search.trials": trials, "search.minutes": minutes, "data": data}
    loaded, [dataset] = _prepare(experiment, settings, flags, [], (columns, labels, skip_invalid))
    from absa_ray.experiments.search import run_search

    with _resumable():
        _conclude(run_search(loaded, dataset, out))


def train(
    experiment: Name = "quickstart",
    data: Data = None,
    out: Out = None,
    workers: Workers = None,
    settings: Set = None,
    seed: Annotated[int | None, Option(min=0, help="The training seed. It does not change the split.")] = None,
    columns: Columns = None,
    labels: Labels = None,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Train the experiment's base config."""
    flags = {"resources.workers": workers, "seed": seed, "data": data}
    loaded, datasets = _prepare(experiment, settings, flags, [], (columns, labels, skip_invalid))
    from absa_ray.experiments.grid import Grid

    grid = Grid("train", loaded, datasets, out)
    with _resumable():
        _conclude(grid.run(), list(grid.work))


def ablate(
    experiment: Annotated[str, Argument(help="A shipped experiment's name, or a YAML file.")],
    data: Annotated[list[str] | None, Option(help=f"{DATA_HELP} Repeatable.")] = None,
    out: Out = None,
    workers: Workers = None,
    settings: Set = None,
    seeds: Annotated[int | None, Option(min=1, help="How many seeds each arm runs with.")] = None,
    arms: Annotated[str | None, Option(help="Only these, as A,B. The full model always runs.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the cells and resources; run nothing.")] = False,
    columns: Columns = None,
    labels: Labels = None,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Run arms × data sets × seeds, and say which differences are real."""
    flags = {"resources.workers": workers, "ablation.seeds": seeds}
    loaded, datasets = _prepare(experiment, settings, flags, data or [], (columns, labels, skip_invalid))
    from absa_ray.experiments.grid import Grid
    from absa_ray.reporting.tables import Table

    grid = Grid("ablate", loaded, datasets, out, [arm.strip() for arm in arms.split(",")] if arms else None)
    if dry_run:
        settled = grid.session.settled
        rows = [cell.model_dump() | {"status": "done" if settled(cell.run) else "to run"} for cell in grid.cells]
        to_do = sum(not settled(id) for id in grid.work)
        note = f"{len(rows)} cells, {len(grid.work)} distinct runs, {to_do} to run; {grid.resources()}."
        show_tables([Table.of(f"Cells for {grid.session.folder.out}", rows, note)])
        return
    with _resumable():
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
