"""Read plain text: one review per line, the three-line `$T$` format, and PyABSA's inline marks."""

import re
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

from absa_ray.data.problems import counted
from absa_ray.data.readers.rows import Columns, Row
from absa_ray.data.readers.text_files import filled_lines, open_text

PLACEHOLDER = "$T$"
OPEN, CLOSE = "[B-ASP]", "[E-ASP]"
_LABELS_FOLLOW = re.compile(r"\$LABEL\$|!sent!")


def read_reviews(path: Path, columns: Columns) -> Iterator[Row]:
    """Read one review per line. Lines are not stripped, so that offsets count from their start."""
    with open_text(path) as file:
        for line, text in enumerate(file, 1):
            if text.strip():
                yield Row(line, {"text": text.removesuffix("\n")})


def read_three_lines(path: Path, columns: Columns) -> Iterator[Row]:
    """Read groups of text, term and label. Each `$T$` line starts a group, so a missing line spoils one row only."""
    group: list[tuple[int, str]] = []
    for line, text in filled_lines(path):
        if group and (PLACEHOLDER in text or len(group) == 3):
            yield _three_line_row(group, columns)
            group = []
        group.append((line, text))
    if group:
        yield _three_line_row(group, columns)


def _three_line_row(group: list[tuple[int, str]], columns: Columns) -> Row:
    line, (text, *rest) = group[0][0], [text for _, text in group]
    if PLACEHOLDER not in text or not rest:
        error = f"expected three lines: a text with {PLACEHOLDER}, its term and its label"
        return Row(line, {"text": text}, error=error)
    start = text.index(PLACEHOLDER)
    fields = ("term",) if columns.given.get("label") == "" else ("term", "label")
    aspect = dict(zip(fields, rest), start=start, end=start + len(rest[0]))
    record = {"text": text.replace(PLACEHOLDER, rest[0]), "aspects": [aspect]}
    return Row(line, record, partial=True, signed_labels=True)


def read_inline(path: Path, columns: Columns) -> Iterator[Row]:
    """Read `The [B-ASP]soup[E-ASP] was cold. $LABEL$ Negative`, with a label for each mark or none at all."""
    for line, content in filled_lines(path):
        marked, *tail = _LABELS_FOLLOW.split(content, maxsplit=1)
        labels = [label.strip() for label in tail[0].split(",")] if tail and tail[0].strip() else []
        parts = re.split(f"({re.escape(OPEN)}|{re.escape(CLOSE)})", marked.rstrip())
        segments, marks = parts[::2], parts[1::2]
        places = zip(segments, accumulate(map(len, segments), initial=0))
        aspects = [{"term": term, "start": start, "end": start + len(term)} for term, start in list(places)[1::2]]
        error = None
        if len(labels) == 1 and len({aspect["term"] for aspect in aspects}) == 1:
            del aspects[1:]  # PyABSA made the line from a text with several $T$, of which the first is the aspect
        if marks != [OPEN, CLOSE] * (len(segments) // 2):
            error = f"each {OPEN} needs its {CLOSE}"
        elif labels and len(labels) != len(aspects):
            error = f"the line has {counted(len(aspects), 'marked aspect')} but {counted(len(labels), 'label')}"
        for aspect, label in zip(aspects, labels):
            aspect["label"] = label
        yield Row(line, {"text": "".join(segments), "aspects": aspects}, error=error, partial=True)
