"""`report`: rebuild the reports of output folders, and compare folders and files of predictions."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absa_ray.api.arguments import DataArgument, Location, ReadArguments, as_flag, data_location, log_progress
from absa_ray.api.scoring import read_gold
from absa_ray.data.records import Sentence
from absa_ray.errors import UserError
from absa_ray.evaluation.prediction_file import PredictionFile, score_file
from absa_ray.experiments.store.folder import PLAN, ExperimentFolder
from absa_ray.io.storage import open_folder
from absa_ray.io.tables import TabularResult

if TYPE_CHECKING:
    from absa_ray.reports.experiment import ExperimentReport
    from absa_ray.reports.sections import Section


class Reports(TabularResult):
    """The result of `report`. `pages` has the path of each page, and `comparison` that of the comparison."""

    def __init__(self, written: dict[str, Sequence["Section"]], comparison: str | None) -> None:
        self.comparison = comparison
        self.by_page = {
            page: [table for one in sections for table in one.summary] for page, sections in written.items()
        }
        self.pages, self.summary = list(written), [table for tables in self.by_page.values() for table in tables]


def report(
    *sources: Location,
    out: Location = "comparison",
    data: DataArgument = None,
    by: str | Sequence[str] | None = None,
    **options: Any,
) -> Reports:
    """Rebuild the report of each folder among `sources`. Given several sources, compare them with the first in `out`.

    A source may be a file of predictions. `options` say how `data` is read, as for `evaluate`.
    """
    from absa_ray.reports.experiment import ExperimentReport
    from absa_ray.reports.report import PAGE, write_comparison, write_page, write_report

    log_progress()
    columns, target = [by] if isinstance(by, str) else list(by or ()), open_folder(out)
    entries = [
        path
        if (path := Path(os.fspath(one)).expanduser()).is_file()
        else ExperimentReport(ExperimentFolder(open_folder(one)), columns)
        for one in sources
    ]
    reports = [one for one in entries if isinstance(one, ExperimentReport)]
    has_files = len(reports) < len(entries)
    if (has_files or len(reports) > 1) and target.has(PLAN):
        raise UserError(f"{target} holds a run and its own report. Choose another --out for the comparison.")
    if data is not None and not has_files:
        raise UserError("--data says what a file of predictions is scored on, and no such file is given.")
    compared = (
        [_with_files(entries, None if data is None else data_location(data), columns, ReadArguments(**options))]
        if has_files
        else []
    )
    written: dict[str, Sequence[Section]] = {str(one.folder.out / PAGE): write_report(one) for one in reports}
    if compared:
        written[str(target / PAGE)] = write_page(compared, target)
    elif len(reports) > 1:
        written[str(target / PAGE)] = write_comparison(reports, target)
    return Reports(written, str(target / PAGE) if has_files or len(reports) > 1 else None)


def _with_files(
    entries: Sequence["Path | ExperimentReport"], data: str | None, columns: Sequence[str], given: ReadArguments
) -> "Section":
    """Score the files on the sentences that the folders hold or, without a folder, on the test split of `data`."""
    from absa_ray.reports.with_files import data_of, section_with_files

    gold: Sequence[Sentence]
    if reports := [one for one in entries if not isinstance(one, Path)]:
        first, name = reports[0], data_of(reports[0], data)
        split = "test" if first.cases(name, "test") else "dev"
        gold = first.cases(name, split)
        for other in reports[1:]:
            if (
                other.plan.task is not first.plan.task
                or name not in other.plan.data
                or other.cases(name, split) != gold
            ):
                raise UserError(f"{other.folder.out} was not scored on the same {split} split as {first.folder.out}.")
    elif data:
        name, split, gold = read_gold([data], None, given)
    else:
        raise UserError("Name the data that these files of predictions are about with --data, or add a run's folder.")
    how = gold[0].label_set, as_flag(given.labels)
    score = partial(score_file, gold=gold, whole_split=not reports or reports[0].plan.task.extracts)
    scored = [score(PredictionFile(one, *how)) if isinstance(one, Path) else one for one in entries]
    return section_with_files(name, split, gold, scored, columns)
