"""Predict over a table's rows in two streaming passes: one to learn its columns and texts, one to answer them."""

import hashlib
import json
import logging
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, repeat
from typing import Any

from pydantic import ValidationError

from absa_ray.data.readers.rows import Remark, Row
from absa_ray.data.readers.text_column import what_is_read
from absa_ray.data.schema import MAX_TEXT, AspectInput, passed_on
from absa_ray.data.spans.matcher import TermMatcher
from absa_ray.errors import UserError

log = logging.getLogger(__name__)

CHUNK = 512  # rows
ASPECT_SIZE = 20  # characters that an aspect counts for
CANNOT_FIND = (
    "this model judges the aspects that you name, and cannot find them. "
    "`absa-ray train general-small`, or `extract-small` on your own data, makes one that can"
)


@dataclass
class Chunk:
    """Rows that are answered together. Rows of one text share a record, and each owns some of its aspects."""

    records: list[dict[str, Any]] = field(default_factory=list)
    rows: list[tuple[Row, int | None, list[int]]] = field(default_factory=list)

    def outputs(self, answers: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
        """A record for each row, with the row's other columns, from `predict_grouped`'s answers to `records`."""
        outputs = []
        for row, record, own in self.rows:
            answer: dict[str, Any] = {"error": row.error} if record is None else answers[record]
            output = {key: row.record[key] for key in ("id", "text") if row.record.get(key) is not None}
            if "error" in answer:
                asked = [item if isinstance(item, dict) else {"term": item} for item in _asked(row)]
                aspects = [item | extra for item, extra in zip(asked, row.aspect_extras)]
                output |= {"aspects": aspects, "error": f"line {row.line}: {answer['error']}"}
            elif "aspects" not in row.record:
                [output["aspects"]] = answer["aspects"]
                output |= {key: answer[key] for key in ("categories",) if key in answer}
            else:
                groups = zip((answer["aspects"][at] for at in own), row.aspect_extras)
                output["aspects"] = [item | extra for group, extra in groups for item in group]
            outputs.append(output | row.extra)
        return outputs


def record_size(record: Any) -> int:
    """About the work and memory that it takes, in characters. The record need not be valid."""
    parts = (record.get("text"), record.get("aspects")) if isinstance(record, Mapping) else ((), ())
    characters, aspects = (len(part) if isinstance(part, str | list | tuple) else 0 for part in parts)
    return characters + ASPECT_SIZE * max(aspects, 1)


def _asked(row: Row) -> list[Any]:
    return list(row.record.get("aspects", ()))


def _with_terms(row: Row, terms: Sequence[str]) -> Row:
    """Wherever they are whole words, in any case. The row's own aspects are passed on."""
    text, aspects = row.record.get("text"), []
    if not row.error and isinstance(text, str) and len(text) <= MAX_TEXT:
        finder = TermMatcher(text)
        places = {span for term in terms for span in finder.search(term, any_case=True).whole}
        aspects = [{"term": text[start:end], "start": start, "end": end} for start, end in sorted(places)]
    extras = chain(row.aspect_extras, repeat({}))
    own = [one | extra if isinstance(one, dict) else one for one, extra in zip(_asked(row), extras)]
    return Row(
        row.line, row.record | {"aspects": aspects}, row.extra | ({"aspects": own} if own else {}), error=row.error
    )


def _without_labels(row: Row, further: Sequence[str]) -> Row:
    """The file's own labels are passed on, unread, as `input_label`."""
    aspects, extras, shared = [], [], passed_on(row.extra, further)
    for at, aspect in enumerate(_asked(row)):
        extra = dict(row.aspect_extras[at]) if row.aspect_extras else {}
        if isinstance(aspect, dict) and "label" in aspect:
            aspect = dict(aspect)
            extra["label"] = aspect.pop("label")
        aspects.append(aspect)
        extra = passed_on(extra, further)
        extras.append({f"aspect_{name}" if name in shared else name: cell for name, cell in extra.items()})
    record = row.record | {"aspects": aspects} if "aspects" in row.record else row.record
    return replace(row, record=record, extra=shared, aspect_extras=tuple(extras))


def _text_key(row: Row) -> bytes | None:
    """Of a row that joins the other rows of its text. A faulty row stands alone, so that it spoils no other."""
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
    """`further`: the fields that the model's answers have beyond the usual. Clean `terms` replace rows' aspects."""

    def __init__(
        self, read: Callable[[], Iterable[Row | Remark]], name: str, further: Sequence[str], terms: Sequence[str] = ()
    ) -> None:
        self._read, self._further, self._terms = read, further, terms
        self.count = self.faulty = 0
        self.source: list[str] = []  # sentences that say which columns the text is from
        self.term_column: str | None = None
        self.types: dict[str, set[type]] = {}  # of the columns that are passed on, `id` included
        self._aspects = sqlite3.connect("")  # on disk, and deleted on closing
        self._aspects.execute("CREATE TABLE aspects (text BLOB, aspect TEXT, UNIQUE (text, aspect))")
        for row in read():
            if isinstance(row, Remark):
                log.info("%s:%d: passed over %s", name, row.line, row.message)
                continue
            self.source, self.term_column = self.source or what_is_read(row), self.term_column or row.term_column
            row = self._to_answer(row)
            self.count, self.faulty = self.count + 1, self.faulty + bool(row.error)
            for values in ({"id": row.record.get("id")}, row.extra, *row.aspect_extras):
                for column, value in values.items():
                    if value is not None or column != "id":
                        self.types.setdefault(column, set()).update(() if value is None else [type(value)])
            if key := _text_key(row):
                found = [(key, json.dumps(aspect)) for aspect in row.record["aspects"]]
                self._aspects.executemany("INSERT OR IGNORE INTO aspects VALUES (?, ?)", found)

    def _to_answer(self, row: Row, *, again: bool = False) -> Row:
        return _without_labels(_with_terms(row, () if again else self._terms) if self._terms else row, self._further)

    def _seen(self, row: Row) -> bool:
        """Whether an earlier row had another aspect of this text."""
        key = _text_key(row)
        return bool(key) and not self._aspects.execute("INSERT OR IGNORE INTO aspects VALUES (?, '')", [key]).rowcount

    def chunks(self, *, explain: bool) -> Iterator[Chunk]:
        largest = MAX_TEXT if explain else 5 * MAX_TEXT  # a chunk's answers are in memory together
        chunk, characters, size = Chunk(), 0, 0
        shared: dict[bytes, tuple[int, dict[str, int]]] = {}
        for row in self._read():
            if isinstance(row, Remark):
                continue
            row = self._to_answer(row, again=bool(self._terms) and self._seen(row))
            asked, key = _asked(row), _text_key(row)
            # A long text may come in many rows, and each chunk that holds one of them judges the whole of it.
            if len(chunk.rows) >= CHUNK or characters > 100 * MAX_TEXT or (size > largest and key not in shared):
                yield chunk
                chunk, characters, size, shared = Chunk(), 0, 0, {}
            characters += len(str(row.record.get("text")))
            earlier = len(chunk.records)
            if row.error:
                chunk.rows.append((row, None, []))
            elif key:
                if key not in shared:
                    query = "SELECT aspect FROM aspects WHERE text = ? ORDER BY rowid"
                    places = {aspect: at for at, (aspect,) in enumerate(self._aspects.execute(query, [key]))}
                    shared[key] = len(chunk.records), places
                    chunk.records.append({"text": row.record["text"], "aspects": list(map(json.loads, places))})
                record, places = shared[key]
                chunk.rows.append((row, record, [places[json.dumps(aspect)] for aspect in asked]))
            else:
                chunk.rows.append((row, len(chunk.records), list(range(len(asked)))))
                chunk.records.append(row.record)
            size += sum(map(record_size, chunk.records[earlier:]))
        if chunk.rows:
            yield chunk
        self._aspects.close()


def rows_for(
    read: Callable[[bool], Iterable[Row | Remark]], name: str, further: Sequence[str], terms: Sequence[str] = ()
) -> Rows:
    """`read` is told if a text may come without aspects. Only a model that finds them has `further` fields."""
    if further or terms:
        return Rows(partial(read, True), name, further, terms)
    try:
        rows = Rows(partial(read, False), name, further)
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
            f"{name} has texts but no aspects, and {CANNOT_FIND}. With this one, name words with --aspects A,B, "
            f"or the column that holds them with --columns term=COLUMN.{cause}"
        )
