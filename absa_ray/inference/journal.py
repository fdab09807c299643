"""Resumable prediction over a file, for `predict`, `analyze`, `suggest` and a teacher's labelling.

A journal holds the predictions made so far, so that a stopped command can resume where it left off. Its first line
identifies the model, the options and the input, and each further line is a chunk's predictions as JSON.
"""

import json
import logging
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import fields, is_dataclass, replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import TypeAdapter

from absa_ray.config import digest
from absa_ray.inference.prediction import Prediction, Record
from absa_ray.inference.rows import Chunk
from absa_ray.io.writing import full_disk_as_user_error, open_locked

log = logging.getLogger(__name__)

_VERSION = 6  # raise it when chunks or their predictions change, so that older journals are not resumed

PredictChunks = Callable[[Iterator[list[Record]]], Iterator[list[Prediction]]]


@cache
def _line_reader() -> TypeAdapter[list[Prediction]]:
    return TypeAdapter(list[Prediction])


def _as_json(value: Any) -> Any:
    if not is_dataclass(value):
        return str(value)
    return {one.name: part for one in fields(value) if (part := getattr(value, one.name)) is not None}


class Journal:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def stored(self, identity: object) -> Iterator[list[Prediction]]:
        """Yield each stored chunk, without ids and texts. Exhaust this before `append`: it also trims the file."""
        file, header, end = self._file, f"{digest([_VERSION, identity])}\n".encode(), 0
        file.seek(0)
        if (first := file.readline()) == header:
            end = len(header)
            log.info("Resuming from the predictions that an earlier command saved.")
            while (line := file.readline()).endswith(b"\n"):  # a crash may have cut the last one short
                try:
                    predictions = _line_reader().validate_python(json.loads(line))
                except ValueError:
                    break
                end += len(line)
                yield predictions
        elif first:
            log.info("Starting afresh: an earlier command left predictions for another input, model or set of flags.")
        file.truncate(end)
        file.write(b"" if end else header)

    def append(self, predictions: Sequence[Prediction]) -> None:
        bare = [replace(one, id=None, text="") for one in predictions]  # resuming reads both from the input
        self._file.write(json.dumps(bare, default=_as_json).encode() + b"\n")
        self._file.flush()

    def discard(self) -> None:
        self._file.truncate(0)


def resumable_pass(
    chunks: Iterator[Chunk], predict: PredictChunks, journal: Journal | None, identity: object
) -> Generator[list[Prediction], None, None]:
    """Yield each chunk's outputs: first from the journal, then from `predict`, which runs only if chunks remain."""
    for stored, chunk in zip(journal.stored(identity) if journal else (), chunks):
        pairs = zip(stored, chunk.records, strict=True)
        yield chunk.outputs([replace(one, id=record.get("id"), text=record.get("text", "")) for one, record in pairs])
    if (first := next(chunks, None)) is None:
        return
    waiting = deque[Chunk]()  # a cluster takes many chunks before it returns the first

    def records() -> Iterator[list[Record]]:
        for chunk in chain([first], chunks):
            waiting.append(chunk)
            yield chunk.records

    for predictions in predict(records()):
        if journal:
            journal.append(predictions)
        yield waiting.popleft().outputs(predictions)


@contextmanager
def open_journal(out: Path, *, keep: bool = False, wait: bool = False) -> Iterator[Journal]:
    """Open the journal for the output `out`. Success deletes it, unless `keep`. A failure deletes it only if empty.

    If another command has it open, raise. With `wait`, wait for that command instead, and reuse its predictions.
    """
    path = out.with_name(f".{out.name}.answers")
    with full_disk_as_user_error(out), open_locked(path, out, wait=wait) as file:
        try:
            yield Journal(file)
        except BaseException:
            with suppress(OSError):  # closing flushes, which fails on a full disk
                file.close()  # Windows cannot delete an open file
            with path.open("rb") as written:
                has_chunk = written.readline() and written.readline().endswith(b"\n")
            if not has_chunk:
                path.unlink()
            raise
        if not keep:
            file.close()
            path.unlink()
