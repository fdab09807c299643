"""`suggest`: pick the reviews to label next, and write them with the model's labels for a person to check."""

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

from absa_ray.api.arguments import DataArgument, Location, ModelArgument, Pairs, as_flag, data_location, log_progress
from absa_ray.bundle.manifest import Manifest
from absa_ray.cluster.backend import PredictionBackend
from absa_ray.data.problems import counted
from absa_ray.data.records import Sentence
from absa_ray.data.splits import text_key, without
from absa_ray.data.texts import read_texts
from absa_ray.errors import UserError
from absa_ray.io.storage import local_path
from absa_ray.io.workbook import fits_a_cell
from absa_ray.io.writing import full_disk_as_user_error, whole_file
from absa_ray.labelling import sheets
from absa_ray.labelling.selection import choose
from absa_ray.labelling.teacher import model_labelled, texts_for

log = logging.getLogger(__name__)


def _are(reviews: int) -> str:
    return counted(reviews, "review is", "reviews are")


def _skipped(path: Path, columns: str | None) -> list[Sentence]:
    """Read a file of reviews to skip. It may have the export's columns, or those that `suggest` writes."""
    try:
        return read_texts(path, columns, with_aspects=False, quiet=True)
    except UserError:
        return read_texts(path, None, with_aspects=False, quiet=True)


def _refuse_to_replace(*paths: Path) -> None:
    if taken := [path for path in paths if path.exists()]:
        raise UserError(f"{taken[0]} has appeared meanwhile, and may hold somebody's work. Choose another --out.")


def _low_rated(file: Path, columns: str | None, stars: str | None) -> set[str]:
    from absa_ray.insights.reviews import Breakdown, read_export

    try:
        export = read_export(file, columns, Breakdown(stars=stars))
    except UserError as error:
        if stars:
            raise
        log.warning("No ratings are used. %s", error)
        return set()
    return set(map(text_key, export.rows["text"][export.low_rated]))


def _candidates(manifest: Manifest, file: Path, columns: str | None, skipped: Sequence[Location]) -> list[Sentence]:
    labelled = [one for path in skipped for one in _skipped(local_path(path, "--skip"), columns)]
    every = texts_for(manifest, file, columns)
    new = without([one for one, seen in zip(every, manifest.seen(every)) if not seen], labelled)
    if len(new) < len(every):
        log.info("%s left out: the model trained on the same text, or --skip has it.", _are(len(every) - len(new)))
    return new


def _fitting(sentences: list[Sentence]) -> list[Sentence]:
    fitting = [one for one in sentences if fits_a_cell(one.text)]
    if len(fitting) < len(sentences):
        log.warning("%s too long for a cell, and left out.", _are(len(sentences) - len(fitting)))
    return fitting


def suggest(
    model: ModelArgument,
    reviews: DataArgument,
    out: Location,
    *,
    rows: int = 100,
    topics: Location | None = None,
    random: bool = False,
    stars: str | None = None,
    columns: Pairs = None,
    skip: Location | Sequence[Location] | None = None,
    device: str | None = None,
    precision: str | None = None,
    cluster: Mapping[str, Any] | None = None,
) -> list[Path]:
    """Write `rows` reviews to `out`, a new .xlsx file or a .json file for Label Studio. Return the files written.

    With `topics`, the sheet has a column for each topic. With `random`, it is a random sample and not the most useful
    reviews. The reviews in the files `skip` are left out. The rest is as for `analyze`.
    """
    from absa_ray.insights import sampling
    from absa_ray.insights.topic_labels import TopicLabeller

    log_progress()
    if rows < 1:
        raise UserError("rows must be at least 1.")
    file, out, columns = local_path(data_location(reviews), "FILE"), local_path(out, "--out"), as_flag(columns)
    skipped = [skip] if isinstance(skip, str | os.PathLike) else skip or ()
    files, backend = sheets.files_of(out), PredictionBackend(model, device, precision, cluster)
    manifest, drawn = backend.manifest, None
    labeller = None if topics is None else TopicLabeller(backend, local_path(topics, "--topics"))
    if labeller and len(files) > 1:
        raise UserError("A sheet of topics is a workbook, so --out must end in .xlsx.")
    if labeller and random:
        if skipped:
            raise UserError("With --skip the sample would not be random. Raise --rows: the first rows stay the same.")
        population = sampling.population(file, columns, manifest)
        candidates = [Sentence(one.text, (), id=one.id) for one in sampling.draw(population, rows).itertuples()]
        drawn = sampling.origin(population)
    else:
        candidates = _candidates(manifest, file, columns, skipped)
        candidates = candidates if len(files) > 1 else _fitting(candidates)
        candidates = Random(0).sample(candidates, min(rows, len(candidates))) if random else candidates
    if not candidates:
        raise UserError(f"{file} has no review left to suggest.")
    if len(candidates) < rows:
        log.warning("Only %s left to suggest, not %d.", _are(len(candidates)), rows)
    if random:
        chosen = candidates if labeller else model_labelled(backend, candidates)
    else:
        low_rated = _low_rated(file, columns, stars)
        chosen = choose(model_labelled(backend, candidates), rows, low_rated)
    if labeller:
        contents = partial(sheets.topic_sheet, list(zip(chosen, labeller(chosen))), labeller.topics, manifest.id, drawn)
        labels = counted(len(labeller.topics), "topic")
    else:
        contents = partial(sheets.contents, out, chosen, manifest.id)
        labels = counted(sum(len(one.aspects) for one in chosen), "aspect")
        if opinions := sum(len(one.opinions) for one in chosen):
            labels += f" and {counted(opinions, 'opinion')} about no named aspect"
    with full_disk_as_user_error(out), ExitStack() as drafts:  # a workbook is made in temporary files
        for path, content in zip(files, contents()):
            drafts.enter_context(whole_file(path, partial(_refuse_to_replace, path))).write_bytes(content)
        _refuse_to_replace(*files)  # tasks and their interface appear together, or neither does
    log.info(
        "Chose %s with %s, %s.",
        counted(len(chosen), "review"),
        labels,
        "at random" if random else "the most useful first",
    )
    return files
