"""A run's folder as an experiment: the one that made it, with its winner's settings as the base config."""

import logging
from typing import Any

import yaml

from absa_ray.config import override
from absa_ray.errors import UserError
from absa_ray.experiments.folder import FULL, ExperimentFolder, Plan, RunRecord, leader
from absa_ray.storage import Folder

log = logging.getLogger(__name__)

FILE = "best.yaml"
_HEADER = "# The settings of run"


def _experiment(plan: Plan, winner: RunRecord) -> dict[str, Any]:
    """Format 1 kept no definition. There the data is known by its name alone."""
    arms = [cell.arm for cell in plan.cells if cell.run == winner.run.id]
    if plan.definition and (FULL in arms or not arms):
        values = override(plan.definition, winner.spec.sample)
    else:  # another arm won, so the arms and the paper's figures, which are about the base config, no longer fit
        values = {"data": winner.spec.data["name"]} | ({"search": {"space": plan.space}} if plan.space else {})
        values |= {key: value for key, value in plan.definition.items() if key in ("data", "reading", "resources")}
        values |= winner.spec.config | {"seed": plan.config["seed"]}
    if winner.result and winner.result.dev and winner.result.temperature:
        values = override(values, {"train.temperature": round(winner.result.temperature, 3)})
    return values


def read_winner(out: Folder) -> dict[str, Any]:
    """From the records, so that an interrupted search gives its leader so far."""
    folder = ExperimentFolder(out)
    plan = folder.plan()
    if not (winner := leader(plan, folder.records())):
        raise UserError(f"{out} has no finished run to take settings from.")
    return _experiment(plan, winner)


def write_winner(out: Folder, plan: Plan, winner: RunRecord) -> None:
    if out.has(FILE) and not out.read(FILE).startswith(_HEADER.encode()):
        log.warning("%s is a file of your own, so the winner's settings are not written to it.", out / FILE)
        return
    body = yaml.safe_dump(_experiment(plan, winner), sort_keys=False, default_flow_style=None, allow_unicode=True)
    out.write(FILE, f"{_HEADER} {winner.run.id}. The next command in this folder rewrites them.\n{body}".encode())
