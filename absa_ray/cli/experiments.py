"""The commands that train: tune, train, ablate and distill."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from absa_ray.cli.options import DATA_HELP, Columns, Device, LabelNames, Labels, Ordered, Precision, SkipInvalid
from absa_ray.cli.terminal import printable, resumable, show_tables

if TYPE_CHECKING:
    from absa_ray.api import Results

_EXPERIMENT = "The settings: a shipped experiment's name, a YAML file, or an output folder for its best model's."

Name = Annotated[
    str | None,
    Argument(metavar="[EXPERIMENT]", help=f"{_EXPERIMENT} The default is quickstart, or finetune with --init."),
]
Pooled = Annotated[list[str] | None, Option(help=f"{DATA_HELP} Repeating --data pools too.")]
Out = Annotated[str | None, Option(help="The output folder or storage URI. Repeat the command to resume it.")]
Init = Annotated[
    str | None, Option(metavar="MODEL", help="Fine-tune this model: a saved model (a bundle), or an output folder.")
]
Workers = Annotated[int | None, Option(min=1, help="The number of data-parallel (DDP) workers in each run.")]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a setting. May be repeated.")]
Seed = Annotated[int | None, Option(min=0, help="The training seed. It does not change the split.")]


def _arguments(context: Context) -> dict[str, Any]:
    """Return the keyword arguments for the API function, whose parameters have the same names as the command's."""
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
    trials: Annotated[int | None, Option(min=1, help="The total number of trials, including any already done.")] = None,
    minutes: Annotated[float | None, Option(help="A time limit, after which no trial or epoch starts.")] = None,
    columns: Columns = None,
    labels: Labels = None,
    label_set: LabelNames = None,
    ordered: Ordered = False,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Search for the best hyper-parameters on the dev split, then score that trial once on test."""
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
    """Train one model with the experiment's settings, and score it on dev and test."""
    from absa_ray import api

    _call(api.train, _arguments(context))


def ablate(
    context: Context,
    experiment: Annotated[str, Argument(help=_EXPERIMENT)],
    data: Annotated[list[str] | None, Option(help=f"{DATA_HELP} Repeat --data to ablate on each separately.")] = None,
    out: Out = None,
    init: Init = None,
    workers: Workers = None,
    settings: Set = None,
    seeds: Annotated[int | None, Option(min=1, help="How many seeds each arm runs with.")] = None,
    arms: Annotated[
        list[str] | None, Option(help="Run only these arms, as in A,B. The full model always runs.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the runs and their resources, and train nothing.")] = False,
    columns: Columns = None,
    labels: Labels = None,
    label_set: LabelNames = None,
    ordered: Ordered = False,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Train each arm (a variant of the model) with several seeds, and test which differ from the full model."""
    from absa_ray import api
    from absa_ray.api.preparing import RunArguments
    from absa_ray.api.training import planned_grid
    from absa_ray.data.problems import counted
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
    note = (
        f"The grid has {counted(len(rows), 'cell')}, one for each data set, arm and seed. Cells with equal settings "
        f"share a run, which leaves {counted(len(grid.work), 'distinct run')}, with {to_do:,} still to run. "
        f"Resources: {grid.resources()}."
    )
    show_tables([Table.of(f"Cells for {grid.session.folder.out}", rows, note)])


def distill(
    context: Context,
    teacher: Annotated[str, Argument(help="The model that labels the texts: a saved model, or an output folder.")],
    texts: Annotated[Path, Option(help="A file of unlabelled reviews, in any supported format.")],
    data: Annotated[
        list[str] | None, Option(help=f"{DATA_HELP} The student learns from it too, and is scored on it.")
    ] = None,
    student: Annotated[
        str | None,
        Option(
            metavar="EXPERIMENT",
            help="The student's settings. The default is extract-small, or gdd-small if the teacher is a classifier.",
        ),
    ] = None,
    out: Out = None,
    init: Init = None,
    workers: Workers = None,
    settings: Set = None,
    seed: Seed = None,
    text_columns: Annotated[str | None, Option(help="Like --columns, but for the file of --texts.")] = None,
    device: Device = "cpu",
    precision: Precision = "float32",
    columns: Columns = None,
    labels: Labels = None,
    label_set: LabelNames = None,
    ordered: Ordered = False,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Label raw reviews with a teacher model, and train a small student on those pseudo-labels.

    --device and --precision are the teacher's.
    """
    from absa_ray import api

    _call(api.distill, _arguments(context))
