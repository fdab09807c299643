"""python -m results.probe REST14 LAP14 puts two grids' best models to ARTS, and the first to GDD's case studies."""

import sys
from collections.abc import Iterator
from typing import Any

import pandas as pd

import absa_ray
from absa_ray.data.dataset import read_dataset
from absa_ray.inference.predictor import Predictor
from absa_ray.training.evaluation import evaluate
from results import tables

# The paper's Table 4, as words that find each sentence in rest14's test set, and the aspect.
_CASES = {
    "away from the salmon": "specials",
    "on par with other Japanese": "food",
    "a bit more friendly": "staff",
    "not drowned in sauce": "sauce",
}


def arts(predictor: Predictor, data: str) -> dict[str, Any]:
    found = evaluate(predictor, read_dataset(data))
    scores = {"Accuracy": "accuracy", "Macro-F1": "macro_f1", "Robustness": "robustness"}
    return {"Data": data, "Seed": found["seed"]} | {title: f"{100 * found[key]:.2f}" for title, key in scores.items()}


def cases(predictor: Predictor) -> Iterator[dict[str, Any]]:
    sentences = read_dataset("rest14").files["test"].sentences
    for number, (words, term) in enumerate(_CASES.items(), 1):
        [sentence] = [sentence for sentence in sentences if words in sentence.text]
        [aspect] = [aspect for aspect in sentence.aspects if aspect.term == term]
        [answer] = predictor.predict(sentence.text, [{"start": aspect.start, "end": aspect.end}])["aspects"]
        ours = f"{answer['label']} ({answer['scores'][answer['label']]:.2f})"
        yield {"Case": number, "Aspect": term, "Gold": aspect.label, "Ours": ours}


def main(restaurants: str, laptops: str) -> None:
    predictor = absa_ray.load(restaurants)
    tables.store("cases", pd.DataFrame(cases(predictor)))
    tables.store("arts", pd.DataFrame([arts(predictor, "arts-rest"), arts(absa_ray.load(laptops), "arts-lap")]))


if __name__ == "__main__":
    main(*sys.argv[1:])
