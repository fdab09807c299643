"""Measure the problems that `analyze` lists. Each command replaces its rows in the docs' table.

python -m results.problems purity MODEL FILE
    FILE has the columns review, industry and gold.
python -m results.problems planted MODEL FILE NAME [STARS]
    FILE has the column review, and NAME says what it reviews. With STARS, plant only in reviews with at most that many.
"""

import json
import random
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

import absa_ray
from absa_ray.inference.prediction import Prediction
from absa_ray.inference.topics import remembering
from absa_ray.insights.findings import Findings, analyse
from absa_ray.insights.grouping import Grouping
from absa_ray.insights.mentions import collect
from absa_ray.insights.reviews import Breakdown, read_export
from absa_ray.tasks.outputs import Options
from results import tables

TOP, PLANTED, SHUFFLES = 10, 0.02, 100


class Analyst:
    """Analyses texts as `analyze` does, but predicts and embeds each text only once."""

    def __init__(self, model: str) -> None:
        self.model, self._predicted = absa_ray.load(model), dict[str, Prediction]()
        self._embed = remembering(self.model.embedder)

    def __call__(self, texts: Sequence[str], topics: Sequence[str] = ()) -> Findings:
        with tempfile.TemporaryDirectory() as scratch:
            pd.DataFrame({"id": range(len(texts)), "text": texts}).to_csv(file := Path(scratch, "in.csv"), index=False)
            export = read_export(file, None, Breakdown())
        new = [text for text in export.texts if text not in self._predicted]
        self._predicted |= zip(
            new, self.model.predictions(({"text": text} for text in new), Options(topic_vectors=True))
        )
        mentions = collect(export, map(self._predicted.__getitem__, export.texts))
        return analyse(*mentions, self.model.manifest, self._embed, Grouping({}, tuple(topics)))


def _purity(problems: Sequence[Sequence[int]], gold: Sequence[set[str]]) -> float:
    """Return the share of the problems' reviews that have their problem's commonest negative gold topic."""
    commonest = (max(Counter(topic for at in own for topic in gold[at]).values(), default=0) for own in problems)
    return 100 * sum(commonest) / sum(map(len, problems))


def purity(analyst: Analyst, reviews: pd.DataFrame) -> list[dict[str, Any]]:
    rows, rng = [], np.random.default_rng(0)
    for title, part in (("All", reviews), ("All but banking", reviews[reviews["industry"] != "Banking"])):
        gold = [{topic for topic, label in json.loads(cell) if label == "negative"} for cell in part["gold"]]
        findings = analyst(part["review"].tolist())
        problems = [one.mentions["review"].tolist() for one in findings.ranking.problems]
        complaining = findings.complaining.index[findings.complaining]
        shuffled = ([rng.choice(complaining, len(own), False) for own in problems[:TOP]] for _ in range(SHUFFLES))
        rows.append(
            {
                "Reviews": title,
                "Reviews in the top ten": sum(map(len, problems[:TOP])),
                "Share on the problem's main topic": f"{_purity(problems[:TOP], gold):.1f}%",
                "The same for random complaining reviews": f"{np.mean([_purity(one, gold) for one in shuffled]):.1f}%",
                "Complaining reviews placed in a problem": f"{len(set().union(*problems)) / len(complaining):.0%}",
            }
        )
    return rows


@cache
def _wordings() -> dict[str, list[str]]:
    return dict(yaml.safe_load((tables.FOLDER / "planted.yaml").read_text()))


def planted(analyst: Analyst, reviews: pd.DataFrame, name: str, stars: str = "") -> list[dict[str, Any]]:
    """Add a sentence to some reviews. The problem is found if most reviews of a top problem are among those."""
    found, counted = 0, []
    hosts = reviews.index[reviews["stars"] <= int(stars)].tolist() if stars else range(len(reviews))
    for problem, wordings in _wordings().items():
        rng, texts = random.Random(problem), reviews["review"].tolist()
        chosen = set(rng.sample(hosts, round(PLANTED * len(texts))))
        for at in chosen:
            sentence = re.sub(r"{(.*?)}", lambda one, rng=rng: rng.choice(one[1].split("|")), rng.choice(wordings))
            texts[at] = f"{texts[at].rstrip('. ')}. {sentence}"
        top = analyst(texts).ranking.problems[:TOP]
        own = [(len(chosen & set(one.mentions["review"])), at, one) for at, one in enumerate(top, 1)]
        hits = [(count, at, one.name) for count, at, one in own if count > one.reviews / 2]
        found, counted = found + bool(hits), counted + [max(hits)[0] / len(chosen)] if hits else counted
        print(f"{problem}: {hits or 'not found'}, of {len(chosen)} planted", flush=True)
    return [
        {
            "Reviews": f"{len(reviews):,} of {name}"
            + (f", planted in those with up to {stars} stars" if stars else ""),
            "Among the top ten": f"{found} of {len(_wordings())}",
            "Planted reviews that it counts": f"{np.mean(counted):.0%}",
        }
    ]


def main(measure: str, model: str, file: str, *arguments: str) -> None:
    reviews = pd.read_csv(file, keep_default_na=False)
    print(rows := {"purity": purity, "planted": planted}[measure](Analyst(model), reviews, *arguments))
    tables.update(f"problems-{measure}", rows, ["Reviews"])


if __name__ == "__main__":
    main(*sys.argv[1:])
