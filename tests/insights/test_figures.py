from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from absa_ray.insights.quotes import quote, ranked
from absa_ray.insights.shares import intervals, tallies


def patterns(rows):
    return tuple(sorted(Counter(map(tuple, rows.tolist())).items()))


def opinionated(rng, reviews):
    """Each is of one mind, and a few repeat themselves. 30% are of the first label."""
    return np.eye(2, dtype=int)[(rng.random(reviews) > 0.3).astype(int)] * rng.choice([1, 1, 1, 8], (reviews, 1))


def test_an_interval_is_that_of_resampling_the_reviews_one_by_one():
    rng = np.random.default_rng(0)
    rows = opinionated(rng, 200)
    drawn = [rows[rng.integers(200, size=200)].sum(0) for _ in range(4000)]
    plain = np.quantile([first / (first + second) for first, second in drawn], [0.025, 0.975])
    assert intervals(patterns(rows))[0] == pytest.approx(tuple(plain), abs=0.01)


def test_reviews_that_agree_get_wilsons_interval():
    wilson = stats.binomtest(5, 5).proportion_ci(method="wilson")
    assert intervals((((1, 0), 5),))[0] == pytest.approx(tuple(wilson))


@pytest.mark.parametrize("reviews", [5, 150])
def test_intervals_cover_the_true_share(reviews):
    rng = np.random.default_rng(0)
    found = [intervals(patterns(opinionated(rng, reviews)))[0] for _ in range(400)]
    assert np.mean([low <= 0.3 <= high for low, high in found]) > 0.92


def test_a_word_is_not_listed_under_a_label_that_it_seldom_has():
    uses = [("app", "great", "negative")] * 2 + [("app", "slow", "negative")] + [("price", "great", "positive")] * 20
    mentions = pd.DataFrame(uses, columns=["topic", "words", "label"]).reset_index(names="review")
    found = tallies(mentions.assign(words=[(word,) for word in mentions["words"]]), ["topic"], ["negative", "positive"])
    assert found["app",].words["negative"] == [("slow", 1)] and found["price",].words["positive"] == [("great", 20)]


def test_a_quote_is_its_sentence_or_whole_words_of_it():
    text = "We came. The 3.5 mm jack is bad! We left."
    assert quote(text, (20, 24), [(28, 31)]).parts == [
        ("The 3.5 mm ", ""),
        ("jack", "aspect"),
        (" is ", ""),
        ("bad", "opinion"),
        ("!", ""),
    ]
    long = quote("before " * 50 + "jack" + " after" * 50, (350, 354), [(0, 6)])
    assert long == "…" + "before " * 15 + "jack" + " after" * 18 + "…"


def test_quotes_are_typical_confident_and_distinct():
    rows = [
        (0, "rare", "odd", 0.9),
        (1, "unsure", "weak", 0.3),
        (2, "best", "weak", 0.99),
        (3, "BEST", "weak", 0.98),
        (4, "second", "weak", 0.97),
        (2, "same review", "weak", 0.96),
    ]
    mentions = pd.DataFrame(rows, columns=["review", "quote", "words", "confidence"])
    mentions = mentions.assign(
        topic="bass", term="bass", label="negative", score=1, words=[(one,) for one in mentions["words"]]
    )
    assert ranked(mentions)["quote"].tolist()[:4] == ["best", "rare", "second", "unsure"]
