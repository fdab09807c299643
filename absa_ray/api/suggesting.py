"""What `suggest` does with its arguments."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from absa_ray.api.arguments import Location, ModelArgument
from absa_ray.cluster.backend import PredictionBackend
from absa_ray.data.records import Sentence
from absa_ray.data.splits import without
from absa_ray.data.texts import read_texts
from absa_ray.errors import UserError
from absa_ray.io.storage import local_path
from absa_ray.io.workbook import fits_a_cell
from absa_ray.io.writing import full_disk_as_user_error, whole_file
from absa_ray.labelling import sheets as forms
from absa_ray.labelling.selection import choose
from absa_ray.labelling.teacher import model_labelled, texts_for

log = logging.getLogger(__name__)


def _skipped(path: Path, columns: str | None) -> list[Sentence]:
    """It may have the export's columns, or those that `suggest` writes."""
    try:
        return read_texts(path, columns, with_aspects=False, quiet=True)
    except UserError:
        return read_texts(path, None, with_aspects=False, quiet=True)


def _refuse_to_replace(*paths: Path) -> None:
    if taken := [path for path in paths if path.exists()]:
        raise UserError(f"{taken[0]} has appeared meanwhile, and may hold somebody's work. Choose another --out.")


def suggest(
    model: ModelArgument,
    file: Location,
    out: Location,
    *,
    count: int = 100,
    columns: str | None = None,
    skip: Sequence[Location] = (),
    device: str | None = None,
    precision: str | None = None,
    cluster: Mapping[str, Any] | None = None,
) -> list[Path]:
    """Gives the files that it wrote. It replaces none."""
    file, out = local_path(file, "FILE"), local_path(out, "--out")
    files, backend = forms.files_of(out), PredictionBackend(model, device, precision, cluster)
    manifest = backend.manifest
    labelled = [one for path in skip for one in _skipped(local_path(path, "--skip"), columns)]
    every = texts_for(manifest, file, columns)
    new = without([one for one, seen in zip(every, manifest.seen(every)) if not seen], labelled)
    if len(new) < len(every):
        log.info("Of %d reviews, %d have trained the model or are skipped.", len(every), len(every) - len(new))
    fitting = [one for one in new if len(files) > 1 or fits_a_cell(one.text)]
    if len(fitting) < len(new):
        log.warning("%d reviews are too long for a cell, and are not considered.", len(new) - len(fitting))
    if not fitting:
        raise UserError(f"{file} has no review left to suggest.")
    if len(fitting) < count:
        log.warning("Only %d reviews are left to suggest, not %d.", len(fitting), count)
    chosen = choose(model_labelled(backend, fitting), count)
    with full_disk_as_user_error(out), ExitStack() as drafts:
        for path, content in zip(files, forms.contents(out, chosen, manifest.id)):
            drafts.enter_context(whole_file(path, partial(_refuse_to_replace, path))).write_bytes(content)
        _refuse_to_replace(*files)  # tasks and their interface appear together, or neither does
    log.info("%d reviews with %d aspects, the most useful first.", len(chosen), sum(len(one.aspects) for one in chosen))
    return files
