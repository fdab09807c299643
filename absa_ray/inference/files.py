"""Predict over a file in two streaming passes: one to learn its columns and texts, one to answer its rows."""

import hashlib
import json
import logging
import re
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from absa_ray.data.readers import read_rows
from absa_ray.data.readers.rows import Columns, Remark, Row
from absa_ray.data.schema import MAX_TEXT, AspectInput
from absa_ray.inference.predictor import CHUNK, Predictor

log = logging.getLogger(__name__)

_OUR_NAMES = re.compile(r"(input_)*(id|text|aspects|term|start|end|label|scores|score_.*|warning|error|explanation)")


@dataclass
class Chunk:
    """Rows that are answered together. Rows of one text share a record, and each owns some of its aspects."""

    records: list[dict[str, Any]] = field(default_factory=list)
    rows: list[tuple[Row, int | None, list[int]]] = field(default_factory=list)


def _passed_on(values: dict[str, Any]) -> dict[str, Any]:
    """A user's column keeps its name unless an answer needs that name, or a renamed column does."""
    return {f"input_{name}" if _OUR_NAMES.fullmatch(name) else name: value for name, value in values.items()}


def _without_labels(row: Row) -> Row:
    """The file's own labels are passed on, unread, as `input_label`."""
    aspects, extras, shared = [], [], _passed_on(row.extra)
    for at, aspect in enumerate(row.record.get("aspects", ())):
        extra = dict(row.aspect_extras[at]) if row.aspect_extras else {}
        if isinstance(aspect, dict) and "label" in aspect:
            aspect = dict(aspect)
            extra["label"] = aspect.pop("label")
        aspects.append(aspect)
        extras.append({f"aspect_{name}" if name in shared else name: cell for name, cell in _passed_on(extra).items()})
    record = row.record | {"aspects": aspects}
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


class InputFile:
    def __init__(self, path: Path, columns: Columns) -> None:
        self.path, self.columns = path, columns
        self.rows = 0
        self.types: dict[str, set[type]] = {}  # of the columns that are passed on, `id` included
        self._aspects = sqlite3.connect("")  # on disk, and deleted on closing
        self._aspects.execute("CREATE TABLE aspects (text BLOB, aspect TEXT, UNIQUE (text, aspect))")
        for row in read_rows(path, columns):
            if isinstance(row, Remark):
                log.info("%s:%d: passed over %s", path, row.line, row.message)
                continue
            row = _without_labels(row)
            self.rows += 1
            for values in ({"id": row.record.get("id")}, row.extra, *row.aspect_extras):
                for name, value in values.items():
                    if value is not None or name != "id":
                        self.types.setdefault(name, set()).update(() if value is None else [type(value)])
            if key := _text_key(row):
                found = [(key, json.dumps(aspect)) for aspect in row.record["aspects"]]
                self._aspects.executemany("INSERT OR IGNORE INTO aspects VALUES (?, ?)", found)

    def chunks(self) -> Iterator[Chunk]:
        chunk, characters = Chunk(), 0
        shared: dict[bytes, tuple[int, dict[str, int]]] = {}
        for row in read_rows(self.path, self.columns):
            if isinstance(row, Remark):
                continue
            row = _without_labels(row)
            asked = row.record["aspects"]
            characters += len(str(row.record.get("text")))
            if row.error:
                chunk.rows.append((row, None, []))
            elif key := _text_key(row):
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
            if len(chunk.rows) >= CHUNK or characters > 5 * MAX_TEXT:
                yield chunk
                chunk, characters, shared = Chunk(), 0, {}
        if chunk.rows:
            yield chunk
        self._aspects.close()


def predict_chunk(predictor: Predictor, chunk: Chunk, *, explain: bool) -> list[dict[str, Any]]:
    """A record for each row, with the row's other columns."""
    answers, outputs = predictor.predict_grouped(chunk.records, explain=explain), []
    for row, record, own in chunk.rows:
        answer: dict[str, Any] = {"error": row.error} if record is None else answers[record]
        output = {key: row.record[key] for key in ("id", "text") if row.record.get(key) is not None}
        if "error" in answer:
            asked = [item if isinstance(item, dict) else {"term": item} for item in row.record["aspects"]]
            aspects = [item | extra for item, extra in zip(asked, row.aspect_extras)]
            output |= {"aspects": aspects, "error": f"line {row.line}: {answer['error']}"}
        else:
            groups = zip((answer["aspects"][at] for at in own), row.aspect_extras)
            output["aspects"] = [item | extra for group, extra in groups for item in group]
        outputs.append(output | row.extra)
    return outputs
