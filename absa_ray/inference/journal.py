"""The answers so far of a model on a file: the next command goes on from them, and one at a time."""

import json
import logging
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from absa_ray.data.schema import MAX_TEXT
from absa_ray.inference.rows import CHUNK
from absa_ray.io.writing import full_disk_as_user_error, open_locked
from absa_ray.text.passages import in_groups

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

    def discard(self) -> None:
        self._file.truncate(0)

    def keeping(self, answered: Iterable[Answers]) -> Iterator[Answers]:
        for answers in answered:
            kept = [{key: answer[key] for key in _KEPT if key in answer} for answer in answers]
            self._file.write(json.dumps(kept, default=str).encode() + b"\n")
            self._file.flush()
            yield answers


@contextmanager
def open_journal(out: Path, *, keep: bool = False, wait: bool = False) -> Iterator[Journal]:
    """It is removed if no work was done and, without `keep`, once all is.

    While another command has it, this one is refused or, with `wait`, goes on from that one's answers afterwards.
    """
    path = out.with_name(f".{out.name}.answers")
    with full_disk_as_user_error(out), open_locked(path, out, wait=wait) as file:
        try:
            yield Journal(file)
        except BaseException:
            with suppress(OSError):  # `file` may hold bytes that a full disk does not take
                file.close()  # Windows cannot delete an open file
            with path.open("rb") as written:
                any_work = written.readline() and written.readline().endswith(b"\n")
            if not any_work:
                path.unlink()
            raise
        if not keep:
            file.close()
            path.unlink()
