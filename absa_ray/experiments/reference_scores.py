"""What a run's parent and teacher score on its own dev and test texts, so that the report can set them beside it."""

import logging
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from absa_ray.bundle.files import read_pinned
from absa_ray.errors import UserError
from absa_ray.evaluation.metrics import SplitResults, split_scores
from absa_ray.experiments.store.folder import ExperimentFolder
from absa_ray.inference.predictor import Predictor
from absa_ray.inference.scoring import predict_labelled
from absa_ray.run_config import Teacher

if TYPE_CHECKING:
    from absa_ray.experiments.session import Session

log = logging.getLogger(__name__)

_FOLDER = "sources"


class SourceScores(NamedTuple):
    id: str
    seen: int  # the scored texts that it was trained on
    scores: dict[str, Any]
    predictions: SplitResults


def _name(role: str, fingerprint: str, split: str) -> str:
    return f"{role}-{fingerprint}-{split}.json"


def read_source_scores(folder: ExperimentFolder, role: str, fingerprint: str, split: str) -> SourceScores | None:
    """None if they are absent or damaged. The next command then makes them."""
    try:
        stored = (folder.out / _FOLDER).read_json(_name(role, fingerprint, split))
        return SourceScores(**stored | {"predictions": SplitResults.from_record(stored["predictions"])})
    except (FileNotFoundError, UserError, KeyError, TypeError, ValueError):
        return None


def score_sources(session: "Session") -> None:
    sources = session.experiment.config().reference_models

    @cache
    def predictor(role: str) -> Predictor:
        log.info("Scoring the %s on the same texts.", role)
        source = sources[role]
        how = source.model_dump(include={"device", "precision"}) if isinstance(source, Teacher) else {}
        return Predictor.of(read_pinned(source), **how)

    for dataset, splits in zip(session.datasets, session.splits):
        for role, source in sources.items():
            for split, sentences in (("dev", splits.dev), ("test", splits.test)):
                its_own_labels = role == "teacher" and sentences and sentences[0].soft_tags is not None
                if (
                    not sentences
                    or its_own_labels
                    or read_source_scores(session.folder, role, dataset.fingerprint, split)
                ):
                    continue
                predictions = predict_labelled(predictor(role), sentences)
                seen = sum(predictor(role).manifest.seen(sentences))
                found = SourceScores(source.id, seen, split_scores(sentences, predictions), predictions)
                stored = found._asdict() | {"predictions": predictions.to_record()}
                (session.folder.out / _FOLDER).write_json(_name(role, dataset.fingerprint, split), stored, indent=None)
