"""`suggest`: pick the reviews to label next, and write them with the model's labels for a person to check."""

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from absa_ray.api.arguments import DataArgument, Location, ModelArgument, Pairs, as_flag, data_location, log_progress
from absa_ray.cluster.backend import PredictionBackend
from absa_ray.data.problems import counted
from absa_ray.data.records import Sentence
from absa_ray.data.splits import without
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


def suggest(
    model: ModelArgument,
    reviews: DataArgument,
    out: Location,
    *,
    rows: int = 100,
    columns: Pairs = None,
    skip: Location | Sequence[Location] | None = None,
    device: str | None = None,
    precision: str | None = None,
    cluster: Mapping[str, Any] | None = None,
) -> list[Path]:
    """Write `rows` reviews to `out`, a new .xlsx file or a .json file for Label Studio. Return the files written.

    The reviews in the files `skip` are left out. The rest is as for `analyze`.
    """
    log_progress()
    if rows < 1:
        raise UserError("rows must be at least 1.")
    file, out, columns = local_path(data_location(reviews), "FILE"), local_path(out, "--out"), as_flag(columns)
    skipped = [skip] if isinstance(skip, str | os.PathLike) else skip or ()
    files, backend = sheets.files_of(out), PredictionBackend(model, device, precision, cluster)
    manifest = backend.manifest
    labelled = [one for path in skipped for one in _skipped(local_path(path, "--skip"), columns)]
    every = texts_for(manifest, file, columns)
    new = without([one for one, seen in zip(every, manifest.seen(every)) if not seen], labelled)
    if len(new) < len(every):
        log.info("%s left out: the model trained on the same text, or --skip has it.", _are(len(every) - len(new)))
    fitting = [one for one in new if len(files) > 1 or fits_a_cell(one.text)]
    if len(fitting) < len(new):
        log.warning("%s too long for a cell, and left out.", _are(len(new) - len(fitting)))
    if not fitting:
        raise UserError(f"{file} has no review left to suggest.")
    if len(fitting) < rows:
        log.warning("Only %s left to suggest, not %d.", _are(len(fitting)), rows)
    chosen = choose(model_labelled(backend, fitting), rows)
    with full_disk_as_user_error(out), ExitStack() as drafts:
        for path, content in zip(files, sheets.contents(out, chosen, manifest.id)):
            drafts.enter_context(whole_file(path, partial(_refuse_to_replace, path))).write_bytes(content)
        _refuse_to_replace(*files)  # tasks and their interface appear together, or neither does
    aspects = counted(sum(len(one.aspects) for one in chosen), "aspect")
    if opinions := sum(len(one.opinions) for one in chosen):
        aspects += f" and {counted(opinions, 'opinion')} about no named aspect"
    log.info("Chose %s with %s, the most useful first.", counted(len(chosen), "review"), aspects)
    return files
