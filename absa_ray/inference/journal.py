"""The answers so far of a model on a file: the next command goes on from them, and one at a time."""

import fcntl
import json
import logging
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from absa_ray.data.schema import MAX_TEXT
from absa_ray.errors import UserError
from absa_ray.inference.rows import CHUNK
from absa_ray.syntax.passages import in_groups

log = logging.getLogger(__name__)

Answers = list[dict[str, Any]]

_KEPT = ("aspects", "categories", "error", "marks_all", "taught")  # the rest of an answer repeats its input


class Journal:
    """A line with the job's identity, then a line for each chunk."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def earlier(self, identity: str) -> Iterator[Answers]:
        """Read it to its end before `keeping`. A line that a crash cut short is dropped."""
        file, head, end = self._file, f"{identity}\n".encode(), 0
        file.seek(0)
        if (found := file.readline()) == head:
            end = len(head)
            log.info("Going on from the answers that an earlier command left.")
            while (line := file.readline()).endswith(b"\n"):
                try:
                    answers = json.loads(line)
                except ValueError:
                    break
                end += len(line)
                yield answers
        elif found:
            log.info("Starting afresh: the answers that an earlier command left are of another input, model or flags.")
        file.truncate(end)
        file.write(b"" if end else head)

    def over_texts(
        self, identity: str, records: Sequence[dict[str, Any]], answer: Callable[[Iterator[Answers]], Iterable[Answers]]
    ) -> Generator[Answers, None, None]:
        """The earlier answers to `records`, then the rest. `answer` is not called if nothing is left."""
        done = 0
        for answers in self.earlier(identity):
            done += len(answers)
            yield answers
        if done < len(records):
            groups = in_groups(records[done:], lambda one: max(len(one["text"]), MAX_TEXT // CHUNK), MAX_TEXT)
            yield from self.keeping(answer(groups))

    def keeping(self, answered: Iterable[Answers]) -> Iterator[Answers]:
        for answers in answered:
            kept = [{key: answer[key] for key in _KEPT if key in answer} for answer in answers]
            self._file.write(json.dumps(kept, default=str).encode() + b"\n")
            self._file.flush()
            yield answers


@contextmanager
def open_journal(out: Path, *, keep: bool = False) -> Iterator[Journal]:
    """It is removed if no work was done and, without `keep`, once all is."""
    path = out.with_name(f".{out.name}.answers")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("a+b")
    except OSError as error:
        raise UserError(f"--out {out} cannot be written: {error.strerror} ({error.filename}).") from None
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            ours = os.path.samestat(os.fstat(file.fileno()), path.stat())  # not if its holder has just removed it
        except (BlockingIOError, FileNotFoundError):
            ours = False
        if not ours:
            raise UserError(f"Another command is writing {out}. Wait for it, or choose another --out.")
        try:
            yield Journal(file)
        except BaseException:
            file.seek(0)
            if not (file.readline() and file.read(1)):
                path.unlink()
            raise
        if not keep:
            path.unlink()
