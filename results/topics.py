"""Score the discovered topics against SemEval-2016's categories: python -m results.topics"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any
from unittest.mock import patch

import pandas as pd

from absa_ray.data.dataset import SplitConfig, read_dataset
from absa_ray.data.records import Sentence
from absa_ray.inference.topics import OTHER, Embed
from absa_ray.insights import EMBEDDER, topics
from absa_ray.insights.grouping import OVERALL
from absa_ray.models.encoders.embedder import Embedder
from results import tables


def _targets(sentences: Sequence[Sentence]) -> pd.DataFrame:
    """Return each aspect's term and entity. A category is ENTITY#ATTRIBUTE, but a term can only tell the entity."""
    pairs = [(one.term, one.category) for sentence in sentences for one in sentence.aspects if one.category]
    return pd.DataFrame(
        [(term, category.partition("#")[0].lower()) for term, category in pairs], columns=["term", "gold"]
    )


def _row(targets: pd.DataFrame, embed: Embed) -> dict[str, Any]:
    """Score one grouping. A discovered topic has no entity's name, so it counts as its most common entity."""
    topic = targets["term"].map(topics.assign(targets["term"].tolist(), embed))
    predicted = targets.groupby(topic)["gold"].transform(lambda gold: gold.mode()[0])
    placed = ~topic.isin([OTHER, OVERALL])
    right = placed & (predicted == targets["gold"])
    shares = {"Placed": placed.mean(), "Correct among placed": right[placed].mean(), "Correct among all": right.mean()}
    shares["Majority entity"] = max(Counter(targets["gold"]).values()) / len(targets)
    return {"Topics": topic[placed].nunique()} | {name: f"{100 * share:.1f}" for name, share in shares.items()}


def _rows() -> Iterator[dict[str, Any]]:
    splits, embed = read_dataset("rest16").split(SplitConfig(train_on_dev=True)), Embedder(EMBEDDER)
    train, test = _targets(splits.folds[0][0]), _targets(splits.test)
    cases = [("train", train, threshold) for threshold in (0.55, 0.63, 0.7)] + [("test", test, topics.SYNONYM)]
    for split, targets, threshold in cases:
        with patch.object(topics, "SYNONYM", threshold):
            yield {"Split": split, "Cosine threshold": threshold} | _row(targets, embed)


if __name__ == "__main__":
    tables.store("topics", pd.DataFrame(_rows()))
