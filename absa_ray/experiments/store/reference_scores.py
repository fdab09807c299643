"""What an experiment's parent and teacher score on its dev and test texts, for the report to set beside its runs."""

import logging
from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

from absa_ray.bundle.files import read_pinned
from absa_ray.data.dataset import Splits
from absa_ray.data.pool import Data
from absa_ray.errors import UserError
from absa_ray.evaluation.metrics import SplitResults, SplitScores, split_scores
from absa_ray.experiments.store.folder import ExperimentFolder
from absa_ray.inference.predictor import Predictor
from absa_ray.inference.scoring import predict_labelled
from absa_ray.run_config import RunConfig, Teacher

log = logging.getLogger(__name__)

_FOLDER = "sources"


class ReferenceScores(NamedTuple):
    id: str  # of the parent's or teacher's bundle
    seen: int  # how many of the scored texts it was trained on
    scores: SplitScores
    predictions: SplitResults


def _file_name(role: str, fingerprint: str, split: str) -> str:
    return f"{role}-{fingerprint}-{split}.json"


def read_reference_scores(folder: ExperimentFolder, role: str, fingerprint: str, split: str) -> ReferenceScores | None:
    """Return None if the file is missing or damaged. The next command that runs the experiment writes it again."""
    try:
        stored = (folder.out / _FOLDER).read_json(_file_name(role, fingerprint, split))
        return ReferenceScores(**stored | {"predictions": SplitResults.from_record(stored["predictions"])})
    except (FileNotFoundError, UserError, KeyError, TypeError, ValueError):
        return None


def score_reference_models(
    folder: ExperimentFolder, config: RunConfig, datasets: Sequence[Data], splits: Sequence[Splits]
) -> None:
    """Score the parent and the teacher on each split for which the folder lacks their scores."""
    models = config.reference_models

    @cache
    def predictor(role: str) -> Predictor:
        log.info("Scoring the %s on the same texts.", role)
        model = models[role]
        placement = model.model_dump(include={"device", "precision"}) if isinstance(model, Teacher) else {}
        return Predictor.of(read_pinned(model), **placement)

    for (dataset, parts), role, split in product(zip(datasets, splits), models, ("dev", "test")):
        sentences = getattr(parts, split)
        # A teacher is not scored against its own pseudo-labels.
        pseudo_labelled = role == "teacher" and sentences and sentences[0].soft_tags is not None
        if sentences and not pseudo_labelled and not read_reference_scores(folder, role, dataset.fingerprint, split):
            predictions = predict_labelled(predictor(role), sentences)
            seen = sum(predictor(role).manifest.seen(sentences))
            scores = ReferenceScores(models[role].id, seen, split_scores(sentences, predictions), predictions)
            stored = scores._asdict() | {"predictions": predictions.to_record()}
            (folder.out / _FOLDER).write_json(_file_name(role, dataset.fingerprint, split), stored, indent=None)
