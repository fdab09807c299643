import random
from dataclasses import replace

import numpy as np
import pytest

from absa_ray.data.dataset import read_dataset
from absa_ray.data.records import ASPECTS, CATEGORIES, LABELS, OPINIONS, UNNAMED, Aspect, Category, Sentence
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


def test_in_a_pool_another_sources_category_is_a_mistake():
    def text(source, names):
        return Sentence("", (), source=source, categories=tuple(map(Category, names)), complete=EVERYTHING)

    scores = SpanMatches.of([text("x", "a"), text("y", "b")], [text("x", "ab"), text("y", "abc")]).scores()
    assert scores["category_precision"] == 2 / 5


def acos_line(rng):
    """Return a line of ACOS without its text. Few places and categories, so that two draws often agree."""
    places = ["-1,-1", "-1,-1", "0,1", "1,3"], ["-1,-1", "3,4", "4,5"]
    quads = (f"{rng.choice(places[0])} {rng.choice('AB')} {rng.choice('02')} {rng.choice(places[1])}" for _ in range(3))
    return sorted(set(quads))[: rng.randint(1, 3)]


def test_quads_triplets_and_complaints_are_those_of_a_plain_scorer_on_the_lines_of_acos(tmp_path):
    rng, sides = random.Random(0), []
    lines = [[acos_line(rng) for _ in range(400)] for _ in range(2)]
    for side in lines:
        (tmp_path / "a.tsv").write_text("\n".join("\t".join([f"a b c d e {at}", *own]) for at, own in enumerate(side)))
        sides.append(read_dataset(str(tmp_path / "a.tsv")).sentences)
    predicted = [replace(one, opinions=tuple(one.unnamed_opinions), categories=()) for one in sides[1]]
    quads = [[(at, *quad.split()) for at, own in enumerate(side) for quad in own] for side in lines]
    items = {
        "quad_f1": quads,
        "triplet_f1": [[(at, a, label, o) for at, a, _, label, o in side if o != "-1,-1"] for side in quads],
        "complaint_f1": [[at for at, _, _, label, _ in side if label == "0"] for side in quads],
    }
    scores = SpanMatches.of(sides[0], predicted).scores()
    assert {name: scores[name] for name in items} == pytest.approx({k: plain_f1(*pair) for k, pair in items.items()})


def test_unnamed_opinions_count_only_where_the_data_marks_them():
    soup, broke = Aspect("", 0, 1, "positive", (Aspect("", 2, 3),)), Aspect("", 4, 5, "negative")
    named = Sentence("", (soup,), complete=frozenset([ASPECTS, OPINIONS]))
    both = replace(named, opinions=(broke,), complete=named.complete | {UNNAMED})
    like_aste, missed = (SpanMatches.of([gold], [given]).scores() for gold, given in ((named, both), (both, named)))
    assert like_aste["triplet_f1"] == 1 and "complaint_f1" not in like_aste
    assert (missed["triplet_recall"], missed["complaint_f1"]) == (0.5, 0)


def test_calibration_undoes_overconfidence_and_leaves_a_few_spans_alone():
    rng = np.random.default_rng(0)
    true = rng.uniform(0.3, 0.97, 4000)
    claimed = scaled(true, (2.5, 1))
    scale = fit_scale(claimed, rng.random(4000) < true)
    assert np.abs(scaled(claimed, scale) - true).max() < 0.04 < np.abs(claimed - true).mean()
    assert fit_scale(np.array([0.9]), np.array([True])) == pytest.approx((1, 0), abs=0.3)
