"""Cut a file's rows into chunks for the model, and turn the chunks' predictions back into rows."""

import hashlib
import json
import logging
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, repeat
from typing import Any

from pydantic import ValidationError

from absa_ray.data.readers.rows import Remark, Row
from absa_ray.data.readers.text_column import what_is_read
from absa_ray.data.schema import MAX_TEXT, AspectInput
from absa_ray.data.spans.matcher import TermMatcher
from absa_ray.errors import UserError
from absa_ray.inference.prediction import AspectPrediction, Prediction, Record, renamed
from absa_ray.tasks.classification import CANNOT_EXTRACT
from absa_ray.text.passages import in_groups

log = logging.getLogger(__name__)

CHUNK = 512  # the most rows in a chunk
ASPECT_SIZE = 20  # in estimates of work, an aspect counts as this many characters


@dataclass
class Chunk:
    """Records that are predicted together, and that the journal stores together."""

    records: list[Record] = field(default_factory=list)

    def outputs(self, predictions: list[Prediction]) -> list[Prediction]:
        """Turn the predictions for `records` into what the caller gets."""
        return predictions


def text_chunks(records: Iterable[Record]) -> Iterator[Chunk]:
    """Group records into chunks of at most CHUNK, and fewer if their texts are long."""
    return map(Chunk, in_groups(records, lambda one: max(len(one["text"]), MAX_TEXT // CHUNK), MAX_TEXT))


@dataclass
class RowChunk(Chunk):
    """A chunk of a file's rows. Rows with the same text share one record, which holds the aspects of them all."""

    # Each is a row, its record's index (None if the row is faulty), and the indices of its aspects in that record.
    rows: list[tuple[Row, int | None, list[int]]] = field(default_factory=list)

    def outputs(self, predictions: list[Prediction]) -> list[Prediction]:
        """Return a prediction for each row, with the row's other columns."""
        by_request = [defaultdict[int | None, list[AspectPrediction]](list) for _ in predictions]
        for groups, prediction in zip(by_request, predictions):
            for aspect in prediction.aspects:
                groups[aspect.request].append(aspect)
        outputs = []
        for row, record, requests in self.rows:
            echo: Record = {"id": row.record.get("id"), "text": row.record.get("text"), "passed_on": row.extra}
            if record is None or predictions[record].error:
                error = row.error if record is None else predictions[record].error
                given = (item if isinstance(item, dict) else {"term": item} for item in _named_aspects(row))
                aspects = [AspectPrediction(passed_on=item | extra) for item, extra in zip(given, row.aspect_extras)]
                outputs.append(Prediction(aspects=aspects, error=f"line {row.line}: {error}", **echo))
            elif "aspects" not in row.record:
                outputs.append(replace(predictions[record], **echo))
            else:
                aspects = [
                    replace(aspect, passed_on=aspect.passed_on | extra) if extra else aspect
                    for request, extra in zip(requests, row.aspect_extras)
                    for aspect in by_request[record][request]
                ]
                outputs.append(replace(predictions[record], aspects=aspects, **echo))
        return outputs


def record_size(record: Any) -> int:
    """Estimate the work and memory that a record takes, in characters. The record need not be valid."""
    parts = (record.get("text"), record.get("aspects")) if isinstance(record, Mapping) else ((), ())
    characters, aspects = (len(part) if isinstance(part, str | list | tuple) else 0 for part in parts)
    return characters + ASPECT_SIZE * max(aspects, 1)


def _named_aspects(row: Row) -> list[Any]:
    return list(row.record.get("aspects", ()))


def _with_terms(row: Row, terms: Sequence[str]) -> Row:
    """Replace the row's aspects with each whole-word match of `terms`, ignoring case. The old ones become a column."""
    text, aspects = row.record.get("text"), []
    if not row.error and isinstance(text, str) and len(text) <= MAX_TEXT:
        matcher = TermMatcher(text)
        spans = {span for term in terms for span in matcher.search(term, any_case=True).whole}
        aspects = [{"term": text[start:end], "start": start, "end": end} for start, end in sorted(spans)]
    extras = chain(row.aspect_extras, repeat({}))
    old = [one | extra if isinstance(one, dict) else one for one, extra in zip(_named_aspects(row), extras)]
    return Row(
        row.line, row.record | {"aspects": aspects}, row.extra | ({"aspects": old} if old else {}), error=row.error
    )


def _without_labels(row: Row, fields: tuple[str, ...]) -> Row:
    """Take the file's own labels out of the model's input. They are copied to the output as `input_label`."""
    aspects, extras, shared = [], [], renamed(row.extra, fields)
    for at, aspect in enumerate(_named_aspects(row)):
        extra = dict(row.aspect_extras[at]) if row.aspect_extras else {}
        if isinstance(aspect, dict) and "label" in aspect:
            aspect = dict(aspect)
            extra["label"] = aspect.pop("label")
        aspects.append(aspect)
        extra = renamed(extra, fields)
        extras.append({f"aspect_{name}" if name in shared else name: cell for name, cell in extra.items()})
    record = row.record | {"aspects": aspects} if "aspects" in row.record else row.record
    return replace(row, record=record, extra=shared, aspect_extras=tuple(extras))


def _text_key(row: Row) -> bytes | None:
    """Return the key that groups the rows of one text. A faulty row gets None, so that it cannot make others fail."""
    text = row.record.get("text")
    if not row.partial or row.error or not isinstance(text, str) or "tree" in row.record:
        return None
    try:
        for aspect in row.record["aspects"]:
            AspectInput.model_validate(aspect)
        return hashlib.sha256(text.encode()).digest()
    except (ValidationError, UnicodeError):
        return None


class Rows:
    """A file's rows, read twice in constant memory: once to learn the columns and each text's aspects, then in chunks.

    `fields` are the model's `prediction_fields`. `terms`, if there are any, replace each row's aspects.
    """

    def __init__(
        self, read: Callable[[], Iterable[Row | Remark]], name: str, fields: tuple[str, ...], terms: Sequence[str] = ()
    ) -> None:
        self._read, self._fields, self._terms = read, fields, terms
        self.count = self.faulty = 0
        self.source: list[str] = []  # messages that tell the user which columns the text is read from
        self.term_column: str | None = None
        self.types: dict[str, set[type]] = {}  # the value types of each column copied to the output, including `id`
        self._aspects = sqlite3.connect("")  # on disk, and deleted on closing
        self._aspects.execute("CREATE TABLE aspects (text BLOB, aspect TEXT, UNIQUE (text, aspect))")
        for row in read():
            if isinstance(row, Remark):
                log.info("%s:%d: passed over %s", name, row.line, row.message)
                continue
            self.source, self.term_column = self.source or what_is_read(row), self.term_column or row.term_column
            row = self._prepared(row)
            self.count, self.faulty = self.count + 1, self.faulty + bool(row.error)
            for values in ({"id": row.record.get("id")}, row.extra, *row.aspect_extras):
                for column, value in values.items():
                    if value is not None or column != "id":
                        self.types.setdefault(column, set()).update(() if value is None else [type(value)])
            if key := _text_key(row):
                found = [(key, json.dumps(aspect)) for aspect in row.record["aspects"]]
                self._aspects.executemany("INSERT OR IGNORE INTO aspects VALUES (?, ?)", found)

    def _prepared(self, row: Row, *, seen: bool = False) -> Row:
        return _without_labels(_with_terms(row, () if seen else self._terms) if self._terms else row, self._fields)

    def _seen(self, row: Row) -> bool:
        """Note the row's text, and tell whether an earlier row had it. `terms` are matched only in its first row."""
        key = _text_key(row)
        return bool(key) and not self._aspects.execute("INSERT OR IGNORE INTO aspects VALUES (?, '')", [key]).rowcount

    def chunks(self, *, explain: bool) -> Iterator[RowChunk]:
        max_size = MAX_TEXT if explain else 5 * MAX_TEXT  # a chunk's predictions are in memory together
        chunk, characters, size = RowChunk(), 0, 0
        by_text: dict[bytes, tuple[int, dict[str, int]]] = {}  # its record's index, and each aspect's index in that
        for row in self._read():
            if isinstance(row, Remark):
                continue
            row = self._prepared(row, seen=bool(self._terms) and self._seen(row))
            asked, key = _named_aspects(row), _text_key(row)
            # A long text may come in many rows, and each chunk that holds one of them classifies the whole of it.
            if len(chunk.rows) >= CHUNK or characters > 100 * MAX_TEXT or (size > max_size and key not in by_text):
                yield chunk
                chunk, characters, size, by_text = RowChunk(), 0, 0, {}
            characters += len(str(row.record.get("text")))
            first_new = len(chunk.records)
            if row.error:
                chunk.rows.append((row, None, []))
            elif key:
                if key not in by_text:
                    query = "SELECT aspect FROM aspects WHERE text = ? ORDER BY rowid"
                    indices = {aspect: at for at, (aspect,) in enumerate(self._aspects.execute(query, [key]))}
                    by_text[key] = len(chunk.records), indices
                    chunk.records.append({"text": row.record["text"], "aspects": list(map(json.loads, indices))})
                record, indices = by_text[key]
                chunk.rows.append((row, record, [indices[json.dumps(aspect)] for aspect in asked]))
            else:
                chunk.rows.append((row, len(chunk.records), list(range(len(asked)))))
                chunk.records.append(row.record)
            size += sum(map(record_size, chunk.records[first_new:]))
        if chunk.rows:
            yield chunk
        self._aspects.close()


def rows_for(
    read: Callable[[bool], Iterable[Row | Remark]], name: str, fields: tuple[str, ...], terms: Sequence[str] = ()
) -> Rows:
    """Read a file's rows. `read(True)` allows texts without aspects, for `terms` or an extractor (it has `fields`)."""
    if fields or terms:
        return Rows(partial(read, True), name, fields, terms)
    try:
        rows = Rows(partial(read, False), name, fields)
    except UserError as error:
        _refuse_bare_texts(read, name, f" ({error})")
        raise
    if rows.faulty == rows.count:
        _refuse_bare_texts(read, name, "")
    return rows


def _refuse_bare_texts(read: Callable[[bool], Iterable[Row | Remark]], name: str, cause: str) -> None:
    first = None
    with suppress(UserError):
        first = next((row for row in read(True) if isinstance(row, Row) and not row.error), None)
    if first and "aspects" not in first.record:
        raise UserError(
            f"{name} has texts but no aspects, and {CANNOT_EXTRACT}. To use this model, name the terms with "
            f"--aspects A,B, or the column that holds them with --columns term=COLUMN.{cause}"
        )
