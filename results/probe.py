"""Classify the four case studies of GDD's paper with a run's model: python -m results.probe FOLDER"""

import sys
from collections.abc import Iterator
from typing import Any

import pandas as pd

import absa_ray
from absa_ray.data.dataset import read_dataset
from absa_ray.inference.predictor import Predictor
from results import tables

# The paper's Table 4: a phrase that identifies each sentence in rest14's test split, and its aspect.
_CASES = {
    "away from the salmon": "specials",
    "on par with other Japanese": "food",
    "a bit more friendly": "staff",
    "not drowned in sauce": "sauce",
}


def cases(predictor: Predictor) -> Iterator[dict[str, Any]]:
    sentences = read_dataset("rest14").for_classification().files["test"].sentences
    for number, (words, term) in enumerate(_CASES.items(), 1):
        [sentence] = [sentence for sentence in sentences if words in sentence.text]
        [aspect] = [aspect for aspect in sentence.aspects if aspect.term == term]
        [predicted] = predictor.predict(sentence.text, [{"start": aspect.start, "end": aspect.end}])["aspects"]
        ours = f"{predicted['label']} ({predicted['scores'][predicted['label']]:.2f})"
        yield {"Case": number, "Aspect": term, "Gold label": aspect.label, "Our prediction": ours}


def main(folder: str) -> None:
    tables.store("cases", pd.DataFrame(cases(absa_ray.load(folder))))


if __name__ == "__main__":
    main(*sys.argv[1:])
