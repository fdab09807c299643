"""The table behind `absa-ray runs`."""

from collections.abc import Sequence
from typing import Any

from absa_ray.errors import UserError
from absa_ray.evaluation.metrics import majority_of
from absa_ray.experiments.store.folder import PLAN, ExperimentFolder
from absa_ray.experiments.store.ranking import find_winner
from absa_ray.experiments.store.retained import best_mismatch
from absa_ray.io.storage import Folder
from absa_ray.reports.scores import percent


def _row(out: Folder) -> dict[str, Any]:
    folder = ExperimentFolder(out)
    try:
        plan, records = folder.plan(), folder.records()
    except UserError as error:
        return {"folder": str(out), "fault": str(error)}
    planned = len({cell.run for cell in plan.cells}) or len(records)
    row = {"folder": str(out), "command": plan.command, "experiment": plan.name, "data": ", ".join(plan.data)}
    done = sum(one.settled and not (one.result and one.result.status == "failed") for one in records.values())
    winner, metric = find_winner(plan, records), plan.task.objective
    result = winner.record.result if winner else None
    dev, test = (result.dev, result.test) if result else (None, None)
    constant = majority_of(scored) if (scored := test or dev) else None
    scores = {"dev": metric.read(dev), "test": metric.read(test), "majority_label": metric.read(constant)}
    name = note = None
    if winner:
        name = winner.record.run.id if plan.command == "tune" else f"{winner.arm.name}, seed {winner.seed}"
        note = best_mismatch(folder, plan, winner) or None
    return row | {"done": done, "runs": planned, "winner": name, "score": metric.title} | scores | {"note": note}


def experiments_in(folders: Sequence[Folder]) -> list[dict[str, Any]]:
    """Each is an experiment's folder, or holds some. The scores are the winner's; a note says if `best/` lacks it."""
    found = {
        one.location: one
        for folder in folders
        for one in ([folder] if folder.has(PLAN) else [folder / name for name in folder.names()])
        if one.has(PLAN)
    }
    return list(map(_row, found.values()))


def shown(row: dict[str, Any]) -> dict[str, Any]:
    return {name: percent(value) if isinstance(value, float) else value for name, value in row.items()}
