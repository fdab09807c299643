"""Find a table's header among its first rows. Titles may stand above it, and a survey's questions below it."""

from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

from absa_ray.data.readers.rows import Columns, plain_name
from absa_ray.data.readers.text_column import TEXT_WORDS, is_figure, sample_of, text_columns

HEADER_WITHIN = 30  # rows
_QUALTRICS_COLUMNS = ("startdate", "recordeddate", "responseid")

Names = Sequence[str]  # a row's cells, as text


class Evidence(IntEnum):
    """That a row is the header, the best first."""

    TEXT_AND_ASPECTS = 0
    TEXT_AMONG_OTHERS = 1
    NAMES_ABOVE_FIGURES = 2  # it names no text column, but stands above reviews and above numbers or dates
    TEXT_ALONE = 3  # a title such as "Review" looks the same
    NAMES_ABOVE_REVIEWS = 4

    @property
    def names_the_text(self) -> bool:
        return self not in (self.NAMES_ABOVE_FIGURES, self.NAMES_ABOVE_REVIEWS)


class Header(NamedTuple):
    evidence: Evidence
    at: int  # among the rows that are not empty
    sub_headers: int  # rows below it that hold no answers


def find_header(rows: Sequence[Names], columns: Columns, *, maybe_no_table: bool = False) -> Header | None:
    """`rows` are not empty. A file that is `maybe_no_table` must open with a header that names its text.

    "I can call, text, and browse" has a cell `text` too. So a header without an aspect column must be as wide as most
    rows below it, unless it is the first row.
    """
    found, labelled = [], replace(columns, raw=False)
    for at, names in enumerate(rows):
        skipped = _sub_headers(names, rows[at + 1 : at + 3])
        below = rows[at + 1 + skipped :]
        alike = 2 * sum(len(row) == len(names) for row in below) > len(below)
        if labelled.is_header(names):
            return Header(Evidence.TEXT_AND_ASPECTS, at, skipped)
        if not columns.raw or (maybe_no_table and at) or not (alike or not (at or maybe_no_table)):
            continue
        follows_row_as_wide = any(_width(row) >= _width(names) > 1 for row in rows[:at])
        if columns.is_header(names):
            if not (follows_row_as_wide and _is_data(names, below)):
                found.append(
                    Header(Evidence.TEXT_AMONG_OTHERS if _width(names) > 1 else Evidence.TEXT_ALONE, at, skipped)
                )
        elif not (maybe_no_table or follows_row_as_wide or "text" in columns.given) and (
            evidence := _unnamed(names, below)
        ):
            found.append(Header(evidence, at, skipped))
    return min(found, default=None)


def _width(names: Names) -> int:
    return sum(map(bool, names))


def _is_data(names: Names, below: Sequence[Names]) -> bool:
    """Whether it has a figure or a sentence, or shares a cell with the next row."""
    repeated = bool(below) and below[0] != names and any(one and one == other for one, other in zip(names, below[0]))
    return repeated or any(is_figure(name) or (name.endswith((".", "!")) and " " in name) for name in names)


def _unnamed(names: Names, below: Sequence[Names]) -> Evidence | None:
    """For a row without a usual name for the text. In a file with no header, it would be the first review."""
    if any(map(is_figure, names)) or any(_width(row) > len(names) for row in below):
        return None
    sample = sample_of({name: cell for name, cell in zip(names, row) if name} for row in below)
    if not (texts := text_columns(sample, by_content=True)):
        return None
    if any(cells and all(map(is_figure, cells)) for cells in sample.values()):
        return Evidence.NAMES_ABOVE_FIGURES
    asks = _width(names) > 1 and any(name.endswith("?") for name in texts)
    most_words = 2 if _width(names) < 3 else 6
    short = all(len(name.split()) <= most_words and not name.endswith((".", "!", "?")) for name in names)
    called_so = len(texts) > 1 or TEXT_WORDS.search(texts[0])
    return Evidence.NAMES_ABOVE_REVIEWS if asks or (short and called_so) else None


def _sub_headers(names: Names, below: Sequence[Names]) -> int:
    """Qualtrics has a row of questions and, in CSV, a row of ids. SurveyMonkey has a row of kinds of answer."""
    for count, row in enumerate(below, 1):
        if any(cell.startswith('{"ImportId"') for cell in row):
            return count
    return any(
        plain_name(cell) == "openendedresponse" or plain_name(name) == plain_name(cell) in _QUALTRICS_COLUMNS
        for name, cell in zip(names, below[0] if below else ())
    )
