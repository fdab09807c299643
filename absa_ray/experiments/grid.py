"""`ablate` runs arms × data sets × seeds with no pruning; `train` is its grid of one cell."""

import logging
from collections.abc import Sequence
from typing import Literal

from absa_ray.data.pool import Data
from absa_ray.data.problems import counted
from absa_ray.errors import UserError
from absa_ray.experiments.best import publish
from absa_ray.experiments.config.experiment import Experiment
from absa_ray.experiments.config.identity import run_id, same_settings
from absa_ray.experiments.session import Session
from absa_ray.experiments.status import Display, StatusBoard
from absa_ray.experiments.store.folder import FULL, Cell, ExperimentFolder
from absa_ray.experiments.trials.launch import PlannedRun, launch_in_order

log = logging.getLogger(__name__)


class Grid:
    """The runs of a `train` or an `ablate`. `cells` lists what this command asks for, and `work` their runs by id."""

    def __init__(
        self,
        command: Literal["train", "ablate"],
        experiment: Experiment,
        datasets: Sequence[Data],
        out: str | None,
        arms: Sequence[str] | None = None,
    ) -> None:
        known = experiment.arms if command == "ablate" else {FULL: {}}
        if unknown := [arm for arm in arms or () if arm not in known]:
            raise UserError(f"{experiment.name} has no arm {unknown[0]!r}. Its arms: {', '.join(known)}.")
        chosen = {arm: changes for arm, changes in known.items() if arm == FULL or arm in (arms or known)}
        first_seed = experiment.config().seed
        seeds = range(first_seed, first_seed + (experiment.sections.ablation.seeds if command == "ablate" else 1))

        self.session = session = Session(command, experiment, datasets, out)
        earlier = session.earlier or session.plan
        names = {fingerprint: name for name, fingerprint in earlier.data.items()}
        self.cells: list[Cell] = []
        self.work: dict[str, PlannedRun] = {}
        for seed in seeds:  # outermost, so that an unfinished grid covers every arm
            for dataset in datasets:
                for arm, changes in chosen.items():
                    config = experiment.config(changes | {"seed": seed}, where=f", arm {arm}")
                    id, name = run_id(config, dataset.fingerprint), names[dataset.fingerprint]
                    if id in session.records and not same_settings(session.records[id].spec.config, config):
                        raise UserError(f"{session.folder.out} ran {arm} under other defaults. Choose another --out.")
                    self.cells.append(Cell(data=name, arm=arm, seed=seed, run=id))
                    title = f"{name} {arm} seed {seed}" if command == "ablate" else f"seed {seed}"
                    self.work.setdefault(id, PlannedRun(title, config, dataset))

        # The report keeps earlier cells, but not those of an arm that has been redefined since.
        now = {(cell.data, cell.arm, cell.seed): cell for cell in self.cells}
        redefined = {arm for arm in chosen if earlier.arms.get(arm, chosen[arm]) != chosen[arm]}
        redefined |= {old.arm for old in earlier.cells if now.get((old.data, old.arm, old.seed), old) != old}
        remaining = [cell for cell in earlier.cells if cell.arm not in redefined and cell not in self.cells]
        definition = session.plan.definition
        # Arms are ranked on the first data set, so the data keeps the order that the folder has.
        if list(earlier.data.values()) != list(session.plan.data.values()):
            definition = definition | {"data": earlier.definition.get("data")}
        grid = {"data": earlier.data, "arms": earlier.arms | chosen, "cells": remaining + self.cells}
        session.plan = session.plan.model_copy(update={"definition": definition, **grid})

    def run(self, display: Display | None = None) -> ExperimentFolder:
        session = self.session
        with session.claim():
            pending = {id: work for id, work in self.work.items() if not session.settled(id)}
            log.info("%s to do, %d done already.", counted(len(pending), "run"), done := len(self.work) - len(pending))
            session.board = StatusBoard(len(self.work), done)
            with session.board.displaying(display):
                if pending:
                    launch_in_order(session, pending, out_of=list(self.work.values()))
                publish(session, len(self.work))
        return session.folder
