"""What a report says about an experiment's folder, finished or not."""

import logging
import warnings
from dataclasses import replace

import pandas as pd

from absa_ray.errors import UserError
from absa_ray.evaluation.metrics import majority_of
from absa_ray.experiments.store.folder import FULL, ExperimentFolder, RunRecord
from absa_ray.experiments.store.ranking import find_winner
from absa_ray.experiments.store.retained import best_mismatch
from absa_ray.io.tables import Table
from absa_ray.reports import plots
from absa_ray.reports.reference_models import add_sources
from absa_ray.reports.run_rows import provenance, run_row
from absa_ray.reports.scores import pair, percent, score_tables, worst_errors
from absa_ray.reports.sections import Groups, Plot, Section, about_the_paper, compared, doubts, published_pair
from absa_ray.reports.span_errors import span_errors
from absa_ray.reports.winner_table import winner_table

log = logging.getLogger(__name__)


class ExperimentReport:
    """An experiment's folder, read once."""

    def __init__(self, folder: ExperimentFolder) -> None:
        self.folder, self.plan, self.records = folder, folder.plan(), folder.records()
        self.winner = find_winner(self.plan, self.records)
        self.mismatch = best_mismatch(folder, self.plan, self.winner) if self.winner else ""

    @property
    def winning_arm(self) -> str:
        return self.winner.arm.name if self.winner else FULL

    def groups(self, data: str) -> Groups:
        """Each arm's runs in the order of their seeds; of a search, its winner."""
        if self.plan.command == "tune":
            return {FULL: [self.winner.record if self.winner else None]}
        groups: Groups = {arm: [] for arm in self.plan.arms}
        for cell in sorted(self.plan.cells, key=lambda cell: cell.seed):
            if cell.data == data:
                groups[cell.arm].append(self.records.get(cell.run))
        return {arm: runs for arm, runs in groups.items() if runs}

    def results(self) -> pd.DataFrame:
        """results.csv: a row a trial or cell, with scores from 0 to 1."""
        if self.plan.command == "tune":
            rows = [{"run": id} | run_row(record) for id, record in self.records.items()]
        else:
            rows = [cell.model_dump() | run_row(self.records.get(cell.run)) for cell in self.plan.cells]
        return pd.DataFrame(rows, dtype=object)  # or whole numbers beside a gap would turn into floats

    def sections(self) -> list[Section]:
        sections = [self._search()] if self.plan.command == "tune" else list(map(self._grid, self.plan.data))
        for section, data in zip(sections, self.plan.data):
            add_sources(section, self.folder, self.plan, data, self.groups(data))
        if missing := self._missing():
            sections[0].summary.append(missing)
        if self.winner and (len(self.plan.cells) > 1 or (self.plan.cells and self.mismatch)):
            sections[-1].summary.append(winner_table(self.winner, self._mismatch_warning()))
        return sections

    def _mismatch_warning(self) -> str:
        remedy = "Repeat the command that made this folder: it puts the winner there, training it again if need be."
        return f"Warning: {self.mismatch} {remedy}" if self.mismatch else ""

    def _missing(self) -> Table | None:
        names = [(f"{c.data} {c.arm} seed {c.seed}", self.records.get(c.run)) for c in self.plan.cells]
        facts = [{"run": name} | run_row(record) for name, record in names or self.records.items()]
        rows = [[row["run"], row["status"], row.get("cause")] for row in facts]
        rows = [row for row in rows if row[1] not in ("finished", "pruned")]
        return Table("Missing runs", ["run", "status", "cause"], rows) if rows else None

    def _grid(self, data: str) -> Section:
        groups = self.groups(data)
        section = compared(data, groups, self.plan.paper, self.plan)
        if started := {arm: [record for record in runs if record] for arm, runs in groups.items()}:
            section.details.append(
                Plot(f"{data}: learning curves", plots.arm_curves(started, self.plan.task.objective))
            )
        if record := self._detailed_run(data):
            section.details += self._closer_look(data, self.winning_arm, record)
        return section

    def _detailed_run(self, data: str) -> RunRecord | None:
        """The winner. On a further data set, the run with its arm and seed, or else that arm's first."""
        if self.winner and data == next(iter(self.plan.data)):
            return self.winner.record
        finished = [record for record in self.groups(data).get(self.winning_arm, []) if record and record.finished]
        seed = self.winner.seed if self.winner else None
        return min(finished, key=lambda record: record.spec.config["seed"] != seed, default=None)

    def _search(self) -> Section:
        [data], records = self.plan.data, list(self.records.values())
        metric = self.plan.task.objective
        rows = [
            {"trial": record.run.id, "status": run_row(record)["status"], "epochs": len(record.progress.history)}
            | {f"dev {metric.title}": percent(record.dev_score)}
            | {key.split(".", 1)[-1]: value for key, value in record.spec.sample.items()}
            | {"note": record.result.cause if record.result and record.result.dev else None}
            for record in sorted(records, key=lambda record: -(record.dev_score or 0))
        ]
        winner = self.winner.record if self.winner else None
        dev = winner and winner.result and winner.result.dev
        constant = metric.read(majority_of(dev)) if dev else None
        note = "" if constant is None else f"The majority label's dev {metric.title} is {percent(constant)}."
        section = Section(f"Search on {data}", [Table.of("Trials, best on dev first", rows, note)])
        if winner:
            section.summary.append(self._tested(data, winner))
        if any(record.progress.history for record in records):
            section.details.append(Plot("Search history", plots.search_history(records, metric)))
            if shares := self._importance():
                title = f"Parameter importance (PED-ANOVA; from {len(records)} trials, so only a hint)"
                section.details.append(Plot(title, plots.importance(shares)))
            curves = plots.trial_curves({record.run.id: [record] for record in records}, metric)
            section.details.append(Plot("Learning curves", curves))
        if winner:
            section.details += self._closer_look(data, "winner", winner)
        return section

    def _tested(self, data: str, winner: RunRecord) -> Table:
        tested = [
            record for record in self.records.values() if record is winner or (record.result and record.result.test)
        ]
        notes = [*doubts("dev", [winner]), *doubts("test", [winner]), provenance([winner])]
        if any(name in self.plan.paper for name in data.split("+")):
            notes.append(about_the_paper([winner]))
        if len(tested) > 1:
            notes.append("Each trial that led when a command ended was scored on test; all are listed.")
        if self.mismatch:
            notes.append(self._mismatch_warning())
        result = winner.result.dev if winner.result else None
        shown, rows = [metric for metric in self.plan.task.metrics if metric.read(result) is not None], []
        for record in tested:
            whole = {split: found for split in ("dev", "test") if (found := getattr(record.result, split))}
            parts = {data: whole}
            for split, found in whole.items():
                for source, part in found.get("by_data", {}).items():
                    parts.setdefault(source, {})[split] = part
            rows += [
                {"trial": record.run.id + (" (winner)" if record is winner else ""), "data": name * (len(parts) > 1)}
                | {split: pair(scores.get(split), shown) for split in ("dev", "test")}
                | {"paper, test": published_pair(self.plan.paper.get(name, {}), FULL)}
                | {f"majority label, {split}": pair(majority_of(found)) for split, found in scores.items()}
                for name, scores in parts.items()
            ]
        return Table.of(f"Winner on {data}: {' / '.join(metric.title for metric in shown)}", rows, " ".join(notes))

    def _importance(self) -> dict[str, float]:
        from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances

        from absa_ray.experiments.store.study import rebuild_study

        study = rebuild_study(self.plan, self.records.values())
        values = [trial.value for trial in study.trials if trial.value is not None]
        if len(set(values)) < 2:
            return {}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            evaluator = PedAnovaImportanceEvaluator(target_quantile=0.5 if len(values) < 20 else 0.1)
            return get_param_importances(study, evaluator=evaluator)

    def _closer_look(self, data: str, name: str, record: RunRecord) -> list[Table]:
        """Errors are shown on dev: what people study there, they go on to fit."""
        if not (record.result and (record.result.dev or record.result.test)):
            return []
        split, seed = "test" if record.result.test else "dev", record.spec.config["seed"]
        tables = score_tables(getattr(record.result, split), f"{data}, {name}, seed {seed}, {split}")
        if not (dev := record.run.predictions("dev")):
            return tables
        try:
            cases = self.folder.cases(self.plan.data[data], "dev")
            if dev.span_matches:
                tables += span_errors(f"{data}, {name}, seed {seed}, dev", cases, dev.span_matches.found)
            errors = worst_errors(f"{data}, {name}, dev", [sentence.for_classification() for sentence in cases], dev)
            tables.append(replace(errors, note=f"The most confident mistakes of seed {seed}."))
        except UserError as error:
            log.warning("%s. The report leaves out the worst errors.", error)
        return tables
