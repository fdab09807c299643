"""A run's folder as an experiment: the one that made it, with its winner's settings as the base config."""

import logging
from contextlib import suppress
from typing import Any

import yaml

from absa_ray.bundle.files import read_manifest
from absa_ray.config import override
from absa_ray.data.dataset import BUILT_IN
from absa_ray.errors import UserError
from absa_ray.experiments.store.folder import FULL, ExperimentFolder, Plan, RunRecord
from absa_ray.experiments.store.ranking import Winner, find_winner

log = logging.getLogger(__name__)

FILE = "best.yaml"
_HEADER = "# The settings of run"


def _temperature(folder: ExperimentFolder, winner: RunRecord) -> float | None:
    """For a run without dev, which keeps its last epoch. One fitted at an earlier epoch would not suit it."""
    result = winner.result
    if not (result and result.dev and result.best_epoch == winner.spec.config["train"]["epochs"]):
        return None
    if result.temperature is None:  # format 1 has it in the bundle alone
        with suppress(UserError):
            manifest = read_manifest(folder.best)
            return manifest.temperature if manifest.run == winner.run.id else None
    return result.temperature


def _experiment(folder: ExperimentFolder, plan: Plan, winner: Winner) -> dict[str, Any]:
    record = winner.record
    settings = {key: value for key, value in record.spec.config.items() if key not in ("init", "teacher")}
    settings["seed"] = plan.config["seed"]
    if not plan.definition:  # format 1, which knows the data by its name alone
        name = record.spec.data["name"]
        values = {"data": name if name in BUILT_IN else None, "search": {"space": plan.space}} | settings
    elif winner.arm.name == FULL:
        values = override(plan.definition, record.spec.sample)
    else:  # the arms and the paper's figures are about a base config that has lost
        values = override(plan.definition, {"ablation.arms": {}, "paper": {}}) | settings
    if temperature := _temperature(folder, record):
        values = override(values, {"train.temperature": round(temperature, 3)})
        if scale := record.result and record.result.confidence:
            values = override(values, {"train.confidence": [round(value, 3) for value in scale]})
    return values


def read_winner(folder: ExperimentFolder) -> dict[str, Any]:
    """From the records, so that an interrupted search gives its leader so far."""
    plan = folder.plan()
    if not (winner := find_winner(plan, folder.records())):
        raise UserError(f"{folder.out} has no finished run to take settings from.")
    spec = winner.record.spec
    log.info("The settings are those of %s in %s, on %s.", spec.title, folder.out, spec.data["name"])
    return _experiment(folder, plan, winner)


def write_winner(folder: ExperimentFolder, plan: Plan, records: dict[str, RunRecord]) -> None:
    out = folder.out
    if out.has(FILE) and not out.read(FILE).startswith(_HEADER.encode()):
        log.warning("%s is a file of your own, so the winner's settings are not written to it.", out / FILE)
    elif winner := find_winner(plan, records):
        values = _experiment(folder, plan, winner)
        body = yaml.safe_dump(values, sort_keys=False, default_flow_style=None, allow_unicode=True)
        header = f"{_HEADER} {winner.record.run.id}. The next command in this folder rewrites them."
        out.write(FILE, f"{header}\n{body}".encode())
