"""What `predict` does with its arguments: read, answer what no earlier command has, and write."""

import logging
import sys
from collections import deque
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from absa_ray.cli.terminal import progress_bar, show_tables
from absa_ray.cluster.backend import Answer, PredictionBackend
from absa_ray.config import digest
from absa_ray.data.readers import read_rows
from absa_ray.data.readers.rows import Columns
from absa_ray.errors import UserError
from absa_ray.inference import writers as outputs
from absa_ray.inference.journal import Answers, Journal, open_journal
from absa_ray.inference.predictor import Predictor
from absa_ray.inference.rows import Chunk, Rows, rows_for
from absa_ray.io.storage import file_checksum
from absa_ray.reports.term_summary import TermSummary

log = logging.getLogger(__name__)

_VERSION = 3  # raise it when a file's chunks or their answers change, so that no journal of before is taken up


@dataclass(frozen=True)
class Job:
    model: str
    file: Path
    columns: str | None
    explain: bool
    device: str
    precision: str
    terms: tuple[str, ...] = ()

    def identity(self, backend: PredictionBackend) -> str:
        content = file_checksum(self.file)
        return digest([_VERSION, backend.identity, content, self.file.suffix, self.columns, self.explain, self.terms])


@dataclass
class _Failures:
    """The rows that have an `error`, and whether any work succeeded beside them."""

    rows: int = 0
    first: str = ""
    of_terms: bool = False
    any_answer: bool = False

    def add(self, records: Answers) -> None:
        for record in records:
            errors = [part["error"] for part in (record, *record["aspects"]) if "error" in part]
            self.rows += bool(errors)
            self.first = self.first or next(iter(errors), "")
            self.of_terms |= bool(errors) and "error" not in record
            self.any_answer |= any("scores" in aspect for aspect in record["aspects"])

    def cause_of_all(self, rows: Rows) -> str | None:
        """None unless every row that asked for something failed."""
        if self.any_answer or not (self.of_terms or self.rows == rows.count):
            return None
        advice = "If the reviews are in another column, name it with --columns text=COLUMN"
        if self.of_terms:
            column = f"the column {rows.term_column!r}" if rows.term_column else "a column"
            advice = (
                f"The aspect terms are read from {column}. If it holds something else, leave it unread with "
                "`--columns term=`, or name the right one with --columns term=COLUMN"
            )
        return " ".join([f"The first error is: {self.first.rstrip('.')}.", *rows.source[:1], advice])


def _outputs(
    chunks: Iterator[Chunk], answer: Answer, journal: Journal | None, identity: str
) -> Generator[Answers, None, None]:
    for answers, chunk in zip(journal.earlier(identity) if journal else (), chunks):
        yield chunk.outputs(answers)
    waiting = deque[Chunk]()

    def asked() -> Iterator[list[dict[str, Any]]]:
        for chunk in chunks:
            waiting.append(chunk)
            yield chunk.records

    answered = answer(asked())
    for answers in journal.keeping(answered) if journal else answered:
        yield waiting.popleft().outputs(answers)


def predict_file(job: Job, out: Path | None, *, summary: bool, cluster: Mapping[str, Any] | None) -> None:
    """`cluster`: its settings, or None to answer here."""
    if out:
        outputs.check_target(out, job.file)
    with open_journal(out) if out else nullcontext() as journal:
        columns = Columns.parse(job.columns)
        if not job.file.is_file():  # before the model's long load
            raise UserError(f"{job.file} is not a file.")
        backend = PredictionBackend(job.model, job.device, job.precision, cluster)
        predictor = backend.predictor
        answer = partial(backend.answer, partial(Predictor.predict_grouped, explain=job.explain))
        further = predictor.answer_fields
        rows = rows_for(lambda raw: read_rows(job.file, replace(columns, raw=raw)), str(job.file), further, job.terms)
        for sentence in rows.source:
            log.info("%s", sentence)
        terms, failures = TermSummary(predictor.labels, predictor.manifest.label_set), _Failures()
        bar = progress_bar(hidden=out is None and sys.stdout.isatty())
        types = outputs.output_types(rows.types, predictor.labels, further, explain=job.explain)
        answered = _outputs(rows.chunks(explain=job.explain), answer, journal, job.identity(backend) if journal else "")
        with outputs.writer(out, types) as write, bar, closing(answered):
            task = bar.add_task("Rows", total=rows.count)
            for records in answered:
                write(records)
                failures.add(records)
                if summary:
                    terms.add(records)
                bar.advance(task, len(records))
            if cause := failures.cause_of_all(rows):
                if journal:
                    journal.discard()
                raise UserError(f"No row of {job.file} could be answered. {cause}")
    if failures.rows:
        log.warning("%d of %d rows have an `error`.", failures.rows, rows.count)
    if summary:
        show_tables([terms.table()], stderr=out is None)
