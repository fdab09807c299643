"""Label a file's texts with a model: pseudo-labels for a student to learn from, or for a person to check."""

import logging
import os
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from absa_ray.bundle.files import read_pinned
from absa_ray.bundle.manifest import Manifest
from absa_ray.cluster.backend import PredictionBackend
from absa_ray.cluster.resources import ClusterSettings
from absa_ray.config import digest
from absa_ray.data.dataset import WHOLE, Dataset
from absa_ray.data.labelled import LabelledFile
from absa_ray.data.records import Aspect, Sentence
from absa_ray.data.texts import read_texts
from absa_ray.errors import UserError
from absa_ray.inference.journal import open_journal
from absa_ray.inference.prediction import Prediction, Record
from absa_ray.inference.rows import text_chunks
from absa_ray.io.storage import cache_folder
from absa_ray.run_config import Teacher
from absa_ray.tasks.classification import CANNOT_EXTRACT
from absa_ray.tasks.outputs import Options

log = logging.getLogger(__name__)

_PROGRESS_SECONDS = 30


def texts_for(manifest: Manifest, file: Path, columns: str | None, option: str = "--columns") -> list[Sentence]:
    """Read the texts that a model is to label. For a classifier, the file must name their aspects."""
    if manifest.config.task.extracts:
        return read_texts(file, columns, with_aspects=False, option=option)
    try:
        return read_texts(file, columns, with_aspects=True, option=option)
    except UserError as error:
        raise UserError(f"{error} (The file must name its aspects, since {CANNOT_EXTRACT}.)") from None


def _record(sentence: Sentence, *, with_aspects: bool) -> Record:
    aspects = [Aspect(one.term, *one.span).to_record() for one in sentence.aspects] if with_aspects else None
    return {"text": sentence.text, "aspects": aspects, "tree": sentence.tree and sentence.tree.to_record()}


def model_labelled(backend: PredictionBackend, texts: Sequence[Sentence]) -> list[Sentence]:
    """Return the texts with the model's predictions as their labels. The predictions are cached on disk."""
    manifest = backend.manifest
    with_aspects = not manifest.config.task.extracts
    records = [_record(one, with_aspects=with_aspects) for one in texts]
    key = digest([manifest.id, backend.device, backend.precision, records])
    predictions, last_logged = list[Prediction](), time.monotonic()
    with open_journal(cache_folder() / "labels" / key, keep=True, wait=True) as journal:
        for chunk in backend.run(text_chunks(records), journal, key, Options(soft_tags=True, topic_vectors=True)):
            predictions += chunk
            if time.monotonic() - last_logged > _PROGRESS_SECONDS:
                last_logged = time.monotonic()
                log.info("The model has labelled %s of %s texts.", f"{len(predictions):,}", f"{len(texts):,}")
    return [
        replace(prediction.to_sentence(manifest.label_set), id=one.id)
        for one, prediction in zip(texts, predictions, strict=True)
    ]


def teacher_dataset(teacher: Teacher, resources: ClusterSettings) -> Dataset:
    """Return the teacher's texts with its pseudo-labels. If RAY_ADDRESS is set, that cluster predicts them."""
    joined = os.environ.get("RAY_ADDRESS", "local") != "local"
    cluster = resources.model_dump(include=set(ClusterSettings.model_fields)) if joined else None
    backend = PredictionBackend(read_pinned(teacher), teacher.device, teacher.precision, cluster)
    file = Path(teacher.texts)
    sentences = model_labelled(backend, texts_for(backend.manifest, file, teacher.columns, "--text-columns"))
    labelled = LabelledFile(file, sentences, list(range(1, len(sentences) + 1)))
    return Dataset(f"{file.name} (model-labelled)", {WHOLE: labelled})
