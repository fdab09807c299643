"""Write the files of an analysis into its folder."""

import logging
import re
from itertools import count
from pathlib import Path

from absa_ray.errors import UserError
from absa_ray.insights.findings import Findings
from absa_ray.insights.grouping_file import grouping_table
from absa_ray.insights.page import render
from absa_ray.insights.tables import mentions_table, workbook_tables
from absa_ray.io.output_folder import OutputFolder
from absa_ray.io.storage import Folder
from absa_ray.io.tables import Table
from absa_ray.io.workbook import workbook_of

log = logging.getLogger(__name__)

PAGE, WORKBOOK, TOPICS, MENTIONS = "insights.html", "insights.xlsx", "topics.csv", "mentions.csv"
PROBLEMS, GROUPING = "problems.csv", "grouping.csv"
NEXT_GROUPING = "grouping-next.csv"  # with the new problems, if grouping.csv is the file of --topics
NAMES = (PAGE, WORKBOOK, PROBLEMS, TOPICS, MENTIONS, GROUPING)

# How each file starts. This identifies an analysis whose folder has no receipt, such as a copy without hidden files.
_OPENINGS = {
    PAGE: rb"\s*<!doctype html>.*<title>What customers say: ",
    WORKBOOK: rb"PK",
    PROBLEMS: rb"problem,reviews,share,",
    TOPICS: rb"topic,mentions,reviews,",
    MENTIONS: rb"row,(id,)?term,topic,start,end,",
}


def _recognise(folder: Folder) -> list[str]:
    names = [
        name
        for name, opening in _OPENINGS.items()
        if Path(folder.location, name).is_file() and re.match(opening, folder.read(name)[:1000], re.DOTALL)
    ]
    return names if PAGE in names else []


def _output(out: Path) -> OutputFolder:
    return OutputFolder(Folder(str(out)), "analyze", _recognise, editable=[GROUPING, NEXT_GROUPING])


def _same(one: Path | None, other: Path) -> bool:
    return one is not None and one.exists() and other.exists() and one.samefile(other)


def check_target(out: Path, reviews: Path, topics: Path | None) -> None:
    """Refuse a folder in which the findings would replace an input, or a file that no analysis wrote."""
    written = [name for name in NAMES if name != GROUPING or not _same(topics, out / GROUPING)]
    for given, names in ((reviews, NAMES), (topics, written)):
        if any(_same(given, out / name) for name in names):
            raise UserError(f"--out {out} would overwrite {given}. Rename it, or choose another folder.")
    _output(out).check(written)


def _csv(table: Table) -> bytes:
    return table.csv().encode(errors="backslashreplace")


def _keep_earlier(folder: Folder, file: str, new: bytes) -> None:
    if folder.has(file) and (earlier := folder.read(file)) != new:
        names = (f"grouping-{number}.csv" for number in count(1))
        backup = next(name for name in names if not folder.has(name) or folder.read(name) == earlier)
        log.info("The previous %s is saved as %s.", file, backup)
        folder.write(backup, earlier)


def write_findings(findings: Findings, out: Path, given: Path | None) -> None:
    """Write every file. Neither `given`, the file of --topics, nor a user's edits to a grouping are lost."""
    output, tables, mentions = _output(out), workbook_tables(findings), mentions_table(findings)
    order = {one.name: at for at, one in enumerate(findings.ranking.problems)}
    problems = sorted(findings.problems, key=lambda one: order.get(one.name, len(order)))
    grouping = _csv(grouping_table(findings.mentions, findings.topics, findings.grouping, problems))
    with output.draft() as draft:
        (draft / PAGE).write_bytes(render(findings).encode(errors="replace"))
        (draft / WORKBOOK).write_bytes(workbook_of([*tables, mentions]))
        (draft / PROBLEMS).write_bytes(_csv(tables[0]))
        (draft / TOPICS).write_bytes(_csv(tables[1]))
        (draft / MENTIONS).write_bytes(_csv(mentions))
        if not _same(given, out / GROUPING):
            (draft / GROUPING).write_bytes(grouping)
            _keep_earlier(output.folder, GROUPING, grouping)
        elif findings.ranking.discovered:
            (draft / NEXT_GROUPING).write_bytes(grouping)
            _keep_earlier(output.folder, NEXT_GROUPING, grouping)
            log.info("%s is left as it is. %s has the new problems too.", GROUPING, NEXT_GROUPING)
