"""`--dry-run`: what a command that trains would cost."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from absa_ray.api.arguments import DataArgument, Location, data_locations
from absa_ray.api.preparing import RunArguments
from absa_ray.api.training import planned_grid, planned_run, planned_search, teaches_topics
from absa_ray.data.problems import counted
from absa_ray.errors import UserError
from absa_ray.io.tables import Table, TabularResult

if TYPE_CHECKING:
    from absa_ray.experiments.dry_run import Estimate
    from absa_ray.experiments.grid import Grid

_GIB = 2**30


class Cost(TabularResult):
    """The result of `dry_run`. `memory` and `gpu_memory` are one worker's peaks in GiB, or None if nothing runs."""

    def __init__(self, estimate: "Estimate", before: Sequence[Table] = ()) -> None:
        self.runs, self.steps, self.hours = len(estimate.runs), estimate.steps, estimate.seconds / 3600
        self.memory = max((run.memory / _GIB for run in estimate.runs), default=None)
        self.gpu_memory = max((run.gpu_memory / _GIB for run in estimate.runs if run.gpu_memory), default=None)
        row = {
            "runs to do": f"{self.runs:,}",
            "steps": f"{self.steps:,}",
            "hours": f"{self.hours:,.2f}" + f" ({estimate.seconds / 60:.1f} min)" * (0 < self.hours < 1),
            "peak memory of a worker": self.memory and f"{self.memory:.1f} GiB",
            "peak GPU memory": self.gpu_memory and f"{self.gpu_memory:.1f} GiB",
        }
        self.summary = [*before, Table.of("Estimate", [row], _note(estimate))]


def _note(estimate: "Estimate") -> str:
    notes = [f"Resources: {estimate.allocation}."]
    if hardware := ", ".join(dict.fromkeys(run.hardware for run in estimate.runs)):
        notes.append(f"The estimate comes from timing a few steps on {hardware}. Nothing was saved.")
    if estimate.share < 1:
        notes.append(f"It expects ASHA to save {1 - estimate.share:.0%} of the steps, by stopping weak trials early.")
    if estimate.stops_on_dev:
        notes.append("It assumes that no run stops for want of a better dev score (train.patience), so it may be high.")
    if estimate.seconds == estimate.limit_seconds:
        notes.append("The time limit will end the search before all these runs and steps are done.")
    return " ".join(notes)


def _cells(grid: "Grid") -> Table:
    settled = grid.session.settled
    rows = [cell.model_dump() | {"status": "done" if settled(cell.run) else "to run"} for cell in grid.cells]
    note = (
        f"The grid has {counted(len(rows), 'cell')}, one for each data set, arm and seed. Cells with equal settings "
        f"share a run, which leaves {counted(len(grid.work), 'distinct run')}."
    )
    return Table.of(f"Cells for {grid.session.folder.out}", rows, note)


def dry_run(command: str, experiment: Location | None = None, data: DataArgument = None, **options: Any) -> Cost:
    """Estimate the runs, steps, hours and memory of `train`, `tune` or `ablate`. It takes that function's options."""
    own = {"train": ["seed"], "tune": ["trials", "minutes"], "ablate": ["seeds", "arms"]}
    if command not in own:
        raise UserError(f"{command!r} has no dry run. Choose {', '.join(own)}.")
    flags = {name: options.pop(name, None) for name in own[command]}
    given = RunArguments(**options)
    if command == "tune":
        loaded, dataset = planned_search(experiment, data, given=given, **flags)
        from absa_ray.experiments.dry_run import estimate_search

        return Cost(estimate_search(loaded, dataset, given.folder))
    if command == "train" and teaches_topics(data_locations(data), given):
        raise UserError("Learning from a sheet of topics takes no training steps, so it has no dry run.")
    grid = (planned_run if command == "train" else planned_grid)(experiment, data, given=given, **flags)
    from absa_ray.experiments.dry_run import estimate_grid

    return Cost(estimate_grid(grid), [_cells(grid)] * (command == "ablate"))
