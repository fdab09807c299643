"""Have a model label a file's texts. Its labels stay in the cache, so no later command asks for them again."""

import logging
import os
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from absa_ray.bundle.files import read_pinned
from absa_ray.bundle.manifest import Manifest
from absa_ray.cluster.backend import PredictionBackend
from absa_ray.cluster.resources import ClusterSettings
from absa_ray.config import digest
from absa_ray.data.dataset import WHOLE, Dataset
from absa_ray.data.labelled import LabelledFile
from absa_ray.data.records import Sentence
from absa_ray.data.texts import read_texts
from absa_ray.errors import UserError
from absa_ray.inference.journal import open_journal
from absa_ray.inference.labelling import label_records
from absa_ray.inference.rows import CANNOT_FIND
from absa_ray.io.storage import cache_folder
from absa_ray.models.registry import finds_aspects
from absa_ray.run_config import Teacher

log = logging.getLogger(__name__)

_VERSION = 2  # raise it when the chunks or their answers change
_NEWS_SECONDS = 30


def texts_for(manifest: Manifest, file: Path, columns: str | None, option: str = "--columns") -> list[Sentence]:
    if finds_aspects(manifest.config.model.name):
        return read_texts(file, columns, with_aspects=False, option=option)
    try:
        return read_texts(file, columns, with_aspects=True, option=option)
    except UserError as error:
        raise UserError(f"{error} (The file must name its aspects, since {CANNOT_FIND}.)") from None


def model_labelled(backend: PredictionBackend, texts: list[Sentence]) -> list[Sentence]:
    records = [one.to_record() for one in texts]
    identity = digest([_VERSION, backend.identity, records])
    answers, told = [], time.monotonic()
    with open_journal(cache_folder() / "labels" / identity, keep=True, wait=True) as journal:
        for some in journal.over_texts(identity, records, partial(backend.answer, label_records)):
            answers += some
            if time.monotonic() - told > _NEWS_SECONDS:
                told = time.monotonic()
                log.info("The model has labelled %d of %d texts.", len(answers), len(texts))
    return [
        replace(Sentence.from_record(answer | {"text": one.text}), id=one.id, label_set=backend.manifest.label_set)
        for one, answer in zip(texts, answers, strict=True)
    ]


def teacher_dataset(teacher: Teacher, resources: ClusterSettings) -> Dataset:
    """The teacher's labels for its texts. They are made across the cluster at RAY_ADDRESS, if there is one."""
    joined = os.environ.get("RAY_ADDRESS", "local") != "local"
    cluster = resources.model_dump(include=set(ClusterSettings.model_fields)) if joined else None
    backend = PredictionBackend(read_pinned(teacher), teacher.device, teacher.precision, cluster)
    file = Path(teacher.texts)
    sentences = model_labelled(backend, texts_for(backend.manifest, file, teacher.columns, "--text-columns"))
    labelled = LabelledFile(file, sentences, list(range(1, len(sentences) + 1)))
    return Dataset(f"{file.name} (model-labelled)", {WHOLE: labelled})
