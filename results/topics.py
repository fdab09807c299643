"""python -m results.topics scores the topics of terms against the categories of SemEval-2016's targets."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any
from unittest.mock import patch

import pandas as pd

from absa_ray.data.dataset import SplitConfig, read_dataset
from absa_ray.data.records import Sentence
from absa_ray.insights import EMBEDDER, topics
from absa_ray.insights.embedding import Embedder
from results import tables


def _targets(sentences: Sequence[Sentence]) -> pd.DataFrame:
    """A category is ENTITY#ATTRIBUTE, and a term can only tell the entity."""
    pairs = [(one.term, one.category) for sentence in sentences for one in sentence.aspects if one.category]
    return pd.DataFrame(
        [(term, category.partition("#")[0].lower()) for term, category in pairs], columns=["term", "gold"]
    )


def _row(targets: pd.DataFrame, embed: topics.Embed, named: bool) -> dict[str, Any]:
    """A topic that was found counts as its commonest category."""
    grouping = topics.Grouping({}, tuple(sorted(set(targets["gold"])))) if named else None
    topic = targets["term"].map(topics.assign(targets["term"].tolist(), embed, grouping))
    said = topic if named else targets.groupby(topic)["gold"].transform(lambda gold: gold.mode()[0])
    placed = topic != topics.OTHER
    right = placed & (said == targets["gold"])
    shares = {"Placed": placed.mean(), "Right, of those": right[placed].mean(), "Right, of all": right.mean()}
    shares["Commonest category"] = max(Counter(targets["gold"]).values()) / len(targets)
    return {"Topics": topic[placed].nunique()} | {name: f"{100 * share:.1f}" for name, share in shares.items()}


def _rows() -> Iterator[dict[str, Any]]:
    splits, embed = read_dataset("rest16").split(SplitConfig(train_on_dev=True)), Embedder(EMBEDDER)
    train, test = _targets(splits.folds[0][0]), _targets(splits.test)
    for title, name, tried in (("The six names", "RELATED", (0.2, 0.3, 0.4)), ("Found", "SYNONYM", (0.55, 0.63, 0.7))):
        cases = [("train", train, least) for least in tried] + [("test", test, getattr(topics, name))]
        for split, targets, least in cases:
            with patch.object(topics, name, least):
                yield {"Grouping": title, "Split": split, "Least cosine": least} | _row(
                    targets, embed, name == "RELATED"
                )


if __name__ == "__main__":
    tables.store("topics", pd.DataFrame(_rows()))
