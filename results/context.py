"""Compare choices of context for the aspects of long reviews: python -m results.context FILE MODEL...

FILE is a SemEval-2016 XML file. The models are two or more seeds of one experiment.
"""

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

#: How many sentences to add before and after the aspect's own, as long as the context stays within 100 words.
CHOICES = {
    "The aspect's own sentence": (0, 0),
    "With the next sentence": (0, 1),
    "With the previous sentence": (1, 0),
    "With both neighbours": (1, 1),
    "With all sentences that fit": (WINDOW_WORDS, WINDOW_WORDS),
    "Shared windows, as shipped": None,
}


def reviews(path: str) -> Iterator[Sentence]:
    """Yield the file's whole reviews. Each target is one aspect, and a target whose labels disagree is left out."""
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
    """Yield a copy of the review for each context, with the whole text but a tree of only that context's words."""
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


def _results(model: Predictor, texts: Sequence[Sentence], choice: tuple[int, int] | None) -> SplitResults:
    parts = [(at, part) for at, one in enumerate(texts) for part in (excerpts(one, *choice) if choice else [one])]
    places = [(at, aspect.start) for at, part in parts for aspect in part.aspects]
    order = sorted(range(len(places)), key=places.__getitem__)
    logits = model.task.evaluator(model.model, model.parsed([part for _, part in parts]))().logits
    return SplitResults.of(texts, logits[order] / model.manifest.temperature, model.labels)


def compare(path: str, models: Sequence[Predictor]) -> Iterator[dict[str, str]]:
    """Yield a table row for each choice of context, scored on the reviews that are too long for one window."""
    parsed = with_trees(list(reviews(path)), models[0].manifest.parser.name, cached=True)
    long = [review for review in parsed if review.tree and len(review.tree.spans) > WINDOW_WORDS]
    results = {name: [_results(model, long, choice) for model in models] for name, choice in CHOICES.items()}
    baseline = next(iter(results.values()))
    for name, runs in results.items():
        row = {"Context": name}
        for title, metric in (("Accuracy", ACCURACY), ("Macro-F1", MACRO_F1)):
            row[title] = f"{100 * fmean(metric(run) for run in runs):.2f}"
        gap = difference(runs, baseline, ACCURACY)
        shown = f"{100 * gap.estimate:+.2f} ({100 * gap.low:+.2f}, {100 * gap.high:+.2f})"
        yield row | {"Δ accuracy": "" if runs is baseline else shown}


def main(path: str, *models: str) -> None:
    tables.store("context", pd.DataFrame(compare(path, [absa_ray.load(model) for model in models])))


if __name__ == "__main__":
    main(*sys.argv[1:])
