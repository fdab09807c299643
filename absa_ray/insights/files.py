"""Write an analysis's folder."""

import logging
from itertools import count
from pathlib import Path

from absa_ray.insights.findings import Findings
from absa_ray.insights.grouping_file import grouping_table
from absa_ray.insights.page import render
from absa_ray.insights.sheets import mentions_table, workbook_tables
from absa_ray.reporting.tables import Table
from absa_ray.reporting.workbook import workbook_of
from absa_ray.storage import open_folder

log = logging.getLogger(__name__)

PAGE, WORKBOOK, TOPICS, MENTIONS = "insights.html", "insights.xlsx", "topics.csv", "mentions.csv"
GROUPING = "grouping.csv"
NAMES = (PAGE, WORKBOOK, TOPICS, MENTIONS, GROUPING)


def _csv(table: Table) -> bytes:
    return table.csv().encode(errors="backslashreplace")


def write_findings(found: Findings, out: Path, given: Path | None) -> None:
    """`given`: the user's own grouping. Neither it nor their edits to ours are overwritten."""
    folder, tables, mentions = open_folder(out), workbook_tables(found), mentions_table(found)
    contents = {
        PAGE: render(found).encode(errors="replace"),
        WORKBOOK: workbook_of([*tables, mentions]),
        TOPICS: _csv(tables[0]),
        MENTIONS: _csv(mentions),
    }
    if not (given and given.resolve() == (out / GROUPING).resolve()):
        contents[GROUPING] = _csv(grouping_table(found.mentions, found.topics, found.grouping))
        if folder.has(GROUPING) and (earlier := folder.read(GROUPING)) != contents[GROUPING]:
            names = (f"grouping-{number}.csv" for number in count(1))
            kept = next(name for name in names if not folder.has(name) or folder.read(name) == earlier)
            log.info("The earlier %s is kept as %s.", GROUPING, kept)
            folder.write(kept, earlier)
    for name, content in contents.items():
        folder.write(name, content)
