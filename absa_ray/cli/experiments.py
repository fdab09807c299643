"""tune, train, ablate and distill."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from absa_ray.cli.options import DATA_HELP, Columns, Device, LabelNames, Labels, Ordered, Precision, SkipInvalid
from absa_ray.cli.terminal import printable, resumable, show_tables

if TYPE_CHECKING:
    from absa_ray.api import Results

_EXPERIMENT = "A shipped experiment's name, a YAML file, or a run's folder for its winner's settings."

Name = Annotated[
    str | None, Argument(metavar="[EXPERIMENT]", help=f"{_EXPERIMENT} By default quickstart; with --init, finetune.")
]
Pooled = Annotated[list[str] | None, Option(help=f"{DATA_HELP} Several are pooled.")]
Out = Annotated[str | None, Option(help="A folder or storage URI. The same command goes on where it stopped.")]
Init = Annotated[str | None, Option(metavar="MODEL", help="Start from this model: a bundle, or a run's folder.")]
Workers = Annotated[int | None, Option(min=1, help="DDP workers in each run.")]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a setting; repeatable.")]
Seed = Annotated[int | None, Option(min=0, help="The training seed. It does not change the split.")]


def _arguments(context: Context) -> dict[str, Any]:
    """A command's parameters have the names of its function's."""
    from absa_ray.experiments.config.definition import parse_settings

    return context.params | {"settings": parse_settings(context.params["settings"] or [])}


def _call(function: Callable[..., "Results"], arguments: Mapping[str, Any]) -> None:
    from absa_ray.api import RunsFailed

    failure = None
    try:
        with resumable():
            results = function(**arguments)
    except RunsFailed as error:
        results, failure = error.results, error
    show_tables(results.summary)
    print(f"\nReport: {results.report}")
    if failure:
        raise SystemExit(printable(f"Error: {failure}"))
    print(results.outcome)


def tune(
    context: Context,
    experiment: Name = None,
    data: Pooled = None,
    out: Out = None,
    init: Init = None,
    workers: Workers = None,
    settings: Set = None,
    trials: Annotated[int | None, Option(min=1, help="Trials in all, those done before included.")] = None,
    minutes: Annotated[float | None, Option(help="After this, no trial and no epoch starts.")] = None,
    columns: Columns = None,
    labels: Labels = None,
    label_set: LabelNames = None,
    ordered: Ordered = False,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Search hyper-parameters on dev, then score the winner once on test."""
    from absa_ray import api

    _call(api.tune, _arguments(context))


def train(
    context: Context,
    experiment: Name = None,
    data: Pooled = None,
    out: Out = None,
    init: Init = None,
    workers: Workers = None,
    settings: Set = None,
    seed: Seed = None,
    columns: Columns = None,
    labels: Labels = None,
    label_set: LabelNames = None,
    ordered: Ordered = False,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Train the experiment's base config."""
    from absa_ray import api

    _call(api.train, _arguments(context))


def ablate(
    context: Context,
    experiment: Annotated[str, Argument(help=_EXPERIMENT)],
    data: Annotated[list[str] | None, Option(help=f"{DATA_HELP} Several are a grid each.")] = None,
    out: Out = None,
    init: Init = None,
    workers: Workers = None,
    settings: Set = None,
    seeds: Annotated[int | None, Option(min=1, help="How many seeds each arm runs with.")] = None,
    arms: Annotated[list[str] | None, Option(help="Only these, as A,B. The full model always runs.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the cells and resources; run nothing.")] = False,
    columns: Columns = None,
    labels: Labels = None,
    label_set: LabelNames = None,
    ordered: Ordered = False,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Run arms × data sets × seeds, and say which differences are real."""
    from absa_ray import api
    from absa_ray.api.preparing import RunArguments
    from absa_ray.api.training import planned_grid
    from absa_ray.io.tables import Table

    arguments = _arguments(context)
    if not arguments.pop("dry_run"):
        _call(api.ablate, arguments)
        return
    own = [arguments.pop(name) for name in ("experiment", "data", "seeds", "arms")]
    grid = planned_grid(*own, RunArguments(**arguments))  # type: ignore[call-arg]
    settled = grid.session.settled
    for id, run in grid.work.items():
        if not settled(id) and not run.config.init:
            run.config.model.check_sources()
    rows = [cell.model_dump() | {"status": "done" if settled(cell.run) else "to run"} for cell in grid.cells]
    to_do = sum(not settled(id) for id in grid.work)
    note = f"{len(rows)} cells, {len(grid.work)} distinct runs, {to_do} to run; {grid.resources()}."
    show_tables([Table.of(f"Cells for {grid.session.folder.out}", rows, note)])


def distill(
    context: Context,
    teacher: Annotated[str, Argument(help="The model that labels the texts: a bundle, or a run's folder.")],
    texts: Annotated[Path, Option(help="Raw reviews, in any format that is read.")],
    data: Annotated[list[str] | None, Option(help=f"Gold rows, which also give dev and test. {DATA_HELP}")] = None,
    student: Annotated[
        str | None,
        Option(metavar="EXPERIMENT", help="By default extract-small, or gdd-small if the teacher only judges."),
    ] = None,
    out: Out = None,
    init: Init = None,
    workers: Workers = None,
    settings: Set = None,
    seed: Seed = None,
    text_columns: Annotated[str | None, Option(help="As --columns, for the file of texts.")] = None,
    device: Device = "cpu",
    precision: Precision = "float32",
    columns: Columns = None,
    labels: Labels = None,
    label_set: LabelNames = None,
    ordered: Ordered = False,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Have a teacher label raw reviews, on its --device and --precision, and train a small student on those."""
    from absa_ray import api

    _call(api.distill, _arguments(context))
