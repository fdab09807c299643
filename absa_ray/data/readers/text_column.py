"""Choose the column that holds the text: by its name and, in a file without aspects, by its content too."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from absa_ray.data.labels import is_label
from absa_ray.data.placeholders import is_placeholder
from absa_ray.data.readers.nested import flattened, short_path
from absa_ray.data.readers.rows import TEXT_NAMES, Columns, Row, plain_name
from absa_ray.errors import UserError

SAMPLE_ROWS = 1000
TEXT_WORDS = re.compile(r"review|comment|feedback|text|body|content|message|verbatim|opinion|\?$", re.IGNORECASE)
_ABOUT_SOMETHING_ELSE = re.compile(r"name$|address|url$|link$|date$|product$|location$|^tags$")
_BESIDE_THE_TEXT = re.compile(r"title|headline|summary|subject|reply|response|translat")
_REVIEW_PARTS = ("pros", "cons", "liked", "disliked")
_TITLES = ("title", "headline", "summary", "subject", "reviewtitle", "reviewheadline", "reviews.title")
_FIGURE = re.compile(r"(rated )?[-+]?\d[\d\s.,:/+TZ-]*(out of \d+)? ?(stars?|[AP]M.{0,10})?|[★☆⭐]+|true|false", re.I)
_SAMPLE_CHARACTERS = 200  # characters of a cell that are looked at

Sample = Mapping[str, Sequence[str]]  # each column's non-empty cells


def is_figure(cell: str) -> bool:
    """Tell whether a cell is a number, a rating or a date."""
    return len(cell) < _SAMPLE_CHARACTERS and bool(_FIGURE.fullmatch(cell))


def sample_of(records: Iterable[Mapping[str, Any]]) -> Sample:
    sample: dict[str, list[str]] = {}
    for record in islice(records, SAMPLE_ROWS):
        for path, cell in flattened(record).items():
            cells = sample.setdefault(path, [])
            if not isinstance(cell, list | dict | None) and (shown := str(cell)[:_SAMPLE_CHARACTERS].strip()):
                cells.append(shown)
    return sample


def _holds_no_text(name: str, cells: Sequence[str]) -> bool:
    """Tell whether a column with a name such as Review holds ratings, labels or just the word "review"."""
    filled = [cell for cell in cells[:100] if not is_placeholder(cell)]
    others = sum(is_figure(cell) or is_label(cell) or plain_name(cell) == plain_name(name) for cell in filled)
    return others > 0.8 * len(filled)


def _holds_prose(name: str, cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells[:100] if not is_placeholder(cell)]
    if filled and plain_name(name) in _REVIEW_PARTS:
        return True
    if not filled or _ABOUT_SOMETHING_ELSE.search(plain_name(short_path(name))):
        return False
    phrases = sum(len(re.findall(r"(?<!\S)[^\W\d_]", cell)) >= 3 for cell in filled)
    return 2 * phrases >= len(filled) and (2 * len(set(filled)) > len(filled) or bool(TEXT_WORDS.search(name)))


def text_columns(sample: Sample, *, by_content: bool) -> list[str]:
    """Return the best candidates for the text column. Several mean a tie."""
    for names in TEXT_NAMES:
        named = [name for name in sample if plain_name(short_path(name)) in names]
        if named := [name for name in named if not (by_content and _holds_no_text(name, sample[name]))]:
            return [name for name in named if sample[name]] or named
    prose = [name for name, cells in sample.items() if by_content and _holds_prose(name, cells)]
    main = [name for name in prose if not _BESIDE_THE_TEXT.search(name.casefold())] or prose
    named_like_text = [
        name for name in main if TEXT_WORDS.search(short_path(name)) or plain_name(name) in _REVIEW_PARTS
    ]
    return named_like_text or main


def with_text_column(columns: Columns, sample: Sample) -> Columns:
    """Return `columns` with the text column chosen, unless a usual name already identifies it."""
    if "text" in columns.given:
        if sample and not columns.text_parts(sample):
            name = columns.given["text"]
            raise UserError(f"{columns.option} names {name!r}, but the columns are {', '.join(sample)}")
        return columns
    found, usual = text_columns(sample, by_content=columns.raw), columns.candidates(sample).get("text", [])
    if usual and (found == usual or not columns.raw):
        return columns
    if len(found) > 1:
        raise UserError(
            f"{' and '.join(map(repr, found))} could each be the text. Choose with {columns.option} "
            f"{shlex.quote(f'text={found[0]}')}, or read them all with {shlex.quote('text=' + '+'.join(found))}"
        )
    if usual and not found:
        raise UserError(
            f"the column {usual[0]!r} holds no reviews, only values such as {sample[usual[0]][0]!r}. "
            f"Name the text with {columns.option} text=COLUMN; the columns are {', '.join(sample)}"
        )
    return replace(columns, given={**columns.given, "text": found[0]}) if found else columns


def what_is_read(row: Row, option: str = "--columns") -> list[str]:
    """Return sentences that tell the user which columns the text is read from, and which titles or parts are not."""
    if not (read := row.text_columns):
        return []
    lines = [f"The text is read from the column{'s' * (len(read) > 1)} {' and '.join(map(repr, read))}."]
    others = [name for name in flattened(row.extra) if name not in read]
    if unread := [name for name in others if plain_name(short_path(name)) in (*_TITLES, *_REVIEW_PARTS)]:
        value = shlex.quote("text=" + "+".join([*unread, *read]))
        lines.append(f"To read {' and '.join(map(repr, unread))} as part of the text, pass {option} {value}")
    return lines
