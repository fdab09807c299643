"""The list of experiments that `absa-ray runs` prints."""

from collections.abc import Sequence
from typing import TypedDict

from absa_ray.errors import UserError
from absa_ray.experiments.store.folder import PLAN, ExperimentFolder
from absa_ray.experiments.store.ranking import find_winner
from absa_ray.experiments.store.retained import best_mismatch
from absa_ray.io.storage import Folder
from absa_ray.io.tables import Table
from absa_ray.reports.scores import percent


class ExperimentRow(TypedDict, total=False):
    """An item of `runs --json`. A folder that cannot be read has only `folder` and `fault`."""

    folder: str
    fault: str
    command: str
    experiment: str
    data: str
    done: int
    runs: int
    winner: str | None
    score: str  # the title of the metric that the next three are in
    dev: float | None
    test: float | None
    majority_label: float | None
    note: str | None  # says so if best/ does not hold the winner


def _row(out: Folder) -> ExperimentRow:
    folder = ExperimentFolder(out)
    try:
        plan, records = folder.plan(), folder.records()
    except UserError as error:
        return {"folder": str(out), "fault": str(error)}
    winner, metric = find_winner(plan, records), plan.task.objective
    name = note = dev = test = None
    if winner:
        dev, test = winner.record.scores.get("dev"), winner.record.scores.get("test")
        name = winner.record.run.id if plan.command == "tune" else f"{winner.arm.name}, seed {winner.seed}"
        note = best_mismatch(folder, plan, winner) or None
    return {
        "folder": str(out),
        "command": plan.command,
        "experiment": plan.name,
        "data": ", ".join(plan.data),
        "done": sum(one.settled and not (one.result and one.result.status == "failed") for one in records.values()),
        "runs": len({cell.run for cell in plan.cells}) or len(records),
        "winner": name,
        "score": metric.title,
        "dev": metric.read(dev),
        "test": metric.read(test),
        "majority_label": metric.read(scores["majority"]) if (scores := test or dev) else None,
        "note": note,
    }


def experiments_in(folders: Sequence[Folder]) -> list[ExperimentRow]:
    """List the experiments that are among `folders`, or directly inside them."""
    experiments = {
        one.location: one
        for folder in folders
        for one in ([folder] if folder.has(PLAN) else [folder / name for name in folder.names()])
        if one.has(PLAN)
    }
    return list(map(_row, experiments.values()))


def experiments_table(rows: Sequence[ExperimentRow]) -> Table:
    cells = [{key: percent(cell) if isinstance(cell, float) else cell for key, cell in row.items()} for row in rows]
    return Table.of("Experiments", cells, "The scores are each winner's. For more, run `absa-ray report FOLDER`.")
