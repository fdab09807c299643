"""The models that a run's folder holds."""

import logging
from typing import NamedTuple

from absa_ray.errors import UserError
from absa_ray.experiments.folder import FULL, PLAN, Cell, ExperimentFolder
from absa_ray.inference.bundle import MANIFEST, find_bundle, read_manifest
from absa_ray.storage import Folder, open_folder

log = logging.getLogger(__name__)


class KeptModel(NamedTuple):
    data: str
    arm: str  # a search's trials count as `full`
    bundle: Folder


def kept_models(location: str) -> list[KeptModel]:
    """A bundle stands for itself."""
    folder = ExperimentFolder(open_folder(location))
    if not folder.out.has(PLAN):
        return [KeptModel(read_manifest(bundle := find_bundle(location)).data.name, FULL, bundle)]
    plan, records = folder.plan(), folder.records()
    bundles = {id: one.run.bundle for id, one in records.items() if one.finished and one.run.bundle.has(MANIFEST)}
    if folder.best.has(MANIFEST):
        bundles[read_manifest(folder.best).run] = folder.best
    cells = plan.cells or [Cell(data=next(iter(plan.data)), arm=FULL, seed=0, run=id) for id in records]
    if not (models := [KeptModel(cell.data, cell.arm, bundles[cell.run]) for cell in cells if cell.run in bundles]):
        raise UserError(f"{folder.out} holds no model yet.")
    if len(bundles) == 1 < len(cells):
        log.warning("%s has kept one model of its %d runs; --set keep_models=all keeps each.", folder.out, len(cells))
    return models
