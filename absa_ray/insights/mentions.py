"""From the model's answers to a table of mentions."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pandas as pd

from absa_ray.data.spans.markup import rendered
from absa_ray.insights.reviews import FAILED, NO_ASPECT, READ, Export

_COLUMNS = ["review", "term", "start", "end", "label", "score", "confidence", "opinions"]


def _mention(review: int, aspect: dict[str, Any]) -> tuple[Any, ...]:
    opinions = tuple((one["start"], one["end"]) for one in aspect.get("opinions", ()))
    named = rendered(aspect["term"]).text, aspect["start"], aspect["end"], aspect["label"]
    return review, *named, aspect["scores"][aspect["label"]], aspect["confidence"], opinions


def collect(export: Export, answers: Iterable[dict[str, Any]]) -> tuple[Export, pd.DataFrame]:
    """`answers`: of `predict_grouped`, one for each of its `texts`.

    Gives the export with each row's outcome, and the mentions. Their `review` is the index of their row, and
    `opinions` holds offsets.
    """
    status, detail = export.rows["status"].tolist(), export.rows["detail"].tolist()
    found: list[tuple[Any, ...]] = []
    having = defaultdict[str, list[int]](list)
    for review, text in export.rows["text"][export.rows["status"] == READ].items():
        having[text].append(review)
    for text, answer in zip(export.texts, answers, strict=True):
        for review in having[text]:
            if "error" in answer:
                status[review], detail[review] = FAILED, answer["error"]
                continue
            [aspects] = answer["aspects"]
            status[review] = READ if aspects else NO_ASPECT
            found += (_mention(review, aspect) for aspect in aspects)
    mentions = pd.DataFrame(sorted(found, key=lambda one: one[0]), columns=_COLUMNS)
    mentions = mentions.astype({"review": int, "term": object, "label": object})
    texts = export.rows["text"].tolist()
    mentions["words"] = [
        tuple(" ".join(rendered(texts[review][start:end]).text.lower().split()) for start, end in opinions)
        for review, opinions in zip(mentions["review"], mentions["opinions"])
    ]
    return replace(export, rows=export.rows.assign(status=status, detail=detail)), mentions
