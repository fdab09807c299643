"""`predict`: classify or extract the aspects of every row of a file."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TextIO

from absa_ray.api.arguments import (
    DataArgument,
    Location,
    ModelArgument,
    Pairs,
    Progress,
    as_flag,
    data_location,
    log_progress,
    no_progress,
)
from absa_ray.cluster.backend import PredictionBackend
from absa_ray.data.problems import counted
from absa_ray.data.readers import read_rows
from absa_ray.data.readers.rows import Columns
from absa_ray.data.spans.cleaning import clean
from absa_ray.errors import UserError
from absa_ray.inference import writers
from absa_ray.inference.journal import open_journal
from absa_ray.inference.prediction import Prediction, table_columns
from absa_ray.inference.rows import Rows, rows_for
from absa_ray.inference.topics import Topics, checked_topics, within_limits
from absa_ray.io.output_folder import OutputFolder
from absa_ray.io.storage import file_checksum, local_path, open_folder
from absa_ray.io.tables import Table, TabularResult
from absa_ray.reports.term_summary import TermSummary
from absa_ray.tasks.outputs import Options, Topic

log = logging.getLogger(__name__)

_MOST_DRAWN = 20  # rows


class Predicted(TabularResult):
    """`rows` counts the input's rows, and `failed` those with an `error`. `frame` is None if `out` was given."""

    def __init__(self, rows: int, failed: int, frame: Any, summary: list[Table]) -> None:
        self.rows, self.failed, self.frame, self.summary = rows, failed, frame, summary

    def __repr__(self) -> str:
        return f"Predicted(rows={self.rows}, failed={self.failed})\n{super().__repr__()}".rstrip()

    def _repr_html_(self) -> str:
        return super()._repr_html_() or repr(self)


@dataclass
class _Failures:
    """Counts the rows that have an `error`, and notes whether anything was classified."""

    rows: int = 0
    first_error: str = ""
    any_term_failed: bool = False
    any_classified: bool = False

    def add(self, prediction: Prediction) -> None:
        errors = [error for error in (prediction.error, *(aspect.error for aspect in prediction.aspects)) if error]
        self.rows += bool(errors)
        self.first_error = self.first_error or next(iter(errors), "")
        self.any_term_failed |= bool(errors) and not prediction.error
        self.any_classified |= any(aspect.scores for aspect in prediction.aspects) or bool(prediction.opinions)

    def cause_of_all(self, rows: Rows) -> str | None:
        """Explain why every row failed, or return None if not all did."""
        if self.any_classified or not (self.any_term_failed or self.rows == rows.count):
            return None
        advice = "If the reviews are in another column, name it with --columns text=COLUMN"
        if self.any_term_failed:
            column = f"the column {rows.term_column!r}" if rows.term_column else "a column"
            advice = (
                f"The aspect terms are read from {column}. If it holds something else, leave it unread with "
                "`--columns term=`, or name the right one with --columns term=COLUMN"
            )
        return " ".join([f"The first error is: {self.first_error.rstrip('.')}.", *rows.source[:1], advice])


def _terms(aspects: str | Sequence[str] | None) -> tuple[str, ...]:
    given = [aspects] if isinstance(aspects, str) else aspects or ()
    terms = tuple(term for some in given for part in some.split(",") if (term := clean(part).text))
    if given and not terms:
        raise UserError("--aspects is empty. Give words separated by commas, as in --aspects sound,price")
    return terms


def _topics(given: Location | Topics | None) -> tuple[Topic, ...]:
    if not isinstance(given, str | os.PathLike):
        return checked_topics(given)
    from absa_ray.insights.grouping_file import read_grouping

    grouping = read_grouping(path := local_path(given, "--topics"))
    if grouping.terms:
        raise UserError(f"--topics {path} lists terms, which only `analyze` uses. Give only names and descriptions.")
    if not grouping.described:
        raise UserError(f"--topics {path}: it names no topic.")
    return within_limits(grouping.described)


def _written(chunks: Iterable[list[Prediction]], write: writers.Write) -> Iterator[Prediction]:
    for chunk in chunks:
        write(chunk)
        yield from chunk


def predict(
    model: ModelArgument,
    reviews: DataArgument,
    out: Location | TextIO | None = None,
    *,
    aspects: str | Sequence[str] | None = None,
    topics: Location | Topics | None = None,
    explain: bool = False,
    figures: Location | None = None,
    summary: bool = False,
    columns: Pairs = None,
    device: str | None = None,
    precision: str | None = None,
    cluster: Mapping[str, Any] | None = None,
    progress: Progress = no_progress,
) -> Predicted:
    """Predict every row of a file or a DataFrame, in order. A bad row gets an `error`, and the rest go on.

    `out` is a .jsonl, .csv, .xlsx or .parquet file, or an open stream for JSON Lines. With a file, repeating a stopped
    call resumes it. Without `out`, the result's `frame` is a DataFrame with a row for each aspect and opinion.
    `figures` is a folder in which to draw each aspect's explanation.
    `topics` is a file as for `analyze`, a list of names, or a dict of names and descriptions.
    The other arguments are as for `analyze`.
    """
    log_progress()
    terms, flag, file = _terms(aspects), as_flag(columns), local_path(data_location(reviews), "FILE")
    explain, drawn = explain or figures is not None, list[Prediction]()
    drawings = None if figures is None else OutputFolder(open_folder(figures), "predict")
    options = Options(explain=explain, matrices=bool(drawings), topics=_topics(topics))
    path = local_path(out, "--out") if isinstance(out, str | os.PathLike) else None
    if path:
        writers.check_target(path, file)
    with open_journal(path) if path else nullcontext() as journal:
        named = Columns.parse(flag)
        if not file.is_file():  # check this first, as the model is slow to load
            raise UserError(f"{file} is not a file.")
        backend = PredictionBackend(model, device, precision, cluster)
        predictor = backend.predictor
        fields = predictor.fields_with(options)
        rows = rows_for(lambda raw: read_rows(file, replace(named, raw=raw)), str(file), fields, terms)
        if drawings and rows.count > _MOST_DRAWN:
            raise UserError(f"--figures draws at most {_MOST_DRAWN} rows, and {file} has {rows.count:,}. Choose a few.")
        for sentence in rows.source:
            log.info("%s", sentence)
        types = writers.output_types(rows.types, table_columns(predictor.labels, fields, explain=explain))
        identity = journal and [file_checksum(file), file.suffix, flag, terms]
        chunks = backend.run(rows.chunks(explain=explain), journal, identity, options)
        by_term, failures = TermSummary(predictor.labels, predictor.manifest.label_set), _Failures()
        collected = list[Prediction]()
        with _writer(path or out, types, collected) as write, closing(chunks):
            for prediction in progress(_written(chunks, write), rows.count):
                failures.add(prediction)
                drawn += [prediction] * bool(drawings)
                if summary:
                    by_term.add(prediction)
            if cause := failures.cause_of_all(rows):
                if journal:
                    journal.discard()
                raise UserError(f"No row of {file} could be predicted. {cause}")
    if drawings:
        _draw(drawn, drawings)
    if failures.rows:
        log.warning("%s of %s rows have an `error`.", f"{failures.rows:,}", f"{rows.count:,}")
    frame = writers.as_frame(collected, types) if out is None else None
    return Predicted(rows.count, failures.rows, frame, [by_term.table()] if summary else [])


def _draw(predictions: Sequence[Prediction], output: OutputFolder) -> None:
    from absa_ray.reports.explanations import explanation_plots

    if (aspects := sum(len(one.aspects) for one in predictions)) > 5 * _MOST_DRAWN:
        raise UserError(f"--figures draws at most {5 * _MOST_DRAWN} aspects, and these rows have {aspects:,}.")
    titles = set()
    with output.draft() as draft:
        for plot in explanation_plots(predictions):
            titles.add(plot.title)
            for suffix, content in plot.files.items():
                (draft / f"{plot.title}.{suffix}").write_bytes(content)
    log.info("Drew %s in %s", counted(len(titles), "figure"), output.folder)


def _writer(out: Any, types: writers.Types, collected: list[Prediction]) -> AbstractContextManager[writers.Write]:
    if isinstance(out, Path):
        return writers.writer(out, types)
    return nullcontext(collected.extend if out is None else writers.lines_to(out))
