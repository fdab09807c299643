import random
from dataclasses import replace

import numpy as np
import pytest

from absa_ray.data.records import ASPECTS, CATEGORIES, LABELS, OPINIONS, Aspect, Category, Sentence
from absa_ray.evaluation.calibration import fit_scale, scaled
from absa_ray.evaluation.span_matching import SpanMatches

EVERYTHING = frozenset([ASPECTS, OPINIONS, CATEGORIES])


def drawn(rng, labels):
    def words(start, *rest):
        return Aspect("", start, start + rng.choice([1, 1, 2]), *rest)

    aspects = tuple(
        words(start, rng.choice(labels), tuple(words(at) for at in (8, 10) if rng.random() < 0.6), rng.choice("abc"))
        for start in (0, 3, 6)
        if rng.random() < 0.7
    )
    return Sentence("", aspects, categories=(Category(rng.choice("cd")),), complete=EVERYTHING)


def plain_f1(gold, extracted):
    right = len([item for item in set(extracted) if item in gold])
    precision, recall = right / len(set(extracted)), right / len(set(gold))
    return 2 * precision * recall / (precision + recall)


def test_the_scores_are_those_of_a_plain_scorer():
    rng = random.Random(0)
    sides = [[drawn(rng, labels) for _ in range(300)] for labels in ([*LABELS, "conflict"], LABELS)]
    gold, extracted = ([(at, one) for at, item in enumerate(side) for one in item.aspects] for side in sides)
    conflicts = [(at, one.span) for at, one in gold if one.label == "conflict"]
    decided = [[(at, one) for at, one in side if (at, one.span) not in conflicts] for side in (gold, extracted)]
    unnamed = [[(at, item.categories[0].name) for at, item in enumerate(side)] for side in sides]
    items = {
        "span_f1": [[(at, one.span) for at, one in side] for side in (gold, extracted)],
        "labelled_f1": [[(at, one.span, one.label) for at, one in side] for side in decided],
        "triplet_f1": [[(at, a.span, o.span, a.label) for at, a in side for o in a.opinions] for side in decided],
        "category_f1": [[(at, a.category) for at, a in side] + own for side, own in zip((gold, extracted), unnamed)],
    }
    scores = SpanMatches.of(*sides).scores()
    assert {name: scores[name] for name in items} == pytest.approx({k: plain_f1(*pair) for k, pair in items.items()})


def test_a_measure_counts_only_texts_that_are_marked_completely_for_it():
    gold = Sentence("", (Aspect("", 0, 1, "neutral"),))
    extracted = Sentence("", (*gold.aspects, Aspect("", 2, 3, "neutral", category="a")), complete=EVERYTHING)
    scores = SpanMatches.of([gold, replace(gold, complete=frozenset())], [extracted, Sentence("", ())]).scores()
    assert (scores["span_precision"], scores["span_recall"]) == (0.5, 1) and "category_f1" not in scores


def test_in_a_pool_another_sources_category_is_no_mistake():
    def text(source, names):
        return Sentence("", (), source=source, categories=tuple(map(Category, names)), complete=EVERYTHING)

    scores = SpanMatches.of([text("x", "a"), text("y", "b")], [text("x", "ab"), text("y", "abc")]).scores()
    assert scores["category_precision"] == 2 / 3


def test_calibration_undoes_overconfidence_and_leaves_a_few_spans_alone():
    rng = np.random.default_rng(0)
    true = rng.uniform(0.3, 0.97, 4000)
    claimed = scaled(true, (2.5, 1))
    scale = fit_scale(claimed, rng.random(4000) < true)
    assert np.abs(scaled(claimed, scale) - true).max() < 0.04 < np.abs(claimed - true).mean()
    assert fit_scale(np.array([0.9]), np.array([True])) == pytest.approx((1, 0), abs=0.3)
