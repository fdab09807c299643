"""python -m results.context FILE MODEL... scores each choice of context on a SemEval-2016 file's whole reviews."""

import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import pandas as pd
from defusedxml import ElementTree

import absa_ray
from absa_ray.data.records import ROOT, Aspect, Sentence, Span, Tree
from absa_ray.evaluation.metrics import ACCURACY, MACRO_F1, SplitResults
from absa_ray.evaluation.significance import difference
from absa_ray.inference.predictor import Predictor
from absa_ray.text.context import WINDOW_WORDS, sentence_breaks
from absa_ray.text.parsers import with_trees
from results import tables

#: How many sentences before and after the aspect's own, while 100 words hold them.
CHOICES = {
    "Its sentence": (0, 0),
    "… and the next": (0, 1),
    "… and the one before": (1, 0),
    "… and both": (1, 1),
    "… and all that fit": (WINDOW_WORDS, WINDOW_WORDS),
    "Shared windows, as shipped": None,
}


def reviews(path: str) -> Iterator[Sentence]:
    """A target counts once, and not if its opinions disagree."""
    for review in ElementTree.parse(path).iter("Review"):
        text, labels = "", dict[Span, set[str]]()
        for sentence in review.iter("sentence"):
            for opinion in sentence.iter("Opinion"):
                if opinion.get("target") != "NULL":
                    span = len(text) + int(opinion.get("from")), len(text) + int(opinion.get("to"))
                    labels.setdefault(span, set()).add(opinion.get("polarity"))
            text += sentence.findtext("text") + " "
        aspects = [Aspect(text[slice(*span)], *span, *found) for span, found in labels.items() if len(found) == 1]
        if aspects:
            yield Sentence(text, tuple(sorted(aspects, key=lambda aspect: aspect.start)))


def excerpts(review: Sentence, before: int, after: int) -> Iterator[Sentence]:
    """Each keeps the review's text, and its tree has only the words of the context."""
    tree: Any = review.tree
    breaks, groups = sentence_breaks(tree.heads), dict[Span, list[Aspect]]()
    for aspect in review.aspects:
        low = bisect_right(breaks, bisect_right([end for _, end in tree.spans], aspect.start)) - 1
        high = bisect_left(breaks, bisect_left([start for start, _ in tree.spans], aspect.end))
        for step in range(max(before, after)):
            high += step < after and high + 1 < len(breaks) and breaks[high + 1] - breaks[low] <= WINDOW_WORDS
            low -= step < before and low > 0 and breaks[high] - breaks[low - 1] <= WINDOW_WORDS
        groups.setdefault((breaks[low], breaks[high]), []).append(aspect)
    for (low, high), aspects in groups.items():
        heads = tuple(head if head == ROOT else head - low for head in tree.heads[low:high])
        part = Tree(tree.parser, tree.spans[low:high], heads, tree.relations[low:high], tree.version)
        yield replace(review, aspects=tuple(aspects), tree=part)


def _predictions(model: Predictor, some: Sequence[Sentence], choice: tuple[int, int] | None) -> SplitResults:
    parts = [(at, part) for at, one in enumerate(some) for part in (excerpts(one, *choice) if choice else [one])]
    places = [(at, aspect.start) for at, part in parts for aspect in part.aspects]
    order = sorted(range(len(places)), key=places.__getitem__)
    return SplitResults.of(some, model.calibrated_logits([part for _, part in parts])[order], model.labels)


def compare(path: str, models: Sequence[Predictor]) -> Iterator[dict[str, str]]:
    """On the reviews that are too long for one window. The models are two or more seeds of one experiment."""
    parsed = with_trees(list(reviews(path)), models[0].manifest.parser.name, cached=True)
    long = [review for review in parsed if review.tree and len(review.tree.spans) > WINDOW_WORDS]
    found = {name: [_predictions(model, long, choice) for model in models] for name, choice in CHOICES.items()}
    alone = next(iter(found.values()))
    for name, runs in found.items():
        row = {"Context": name}
        for title, metric in (("Accuracy", ACCURACY), ("Macro-F1", MACRO_F1)):
            row[title] = f"{100 * fmean(metric(run) for run in runs):.2f}"
        gap = difference(runs, alone, ACCURACY)
        shown = f"{100 * gap.estimate:+.2f} ({100 * gap.low:+.2f}, {100 * gap.high:+.2f})"
        yield row | {"Δ accuracy": "" if runs is alone else shown}


def main(path: str, *models: str) -> None:
    tables.store("context", pd.DataFrame(compare(path, [absa_ray.load(model) for model in models])))


if __name__ == "__main__":
    main(*sys.argv[1:])
