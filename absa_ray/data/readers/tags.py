"""Read CoNLL's columns and PyABSA's `.atepc`: a token and its tag per line, and a blank line between sentences."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from absa_ray.data.labels import is_label
from absa_ray.data.readers.rows import Columns, Remark, Row
from absa_ray.data.readers.text_files import open_text
from absa_ray.data.records import USUAL_MARKS

_TAG = re.compile(r"O|([BIESTLU])(?:[-_](\S+))?")
_OPENS, _CLOSES = "BSU", "ELSU"  # I and T continue an open span of the same kind, or else open one
_GENERIC_KIND = re.compile(r"(a|asp(ect)?([_-]?term)?|term|target)?", re.IGNORECASE)
_NO_VALUE = {"-100", "-999", "NIL", "O", "_", "-"}
_COMMENT = re.compile(r"-DOCSTART-|# *\w+ *=")
_SAMPLE_LINES = 200


def _cells(text: str) -> list[str]:
    return [cell.strip() for cell in text.strip().split("\t")] if "\t" in text.strip() else text.split()


def _tag_columns(texts: Iterable[str]) -> list[int]:
    """Return the columns that hold a tag in most of the first lines, aspect tags before others such as chunks."""
    rows = [_cells(text) for text in islice(texts, _SAMPLE_LINES) if text.strip() and not _COMMENT.match(text)]
    found = {}
    for column in range(1, min(max(map(len, rows), default=0), 12)):
        tags = [tag for row in rows if len(row) > column and " " not in row[0] and (tag := _TAG.fullmatch(row[column]))]
        kinds = [tag[2] or "" for tag in tags if tag[1]]
        of_aspects = bool(kinds) and all(is_label(kind) or _GENERIC_KIND.fullmatch(kind) for kind in kinds)
        if len(tags) >= 0.75 * len(rows) and (len(kinds) < len(tags) or (of_aspects and all(kinds))):
            found[column] = not of_aspects, not kinds
    return sorted(found, key=found.__getitem__)


def recognise(head: str) -> bool:
    return bool(_tag_columns(head.splitlines()))


def _sentences(path: Path) -> Iterator[Row | Remark]:
    with open_text(path) as file:
        column, *others = _tag_columns(file) or [1]
        if others:
            yield Remark(1, "passed_over", f"the columns of tags other than column {column + 1}")
        file.seek(0)
        for filled, group in groupby(enumerate(file, 1), lambda item: bool(item[1].strip())):
            tokens = []
            for line, text in group if filled else ():
                cells = _cells(text.lstrip("\ufeff"))
                is_header = line == 1 and len(cells) > column and re.search("(?i)tag|label|iob|bio", cells[column])
                if _COMMENT.match(text) or is_header:
                    yield Remark(line, "passed_over", "a line with no token")
                else:
                    tokens.append((line, cells))
            if tokens:
                yield _row(tokens, column)


def _row(tokens: Sequence[tuple[int, list[str]]], column: int) -> Row:
    """Read one sentence. The cell after a tag such as T-POS is a category; after one such as B-ASP, the label."""
    numbered = column > 1 and all(cells[0].isdecimal() for _, cells in tokens)
    words = [cells[min(numbered, len(cells) - 1)] for _, cells in tokens]
    record: dict[str, Any] = {"text": " ".join(words), "aspects": []}
    outside = {cells[column + 1] for _, cells in tokens if cells[column : column + 1] == ["O"] and cells[column + 1 :]}
    no_value = _NO_VALUE | (outside & {"-1"})  # some files write -1 for no label, beside 0, 1 and 2
    extras, start, open_kind = list[dict[str, Any]](), 0, None
    for word, (line, cells) in zip(words, tokens):
        if not (tag := len(cells) > column and _TAG.fullmatch(cells[column])):
            return Row(line, record | {"aspects": []}, error="expected a token and its tag, such as O, B-POS or I-POS")
        place, kind = tag[1], tag[2] or ""
        next_cell = next((cell for cell in cells[column + 1 : column + 2] if cell not in no_value), None)
        next_cell = None if _TAG.fullmatch(next_cell or "") else next_cell
        if place and place not in _OPENS and kind == open_kind:
            record["aspects"][-1]["end"] = start + len(word)
        elif place:
            plain = _GENERIC_KIND.fullmatch(kind)
            swapped = not plain and not is_label(kind) and is_label(next_cell)  # as in `B-FOOD positive`
            label, category = (next_cell, None) if plain else (next_cell, kind) if swapped else (kind, next_cell)
            record["aspects"].append({"start": start, "end": start + len(word)} | ({"label": label} if label else {}))
            extras.append({"category": category} if category else {})
        open_kind = kind if place and place not in _CLOSES else None
        start += len(word) + 1
    for aspect in record["aspects"]:
        aspect["term"] = record["text"][aspect["start"] : aspect["end"]]
    return Row(tokens[0][0], record, aspect_extras=tuple(extras), partial=True, complete=USUAL_MARKS)


def read_tags(path: Path, columns: Columns) -> Iterator[Row | Remark]:
    """Read tagged sentences. An aspect without a label is dropped if another copy of its sentence labels it.

    PyABSA repeats a sentence for each aspect, and each copy tags the other aspects without their labels.
    """

    def places(row: Row) -> Iterator[tuple[tuple[int, int, int], dict[str, Any]]]:
        return (((hash(row.record["text"]), one["start"], one["end"]), one) for one in row.record["aspects"])

    rows = (row for row in _sentences(path) if isinstance(row, Row))
    labelled = {place for row in rows for place, aspect in places(row) if "label" in aspect}
    for row in _sentences(path):
        if isinstance(row, Row):
            kept = [at for at, (place, one) in enumerate(places(row)) if "label" in one or place not in labelled]
            record = row.record | {"aspects": [row.record["aspects"][at] for at in kept]}
            row = replace(row, record=record, aspect_extras=tuple(row.aspect_extras[at] for at in kept))
        yield row
