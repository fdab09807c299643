"""Build the sections of the report on an experiment's folder, finished or not."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress

import pandas as pd

from absa_ray.data.records import Sentence
from absa_ray.errors import UserError
from absa_ray.evaluation.slices import by_column, by_length, gold_aspects
from absa_ray.experiments.store.folder import FULL, ExperimentFolder, RunRecord
from absa_ray.experiments.store.ranking import Winner, find_winner
from absa_ray.experiments.store.retained import best_mismatch
from absa_ray.io.tables import Table
from absa_ray.reports import plots
from absa_ray.reports.aspect_tables import LABEL_ERRORS, classified, extracted, label_error_sheet, slice_table
from absa_ray.reports.comparison import Arm, RunsByArm, arm_of
from absa_ray.reports.figures import Plot
from absa_ray.reports.overview import models_by_data
from absa_ray.reports.reference_models import add_reference_models
from absa_ray.reports.run_rows import provenance, run_row, run_status
from absa_ray.reports.scores import legend, note_of, percent, pool_table, score_tables, slashed, worst_errors
from absa_ray.reports.search import runner_up_note, settings_against_scores
from absa_ray.reports.sections import (
    Section,
    about_the_paper,
    arms_section,
    finished_runs,
    published_scores,
    section_titles,
    summary_warnings,
)
from absa_ray.reports.span_errors import complaint_errors, span_errors

log = logging.getLogger(__name__)


class ExperimentReport:
    """The report on one experiment. The folder's plan and runs are read once, when it is made.

    `columns` are those of the user's data by which to slice the scores.
    """

    def __init__(self, folder: ExperimentFolder, columns: Sequence[str] = ()) -> None:
        self.columns, self._cases = columns, dict[tuple[str, str], list[Sentence]]()
        self.folder, self.plan, self.records = folder, folder.plan(), folder.records()
        self.winner = find_winner(self.plan, self.records)
        self.mismatch = best_mismatch(folder, self.plan, self.winner) if self.winner else ""

    @property
    def winning_arm(self) -> str:
        return self.winner.arm.name if self.winner else FULL

    def groups(self, data: str) -> RunsByArm:
        """Return each arm's runs on `data`, in the order of their seeds. A search gives its winner alone."""
        if self.plan.command == "tune":
            return {FULL: [self.winner.record if self.winner else None]}
        arms: dict[str, list[RunRecord | None]] = {arm: [] for arm in self.plan.arms}
        for cell in sorted(self.plan.cells, key=lambda cell: cell.seed):
            if cell.data == data:
                arms[cell.arm].append(self.records.get(cell.run))
        return {arm: runs for arm, runs in arms.items() if runs}

    def cases(self, data: str, split: str) -> list[Sentence]:
        if (data, split) not in self._cases:
            self._cases[data, split] = self.folder.cases(self.plan.data[data], split)
        return self._cases[data, split]

    def prediction_tables(self) -> Iterator[tuple[str, Table]]:
        """Yield each finished run's predictions on each split, with a name for the file."""
        names = {fingerprint: name for name, fingerprint in self.plan.data.items()}
        for id, record in self.records.items():
            for split in record.scores if record.spec.data["fingerprint"] in names else ():
                with suppress(UserError):  # the sections warn of a damaged file
                    sentences, found = (
                        self.cases(names[record.spec.data["fingerprint"]], split),
                        record.run.predictions(split),
                    )
                    if found and len(found.gold):
                        yield f"{id}-{split}", classified(sentences, found)
                    if found and found.span_matches:
                        yield f"{id}-{split}-extracted", extracted(sentences, found.span_matches.extracted)

    def label_errors(self) -> Iterator[tuple[str, int, bytes]]:
        """After cross-validation, yield each data set's sheet of likely errors: its name, rows and content."""
        for number, data in enumerate(self.plan.data if self.plan.config["split"]["folds"] > 1 else (), 1):
            with suppress(UserError):
                if runs := arm_of(data, self.groups(data).get(self.winning_arm, []), "dev").predictions:
                    rows, content = label_error_sheet(self.cases(data, "dev"), runs)
                    if rows:
                        yield LABEL_ERRORS.replace(".", f"-{number}.") if number > 1 else LABEL_ERRORS, rows, content

    def results(self) -> pd.DataFrame:
        """Return the content of results.csv: a row for each trial or cell, with scores from 0 to 1."""
        if self.plan.command == "tune":
            rows = [{"run": id} | run_row(record) for id, record in self.records.items()]
        else:
            rows = [cell.model_dump() | run_row(self.records.get(cell.run)) for cell in self.plan.cells]
        return pd.DataFrame(rows, dtype=object)  # or a column of integers with a gap would turn into floats

    def sections(self) -> list[Section]:
        sections, section_of = [], self._search_section if self.plan.command == "tune" else self._grid_section
        for data, title in zip(self.plan.data, section_titles([(data, self.groups(data)) for data in self.plan.data])):
            section = section_of(data, title)
            add_reference_models(section, self.folder, self.plan, data, self.groups(data))
            self._add_slices(section, data)
            sections.append(section)
        if self.plan.command == "ablate":
            self._add_overview(sections)
        if missing := self._missing_runs():
            sections[0].summary.append(missing)
        if self.winner and (len(self.plan.cells) > 1 or (self.plan.cells and self.mismatch)):
            sections[-1].summary.append(self._grid_winner(self.winner))
        return sections

    def _scored_arms(self, data: str) -> tuple[str, list[Arm]]:
        """Return the split that the summary is on, and the arms with their predictions on it."""
        groups = self.groups(data)
        on_test = self.plan.config["split"]["folds"] == 1 and any("test" in one.scores for one in finished_runs(groups))
        split = "test" if on_test else "dev"
        return split, [arm for name, runs in groups.items() if (arm := arm_of(name, runs, split)).predictions]

    def _add_slices(self, section: Section, data: str) -> None:
        split, arms = self._scored_arms(data)
        sentences: list[Sentence] = []
        with suppress(UserError):
            sentences = self.cases(data, split)
        if arms and gold_aspects(sentences):
            subject = f"{section.title}, {split}"
            lengths = {name.replace("_", " "): members for name, members in by_length(sentences).items()}
            section.details.append(slice_table(f"{subject}: by length", "length", lengths, arms))
            for name in self.columns:
                section.summary.append(slice_table(f"{subject}: by {name}", name, by_column(sentences, name), arms))

    def _add_overview(self, sections: Sequence[Section]) -> None:
        """Add the one table of all the grid's data sets. With several, the terminal shows it too."""
        scored = {data: found for data in self.plan.data if (found := self._scored_arms(data))[1]}
        if records := [record for _, arms in scored.values() for arm in arms for record in arm.records]:
            splits = " or ".join(dict.fromkeys(split for split, _ in scored.values()))
            split = "cross-validated" if self.plan.config["split"]["folds"] > 1 else splits
            table = models_by_data({data: arms for data, (_, arms) in scored.items()}, split, provenance(records))
            if len(self.plan.data) > 1:
                sections[-1].summary.append(table)
            else:
                sections[-1].details.insert(0, table)

    def _mismatch_warning(self) -> str:
        remedy = "Repeat the command that made this folder: it puts the winner there, training it again if need be."
        return f"Warning: {self.mismatch} {remedy}" if self.mismatch else ""

    def _missing_runs(self) -> Table | None:
        cells = [(f"{cell.data} {cell.arm} seed {cell.seed}", self.records.get(cell.run)) for cell in self.plan.cells]
        rows = [
            [name, run_status(record), record and record.result and record.result.cause]
            for name, record in cells or self.records.items()
            if run_status(record) not in ("finished", "pruned")
        ]
        return Table("Missing runs", ["run", "status", "cause"], rows) if rows else None

    def _grid_section(self, data: str, title: str) -> Section:
        arms = self.groups(data)
        section = arms_section(data, title, arms, self.plan, self.plan.paper)
        if started := {arm: [record for record in runs if record] for arm, runs in arms.items()}:
            curves = plots.arm_curves(started, self.plan.task.objective)
            section.details.append(Plot(f"{title}: learning curves", curves))
        if record := self._detailed_run(data):
            section.details += self._run_details(data, f"{title}, {self.winning_arm}", record)
        return section

    def _detailed_run(self, data: str) -> RunRecord | None:
        """Return the winner or, on another data set, the winning arm's run with its seed, or else that arm's first."""
        if self.winner and data == next(iter(self.plan.data)):
            return self.winner.record
        finished = [record for record in self.groups(data).get(self.winning_arm, []) if record and record.finished]
        seed = self.winner.seed if self.winner else None
        return min(finished, key=lambda record: record.spec.config["seed"] != seed, default=None)

    def _grid_winner(self, winner: Winner) -> Table:
        record, splits = winner.record, winner.record.scores
        metrics = [
            one for one in record.task.metrics if any(one.read(scores) is not None for scores in splits.values())
        ]
        row = (
            {"arm": winner.arm.name, "seed": winner.seed, "run": record.run.id}
            | {split: slashed(scores, metrics) for split, scores in splits.items()}
            | {f"majority label, {split}": slashed(scores["majority"]) for split, scores in splits.items()}
        )
        columns = f"The scores are this one run's {' / '.join(one.title for one in metrics)}." if metrics else ""
        return Table.of("Winner", [row], note_of(winner.reason(), columns, self._mismatch_warning()))

    def _search_section(self, data: str, title: str) -> Section:
        records, metric = list(self.records.values()), self.plan.task.objective
        rows = [
            {"trial": record.run.id, "status": run_status(record), "epochs": len(record.progress.history)}
            | {f"dev {metric.title}": percent(record.dev_score)}
            | {key.split(".", 1)[-1]: value for key, value in record.spec.sample.items()}
            | {"note": record.result.cause if record.result and record.result.dev else None}
            for record in sorted(records, key=lambda record: -(record.dev_score or 0))
        ]
        winner = self.winner.record if self.winner else None
        dev = winner.scores.get("dev") if winner else None
        majority = percent(metric.read(dev["majority"]) if dev else None)
        note = majority and f"Always predicting the commonest label gives a dev {metric.title} of {majority}."
        section = Section(title, [Table.of("Trials, best on dev first", rows, note)])
        if winner and dev:
            self._add_search_winner(section, data, winner)
        if any(record.progress.history for record in records):
            section.details.append(Plot("Search history", plots.search_history(records, metric)))
            section.details += settings_against_scores(self.plan, records)
            curves = plots.trial_curves({record.run.id: [record] for record in records}, metric)
            section.details.append(Plot("Learning curves", curves))
        if winner:
            section.details += self._run_details(data, f"{title}, winner", winner)
        return section

    def _add_search_winner(self, section: Section, data: str, winner: RunRecord) -> None:
        """Tabulate every trial that was scored on test. For a pool, the summary has the winner's scores alone."""
        tested = [one for one in self.records.values() if one is winner or "test" in one.scores]
        dev, test = winner.scores["dev"], winner.scores.get("test")
        papers = {name: published_scores(paper, FULL) for name, paper in self.plan.paper.items()}
        notes = [runner_up_note(winner, list(self.records.values())), provenance([winner])]
        if any(name in papers for name in data.split("+")):
            notes.append(about_the_paper([winner]))
        if len(tested) > 1:
            notes.append(f"{len(tested)} trials were scored on test, as each was the best when a command ended.")
        notes += [*summary_warnings(section, [winner]), self._mismatch_warning()]
        metrics, rows = [metric for metric in self.plan.task.metrics if metric.read(dev) is not None], []
        for record in tested:
            parts = {section.title: record.scores}
            for split, scores in record.scores.items():
                for member, part in scores.get("by_data", {}).items():
                    parts.setdefault(member, {})[split] = part
            rows += [
                {"trial": record.run.id + (" (winner)" if record is winner else ""), "data": name * (len(parts) > 1)}
                | {split: slashed(splits.get(split), metrics) for split in ("dev", "test")}
                | {"paper, test": papers.get(name)}
                | {f"majority label, {split}": slashed(scores["majority"]) for split, scores in splits.items()}
                for name, splits in parts.items()
            ]
        title = f"Winner on {section.title}: {' / '.join(metric.title for metric in metrics)}"
        table = Table.of(title, rows, note_of(legend(dev), *notes))
        if "by_data" in dev:
            section.details.append(table)
            # The same split as a parent or teacher is compared on, since that comparison joins this table.
            on_test = test and self.plan.config["split"]["folds"] == 1
            title = f"{section.title}, {'test' if on_test else 'dev'}: the winner, {winner.run.id}"
            table = pool_table(title, [test if test and on_test else dev], papers if on_test else {}, note_of(*notes))
        section.summary.append(table)

    def _run_details(self, data: str, subject: str, record: RunRecord) -> list[Table]:
        """Tabulate one run's scores in full, and its errors on dev: studying errors on test would overfit test."""
        if not record.scores:
            return []
        split, seed = "test" if "test" in record.scores else "dev", record.spec.config["seed"]
        tables = score_tables(record.scores[split], f"{subject}, seed {seed}, {split}")
        if not (dev := record.run.predictions("dev")):
            return tables
        try:
            sentences = self.cases(data, "dev")
            if dev.span_matches:
                for errors in (span_errors, complaint_errors):
                    tables += errors(f"{subject}, seed {seed}, dev", sentences, dev.span_matches.extracted)
            note = f"These are the most confident mistakes of seed {seed}."
            tables.append(worst_errors(f"{subject}, dev", [one.for_classification() for one in sentences], dev, note))
        except UserError as error:
            log.warning("%s. The report leaves out the worst errors.", error)
        return tables
