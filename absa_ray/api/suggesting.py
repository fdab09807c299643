"""What `suggest` does with its arguments."""

import logging
from collections.abc import Sequence
from pathlib import Path

from absa_ray.cluster.answering import Answerer
from absa_ray.data.records import Sentence
from absa_ray.data.splits import without
from absa_ray.data.texts import read_texts
from absa_ray.errors import UserError
from absa_ray.experiments.teaching import model_labelled, texts_for
from absa_ray.inference.bundle import find_bundle, read_manifest
from absa_ray.reporting.workbook import fits_a_cell
from absa_ray.storage import open_folder
from absa_ray.suggestions import forms
from absa_ray.suggestions.choice import choose

log = logging.getLogger(__name__)


def _skipped(path: Path, columns: str | None) -> list[Sentence]:
    """It may have the export's columns, or those that `suggest` writes."""
    try:
        return read_texts(path, columns, with_aspects=False, quiet=True)
    except UserError:
        return read_texts(path, None, with_aspects=False, quiet=True)


def suggest(
    answerer: Answerer, file: Path, count: int, out: Path, columns: str | None, skip: Sequence[Path]
) -> list[Path]:
    """Gives the files that it wrote."""
    files, manifest = forms.files_of(out), read_manifest(find_bundle(answerer.model))
    labelled = [one for path in skip for one in _skipped(path, columns)]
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
    chosen = choose(model_labelled(answerer, manifest, fitting), count)
    for path, content in zip(forms.files_of(out), forms.contents(out, chosen, manifest.id)):
        open_folder(path.parent).write(path.name, content)
    log.info("%d reviews with %d aspects, the most useful first.", len(chosen), sum(len(one.aspects) for one in chosen))
    return files
