"""The models that an output folder holds."""

import logging
from typing import NamedTuple

from absa_ray.bundle.files import find_bundle
from absa_ray.bundle.manifest import MANIFEST, read_manifest
from absa_ray.errors import UserError
from absa_ray.experiments.store.folder import FULL, PLAN, Cell, ExperimentFolder, Plan
from absa_ray.experiments.store.ranking import Winner, contenders, find_winner, retained_runs
from absa_ray.io.storage import Folder, open_folder

log = logging.getLogger(__name__)


class RetainedModel(NamedTuple):
    data: str
    arm: str  # a search's trials count as `full`
    bundle: Folder


def retained_models(location: str) -> list[RetainedModel]:
    """List the models in an output folder. Given a bundle, list that one."""
    folder = ExperimentFolder(open_folder(location))
    if not folder.out.has(PLAN):
        return [RetainedModel(read_manifest(bundle := find_bundle(location)).data.name, FULL, bundle)]
    plan, records = folder.plan(), folder.records()
    bundles = {id: one.run.bundle for id, one in records.items() if one.finished and one.run.bundle.has(MANIFEST)}
    # An unfinished grid also holds runs that may yet win. Nobody asked to keep those, or to average them.
    undecided = contenders(plan, records) - retained_runs(plan, records)
    if winner := find_winner(plan, records):
        undecided.discard(winner.record.run.id)
    best = {read_manifest(folder.best).run: folder.best} if folder.best.has(MANIFEST) else {}
    if decided := {id: bundle for id, bundle in bundles.items() if id not in undecided} | best:
        bundles = decided
    cells = plan.cells or [Cell(data=next(iter(plan.data)), arm=FULL, seed=0, run=id) for id in records]
    if not (models := [RetainedModel(cell.data, cell.arm, bundles[cell.run]) for cell in cells if cell.run in bundles]):
        raise UserError(f"{folder.out} holds no model yet.")
    if len(bundles) == 1 < len(cells):
        log.warning(
            "%s holds only one model of its %d runs. --set keep_models=all retains them all.", folder.out, len(cells)
        )
    return models


def best_mismatch(folder: ExperimentFolder, plan: Plan, winner: Winner) -> str:
    """Say what `best/` holds instead of the winner, as it may after an interruption. Return "" if it holds that."""
    try:
        held = read_manifest(folder.best).run
    except UserError:
        return "best/ holds no readable model." if folder.best.has(MANIFEST) else "best/ holds no model."
    if held == winner.record.run.id:
        return ""
    cells = (f"arm {cell.arm}, seed {cell.seed}" for cell in plan.cells if cell.run == held)
    return f"best/ holds {next(cells, f'run {held}' if held else 'another model')}, which is not the winner."
