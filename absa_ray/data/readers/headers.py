"""Find a table's header among its first rows. There may be titles above it, and a survey's questions below."""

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
    """The reason for taking a row for the header, the strongest first."""

    TEXT_AND_ASPECTS = 0  # the row names a text column and an aspect column
    TEXT_AMONG_OTHERS = 1  # it names a text column and other columns
    NAMES_ABOVE_FIGURES = 2  # it names no text column, but has reviews and numbers or dates below it
    TEXT_ALONE = 3  # it names only a text column; a title such as "Review" looks the same
    NAMES_ABOVE_REVIEWS = 4  # it names no text column, but has reviews below it

    @property
    def names_the_text(self) -> bool:
        return self not in (self.NAMES_ABOVE_FIGURES, self.NAMES_ABOVE_REVIEWS)


class Header(NamedTuple):
    evidence: Evidence
    at: int  # its index among the rows that are not empty
    sub_headers: int  # how many rows below it describe a survey's questions


def find_header(rows: Sequence[Names], columns: Columns, *, maybe_no_table: bool = False) -> Header | None:
    """Return the likeliest header among non-empty `rows`. With `maybe_no_table`, only the first row is tried.

    The review "I can call, text, and browse" also splits into a cell `text`. So a header without an aspect column must
    be as wide as most rows below it, unless it is the first row of a file that is known to be a table.
    """
    found, labelled = [], replace(columns, raw=False)
    for at, names in enumerate(rows):
        skipped = _count_sub_headers(names, rows[at + 1 : at + 3])
        below = rows[at + 1 + skipped :]
        as_wide_as_rest = 2 * sum(len(row) == len(names) for row in below) > len(below)
        if labelled.is_header(names):
            return Header(Evidence.TEXT_AND_ASPECTS, at, skipped)
        if not columns.raw or (maybe_no_table and at) or not (as_wide_as_rest or not (at or maybe_no_table)):
            continue
        follows_row_as_wide = any(_width(row) >= _width(names) > 1 for row in rows[:at])
        if columns.is_header(names):
            if not (follows_row_as_wide and _is_data(names, below)):
                named = Evidence.TEXT_AMONG_OTHERS if _width(names) > 1 else Evidence.TEXT_ALONE
                found.append(Header(named, at, skipped))
        elif not (maybe_no_table or follows_row_as_wide or "text" in columns.given) and (
            evidence := _evidence_by_content(names, below)
        ):
            found.append(Header(evidence, at, skipped))
    return min(found, default=None)


def _width(names: Names) -> int:
    return sum(map(bool, names))


def _is_data(names: Names, below: Sequence[Names]) -> bool:
    """Tell whether a row looks like data: it has a number or a sentence, or shares a cell with the next row."""
    repeated = bool(below) and below[0] != names and any(one and one == other for one, other in zip(names, below[0]))
    return repeated or any(is_figure(name) or (name.endswith((".", "!")) and " " in name) for name in names)


def _evidence_by_content(names: Names, below: Sequence[Names]) -> Evidence | None:
    """Weigh a row that has no usual name for the text column. It may also be the first review of a headless file."""
    if any(map(is_figure, names)) or any(_width(row) > len(names) for row in below):
        return None
    sample = sample_of({name: cell for name, cell in zip(names, row) if name} for row in below)
    if not (texts := text_columns(sample, by_content=True)):
        return None
    if any(cells and all(map(is_figure, cells)) for cells in sample.values()):
        return Evidence.NAMES_ABOVE_FIGURES
    is_question = _width(names) > 1 and any(name.endswith("?") for name in texts)
    most_words = 2 if _width(names) < 3 else 6
    short = all(len(name.split()) <= most_words and not name.endswith((".", "!", "?")) for name in names)
    named_like_text = len(texts) > 1 or TEXT_WORDS.search(texts[0])
    return Evidence.NAMES_ABOVE_REVIEWS if is_question or (short and named_like_text) else None


def _count_sub_headers(names: Names, below: Sequence[Names]) -> int:
    """Count the rows that surveys put below the header: Qualtrics' questions and ids, SurveyMonkey's answer types."""
    for count, row in enumerate(below, 1):
        if any(cell.startswith('{"ImportId"') for cell in row):
            return count
    return any(
        plain_name(cell) == "openendedresponse" or plain_name(name) == plain_name(cell) in _QUALTRICS_COLUMNS
        for name, cell in zip(names, below[0] if below else ())
    )
