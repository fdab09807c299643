"""Read the formats with a line `text####[...]` for each text. The first list that has an item shows which it is.

ASTE and DMASTE list triplets of token numbers. OATS and Shoes list quads of words, or a whole review's categories.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from absa_ray.data.readers import quads
from absa_ray.data.readers.lists import parse_cell
from absa_ray.data.readers.opinion_tuples import Quad, TokenizedText, row_of
from absa_ray.data.readers.rows import Columns, Row
from absa_ray.data.readers.text_files import filled_lines
from absa_ray.data.records import OPINIONS, UNNAMED, WITH_OPINION, Span
from absa_ray.errors import UserError

SEPARATOR = "####"
_SHAPE = f"expected a text, {SEPARATOR}, and triplets such as [([1], [3, 4], 'POS')]"
_NO_ASPECT = re.compile(r"[(\[]\s*\[-1(,\s*-1)?\]")


def _split(content: str) -> tuple[str, str | None, str]:
    """Return a line's text, its list or None, and the domain that DMASTE adds."""
    text, found, rest = content.rpartition(SEPARATOR + "[")
    listed, _, domain = rest.partition(SEPARATOR)
    return (text, "[" + listed, domain) if found else (content, None, "")


def read_tuples(path: Path, columns: Columns) -> Iterator[Row]:
    lists = (parse_cell(_split(content)[1]) for _, content in filled_lines(path))
    first = next((listed[0] for listed in lists if isinstance(listed, list) and listed), None)
    of_words = isinstance(first, list) and bool(first) and isinstance(first[0], str)
    # ASTE leaves out the opinions about no named aspect, and DMASTE has them all.
    has_unnamed = not of_words and any(_NO_ASPECT.search(_split(one)[1] or "") for _, one in filled_lines(path))
    complete = frozenset([WITH_OPINION, OPINIONS, *[UNNAMED] * has_unnamed])
    for line, content in filled_lines(path):
        text, listed, domain = _split(content)
        try:
            if not of_words:
                row = _triplets_row(line, TokenizedText(text.split()), parse_cell(listed), complete)
            elif len(first or ()) == 2:
                row = quads.categories_row(line, text, parse_cell(listed))
            else:
                row = quads.worded_row(line, text, parse_cell(listed))
            yield replace(row, extra={"domain": domain} | row.extra) if domain else row
        except UserError as error:
            yield Row(line, {"text": text or content}, error=str(error))


def _triplets_row(line: int, tokens: TokenizedText, triplets: Any, complete: frozenset[str]) -> Row:
    def span(places: list[Any]) -> Span | None:
        """ASTE lists all token numbers, and DMASTE the first and the last. -1 means implicit."""
        if places in ([-1], [-1, -1]):
            return None
        if not places or any(type(place) is not int for place in places):
            raise UserError(_SHAPE)
        first, last = places[0], places[-1]
        if not 0 <= first <= last < tokens.size or places[1:-1] not in ([], list(range(first + 1, last))):
            raise UserError(f"{places} must be consecutive token numbers from 0 to {tokens.size - 1:,}")
        return tokens.span(first, last + 1)

    found = []
    for triplet in triplets if isinstance(triplets, list) else [None]:
        match triplet:
            case [list(aspect), list(opinion), str(label) | int(label)]:
                found.append(Quad(span(aspect), None, span(opinion), label))
            case _:
                raise UserError(_SHAPE)
    return row_of(line, tokens.text, found, complete)
