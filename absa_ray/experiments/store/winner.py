"""The experiment that made a folder, with the winner's settings as its base config. `best.yaml` holds a copy."""

import logging
from typing import Any

import yaml

from absa_ray.config import override
from absa_ray.errors import UserError
from absa_ray.experiments.store.folder import FULL, ExperimentFolder, Plan, RunRecord
from absa_ray.experiments.store.ranking import Winner, find_winner

log = logging.getLogger(__name__)

FILE = "best.yaml"
_HEADER = "# The settings of run"


def _as_experiment(plan: Plan, winner: Winner) -> dict[str, Any]:
    """Return the content of an experiment file whose base config is the winner's."""
    spec, result = winner.record.spec, winner.record.result
    settings = {key: value for key, value in spec.config.items() if key not in ("init", "teacher")}
    settings["seed"] = plan.config["seed"]
    if winner.arm.name != FULL:  # the arms and the paper's figures describe a base config that has lost
        values = override(plan.definition, {"ablation.arms": {}, "paper": {}}) | settings
    elif spec.config["model"]["name"] != plan.config["model"]["name"]:  # the base model's own settings do not apply
        values = plan.definition | settings
    else:
        values = override(plan.definition, spec.sample)
    # Pass the calibration on for a run without dev. Such a run keeps its last epoch, so only that epoch's suits it.
    if result and result.dev and result.temperature and result.best_epoch == spec.config["train"]["epochs"]:
        values = override(values, {"train.temperature": round(result.temperature, 3)})
        for name in ("confidence", "opinion_confidence"):
            if scale := getattr(result, name):
                values = override(values, {f"train.{name}": [round(value, 3) for value in scale]})
    return values


def read_winner(folder: ExperimentFolder) -> dict[str, Any]:
    """Read the run records instead of `best.yaml`, so that an interrupted search gives its best trial so far."""
    plan = folder.plan()
    if not (winner := find_winner(plan, folder.records())):
        raise UserError(f"{folder.out} has no finished run to take settings from.")
    spec = winner.record.spec
    log.info("The settings are those of %s in %s, on %s.", spec.title, folder.out, spec.data["name"])
    return _as_experiment(plan, winner)


def write_winner(folder: ExperimentFolder, plan: Plan, records: dict[str, RunRecord]) -> None:
    out = folder.out
    if out.has(FILE) and not out.read(FILE).startswith(_HEADER.encode()):
        log.warning("%s is a file of your own, so the winner's settings are not written to it.", out / FILE)
    elif winner := find_winner(plan, records):
        values = _as_experiment(plan, winner)
        body = yaml.safe_dump(values, sort_keys=False, default_flow_style=None, allow_unicode=True)
        header = f"{_HEADER} {winner.record.run.id}. The next command in this folder rewrites them."
        out.write(FILE, f"{header}\n{body}".encode())
