"""Turn predictions into a table of mentions: a row for each aspect and each unnamed opinion of each review."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pandas as pd

from absa_ray.bundle.manifest import Manifest
from absa_ray.data.records import LABELS
from absa_ray.data.spans.markup import rendered
from absa_ray.errors import UserError
from absa_ray.inference.prediction import AspectPrediction, OpinionPrediction, Prediction
from absa_ray.insights.quotes import quote
from absa_ray.insights.reviews import FAILED, NO_ASPECT, READ, Export

NEGATIVE, POSITIVE = "negative", "positive"
_COLUMNS = ["review", "term", "start", "end", "label", "score", "confidence", "opinions", "topic_vector"]


def _mention(review: int, aspect: AspectPrediction) -> tuple[Any, ...]:
    assert aspect.term and aspect.label and aspect.scores  # an extracted aspect has no error
    opinions = tuple((one.start, one.end) for one in aspect.opinions or ())
    named = rendered(aspect.term).text, aspect.start, aspect.end, aspect.label
    return review, *named, aspect.scores[aspect.label], aspect.confidence, opinions, aspect.topic_vector


def _unnamed(review: int, opinion: OpinionPrediction) -> tuple[Any, ...]:
    span, words = (opinion.start, opinion.end), () if opinion.implicit else ((opinion.start, opinion.end),)
    scores = opinion.scores[opinion.label], opinion.confidence
    return review, "", *span, opinion.label, *scores, words, opinion.topic_vector


def collect(export: Export, predictions: Iterable[Prediction]) -> tuple[Export, pd.DataFrame]:
    """Return the export with each row's outcome, and a table of mentions, from a prediction for each of its `texts`.

    A mention's `review` is the index of its row, and its `opinions` are offsets. An unnamed opinion has an empty
    `term`, and its `start` and `end` are those of its evidence.
    """
    status, detail = export.rows["status"].tolist(), export.rows["detail"].tolist()
    found: list[tuple[Any, ...]] = []
    having = defaultdict[str, list[int]](list)
    for review, text in export.rows["text"][export.rows["status"] == READ].items():
        having[text].append(review)
    for text, prediction in zip(export.texts, predictions, strict=True):
        for review in having[text]:
            if prediction.error:
                status[review], detail[review] = FAILED, prediction.error
                continue
            status[review] = READ if prediction.aspects or prediction.opinions else NO_ASPECT
            found += (_mention(review, aspect) for aspect in prediction.aspects)
            found += (_unnamed(review, opinion) for opinion in prediction.opinions or ())
    mentions = pd.DataFrame(sorted(found, key=lambda one: one[0]), columns=_COLUMNS)
    mentions = mentions.astype({"review": int, "term": object, "label": object})
    texts = export.rows["text"].tolist()
    mentions["words"] = [
        tuple(" ".join(rendered(texts[review][start:end]).text.lower().split()) for start, end in opinions)
        for review, opinions in zip(mentions["review"], mentions["opinions"])
    ]
    return replace(export, rows=export.rows.assign(status=status, detail=detail)), mentions


def sides_of(manifest: Manifest) -> dict[str, str]:
    """Map the model's labels to those of the findings. Ordered grades become negative, neutral or positive."""
    if not (polarities := manifest.label_set.polarities):
        raise UserError(
            f"analyze cannot tell which of the labels {', '.join(manifest.labels)} mean criticism. "
            "Train with --ordered, or with labels called negative and positive."
        )
    if not manifest.ordered:
        return {label: label for label in manifest.labels}
    return {label: LABELS[1 + (polarities[label] > 0) - (polarities[label] < 0)] for label in manifest.labels}


def quoted(export: Export, mentions: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    """Add each mention's `quote`. If the model's labels are grades, they move to `grade`, and their sides stay."""
    if manifest.ordered:
        mentions = mentions.assign(
            grade=mentions["label"], label=mentions["label"].map(sides_of(manifest)).astype(object)
        )
    texts, places = export.rows["text"].tolist(), zip(mentions["start"], mentions["end"])
    cut = map(quote, map(texts.__getitem__, mentions["review"]), places, mentions["opinions"], mentions["term"] != "")
    return mentions.assign(quote=pd.Series(list(cut), mentions.index, dtype=object))
