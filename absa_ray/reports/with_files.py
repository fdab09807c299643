"""Set files of other systems' predictions beside runs, and test them on the same sentences."""

from collections.abc import Sequence
from pathlib import Path

from absa_ray.data.records import Sentence
from absa_ray.errors import UserError
from absa_ray.evaluation.prediction_file import ScoredFile
from absa_ray.evaluation.slices import by_column, by_length
from absa_ray.experiments.store.folder import FULL
from absa_ray.io.tables import Table
from absa_ray.reports import plots
from absa_ray.reports.aspect_tables import slice_table
from absa_ray.reports.comparison import Arm, arm_of, tested
from absa_ray.reports.experiment import ExperimentReport
from absa_ray.reports.figures import Plot
from absa_ray.reports.overview import models_by_data
from absa_ray.reports.run_rows import provenance
from absa_ray.reports.scores import legend, note_of
from absa_ray.reports.sections import METHOD, SINGLE_RUNS, Section, arm_row, comparison_caption
from absa_ray.tasks import CLASSIFICATION, EXTRACTION, Task

_NOT_HANDED = "A file that extracts is not handed the gold aspects, as a run is for accuracy and macro-F1."


def data_of(report: ExperimentReport, named: str | None) -> str:
    """Return the one of the folder's data sets on which files are compared."""
    names = list(report.plan.data)
    if chosen := [name for name in names if named and name in (named, Path(named).resolve().name)]:
        return chosen[0]
    if named or len(names) > 1:
        raise UserError(f"{report.folder.out} has runs on {', '.join(names)}. Name one of those with --data.")
    return names[0]


def _arms_of(report: ExperimentReport, data: str, split: str, *, alone: bool) -> list[Arm]:
    """A folder gives all its arms if it is the only one, and otherwise its winning arm."""
    groups, folder, arm = report.groups(data), Path(str(report.folder.out)).name, report.winning_arm
    if alone and len(groups) > 1:
        return [arm_of(name, runs, split) for name, runs in groups.items()]
    return [arm_of(folder if arm == FULL else f"{folder} ({arm})", groups.get(arm, []), split)]


def _arm_of_file(file: ScoredFile, task: Task) -> Arm:
    return Arm(file.name, task, [], [file.predictions], [file.scores], planned=1, runs=frozenset([str(id(file))]))


def section_with_files(
    data: str,
    split: str,
    gold: Sequence[Sentence],
    entries: Sequence[ExperimentReport | ScoredFile],
    columns: Sequence[str],
) -> Section:
    """Test each entry against the first. Every folder must have runs on `data`, whose `split` is `gold`."""
    reports = [one for one in entries if isinstance(one, ExperimentReport)]
    files = [one for one in entries if isinstance(one, ScoredFile)]
    task = reports[0].plan.task if reports else EXTRACTION if all(one.extracts for one in files) else CLASSIFICATION
    arms: list[Arm] = []
    for entry in entries:
        if isinstance(entry, ScoredFile):
            arms.append(_arm_of_file(entry, task))
        else:
            arms += _arms_of(entry, data, split, alone=len(reports) == 1)
    if len({arm.name for arm in arms}) < len(arms):
        raise UserError("Two of the files, folders or arms have the same name. Give each once, or rename one.")
    if not arms[0].results:
        raise UserError(f"{arms[0].name}, which the others are compared with, has no finished run with {split} scores.")

    arms, subject = tested(arms, single_runs=True), f"{data}, {split}"
    records = [record for arm in arms for record in arm.records]
    origin = provenance(records) if records else ""
    notes = [f"Warning: {text}" for file in files for text in file.warnings]
    notes += [_NOT_HANDED * bool(reports and any(one.extracts and one.missing for one in files)), origin]
    method = METHOD.format(task.objective.title)
    note = note_of(*notes, legend(arms[0].results[0]) if task.extracts else "", method, SINGLE_RUNS)
    rows = [arm_row(arm, task.metrics, {}) | {"verdict": arm.verdict} for arm in arms]
    section = Section(data, [Table.of(subject, rows, note, comparison_caption(subject, arms[0]))])
    section.details.append(models_by_data({data: arms}, split, note_of(*notes)))
    if any(arm.differences for arm in arms):
        section.details.append(Plot(f"{subject}: differences", plots.forest(arms, {})))
    if lengths := {name.replace("_", " "): members for name, members in by_length(gold).items()}:
        section.details.append(slice_table(f"{subject}: by length", "length", lengths, arms))
    section.summary += [slice_table(f"{subject}: by {name}", name, by_column(gold, name), arms) for name in columns]
    return section
