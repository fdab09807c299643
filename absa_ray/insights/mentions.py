"""From the model's answers to a table of mentions."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pandas as pd

from absa_ray.insights.reviews import FAILED, NO_ASPECT, READ, Export

_COLUMNS = ["review", "term", "start", "end", "label", "score", "confidence", "opinions"]


def collect(export: Export, answers: Iterable[dict[str, Any]]) -> tuple[Export, pd.DataFrame]:
    """`answers`: of `predict_grouped`, one for each row that is to be read.

    Gives the export with each row's outcome, and the mentions. Their `review` is the index of their row, and
    `opinions` holds offsets.
    """
    status, detail, found = export.rows["status"].tolist(), export.rows["detail"].tolist(), []
    for review, answer in zip(export.rows.index[export.rows["status"] == READ], answers, strict=True):
        if "error" in answer:
            status[review], detail[review] = FAILED, answer["error"]
            continue
        [aspects] = answer["aspects"]
        status[review] = READ if aspects else NO_ASPECT
        for aspect in aspects:
            opinions = tuple((one["start"], one["end"]) for one in aspect.get("opinions", ()))
            named = [aspect[name] for name in ("term", "start", "end", "label")]
            found.append((review, *named, aspect["scores"][aspect["label"]], aspect["confidence"], opinions))
    mentions = pd.DataFrame(found, columns=_COLUMNS).astype({"review": int, "term": object, "label": object})
    texts = export.rows["text"].tolist()
    mentions["words"] = [
        tuple(" ".join(texts[review][start:end].lower().split()) for start, end in opinions)
        for review, opinions in zip(mentions["review"], mentions["opinions"])
    ]
    return replace(export, rows=export.rows.assign(status=status, detail=detail)), mentions
