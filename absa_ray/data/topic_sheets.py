"""Read a sheet from `suggest --topics`: a row for each review, and a column for each topic with its label there."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from absa_ray.data.readers import file_errors
from absa_ray.data.readers.headers import HEADER_WITHIN
from absa_ray.data.readers.rows import TOPIC_COLUMN, plain_name
from absa_ray.data.readers.small_tables import read_cells
from absa_ray.data.records import LABELS
from absa_ray.data.review_status import CHECKED, is_checked
from absa_ray.data.spans.cleaning import normalised
from absa_ray.errors import UserError

TEXT, DRAWN, MIXED = "text", "drawn", "mixed"
CHOICES = (*LABELS, MIXED)
_MEANINGS: dict[str, tuple[str, ...]] = {label: (label,) for label in LABELS}
_MEANINGS |= {MIXED: LABELS[::2], "both": LABELS[::2], "neg": LABELS[:1], "pos": LABELS[2:], "none": (), "and": ()}
_SUFFIXES, _MOST_BYTES = (".xlsx", ".xlsm", ".csv", ".tsv", ".txt"), 20_000_000

TopicLabels = frozenset[tuple[str, str]]  # a review's topics, each with a label


class CheckedRow(NamedTuple):
    line: int
    text: str
    labels: TopicLabels
    drawn: str  # what it is a random sample of, if it is one


@dataclass(frozen=True)
class TopicSheet:
    path: Path
    topics: list[str]
    rows: list[CheckedRow]
    skipped: int  # unchecked rows before the last checked one


def _lines(path: Path) -> list[tuple[int, list[str]]]:
    """Return the header and the rows below it, or nothing if the file has no such header."""
    if not path.is_file():
        raise UserError("there is no such file.")
    if path.stat().st_size > _MOST_BYTES:
        raise UserError(f"it is larger than the limit of {_MOST_BYTES // 10**6} MB.")
    lines = [(line, cells) for line, cells in read_cells(path, (TEXT, CHECKED)) if any(cells)]
    headers = (
        at
        for at, (_, cells) in enumerate(lines[:HEADER_WITHIN])
        if any(cells[1:]) and any(map(TOPIC_COLUMN.match, cells))
    )
    return lines[next(headers, len(lines)) :]


def is_topic_sheet(path: Path) -> bool:
    with suppress(UserError), file_errors(str(path)):  # the usual reader will say what is wrong with it
        lines = _lines(path) if path.suffix.lower() in _SUFFIXES else []
        return bool(lines) and CHECKED in map(plain_name, lines[0][1])
    return False


def read_topic_sheet(path: Path) -> TopicSheet:
    """Return the checked rows."""
    with file_errors(str(path)):
        if not (lines := _lines(path)):
            raise UserError("it has no column such as 'topic: price'. `suggest --topics` writes such a sheet.")
        (_, header), *lines = lines
        named = [
            (normalised(name[one.end() :]).text, at)
            for at, name in enumerate(header)
            if (one := TOPIC_COLUMN.match(name))
        ]
        if len({topic.casefold() for topic, _ in named} - {""}) < len(named):
            raise UserError("each column of a topic needs a name of its own.")
        columns = {plain_name(name): at for at, name in reversed(list(enumerate(header)))}
        if missing := [name for name in (TEXT, CHECKED) if name not in columns]:
            raise UserError(f"the column {missing[0]!r} is missing.")
        rows, unchecked = list[CheckedRow](), list[int]()
        for line, cells in ((line, cells + [""] * len(header)) for line, cells in lines if cells != header):
            try:
                if any(cells[len(header) :]):
                    raise UserError("it has more cells than the header")
                if is_checked(cells[columns[CHECKED]]):
                    labels = frozenset((topic, label) for topic, at in named for label in _labels(cells[at], topic))
                    drawn = " ".join(cells[columns[DRAWN]].casefold().split()) if DRAWN in columns else ""
                    rows.append(CheckedRow(line, cells[columns[TEXT]], labels, drawn))
                else:
                    unchecked.append(line)
            except UserError as error:
                raise UserError(f"row {line}: {error}.") from None
        if not rows:
            raise UserError(f"no row is checked. Put an x under `{CHECKED}` in each row that you have read.")
    return TopicSheet(path, [topic for topic, _ in named], rows, sum(line < rows[-1].line for line in unchecked))


def _labels(cell: str, topic: str) -> list[str]:
    words = re.findall(r"[^\s,;/&]+", normalised(cell).text.casefold())
    if not _MEANINGS.keys() >= set(words):
        raise UserError(f"{cell[:40]!r} under {topic!r} is no label. Write {', '.join(CHOICES)} or nothing")
    return [label for word in words for label in _MEANINGS[word]]
