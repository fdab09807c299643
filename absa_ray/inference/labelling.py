"""A model's labels for texts, with its probabilities: what a student learns from, and what `suggest` ranks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from absa_ray.data.records import ASPECTS, WITH_OPINION, Aspect, Sentence
from absa_ray.evaluation.calibration import softmax
from absa_ray.inference.finding import as_labelled, find
from absa_ray.inference.forward import FeaturizedSentences
from absa_ray.inference.predictor import Predictor
from absa_ray.models.extractor.model import Extractor


def label_records(predictor: Predictor, records: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """In and out go `Sentence`s' records. A finder finds their aspects; any other model judges those that they have."""
    manifest, model = predictor.manifest, predictor.model
    sentences = predictor.parsed(list(map(Sentence.from_record, records)))

    def judged(aspect: Aspect, logits: np.ndarray) -> Aspect:
        shares = dict(zip(manifest.labels, softmax(logits / manifest.temperature).round(4).tolist()))
        scores = tuple(shares.get(name, 0.0) for name in manifest.declared_labels)
        return replace(aspect, label=manifest.labels[logits.argmax()], scores=scores)

    labelled = []
    if isinstance(model, Extractor):
        partly = ASPECTS not in model.assets.documents["marked"]["kinds"]
        for sentence, found in zip(sentences, find(model, sentences, with_tags=True)):
            own = as_labelled(model, sentence, found)
            marks = own.complete - {ASPECTS} | {WITH_OPINION} if partly else own.complete
            aspects = tuple(judged(one.aspect, one.logits) for one in found.aspects)
            labelled.append(replace(own, aspects=aspects, complete=marks, soft_tags=tuple(sorted(found.tags))))
    else:
        logits = iter(FeaturizedSentences(model, sentences).predict().logits)
        for sentence in sentences:
            aspects = tuple(judged(Aspect(one.term, *one.span), next(logits)) for one in sentence.aspects)
            labelled.append(Sentence(sentence.text, aspects, complete=frozenset(), soft_tags=()))
    return [sentence.to_record() for sentence in labelled]
