import numpy as np
import pandas as pd
import pytest
from scipy import stats

from absa_ray.insights.costs import costs
from absa_ray.insights.differences import ANY_COMPLAINT, Subject, _tail, compare, strongest

LATE = Subject("problem", "late")


def made_up(rng, size=600):
    """Cross reviews complain of more, so the tests depend on each other."""
    has = rng.random((size, 5)) < rng.random((size, 1)) * np.linspace(0.05, 0.6, 5)
    subjects = {Subject("problem", str(at)): pd.Index(np.flatnonzero(has[:, at])) for at in range(5)}
    months = [f"2025-{month:02}" for month in rng.integers(1, 7, size)]
    reviews = pd.DataFrame({"group": rng.choice(list("abc"), size, p=[0.6, 0.3, 0.1]), "month": months})
    return reviews, subjects | {ANY_COMPLAINT: pd.Index(np.flatnonzero(has.any(1)))}


def test_shuffled_groups_and_months_give_a_finding_at_most_one_time_in_twenty():
    rng = np.random.default_rng(0)
    reviews, subjects = made_up(rng)
    shuffles = (reviews.sample(frac=1, random_state=rng, ignore_index=True) for _ in range(200))
    assert np.mean([bool(compare(shuffled, subjects).significant) for shuffled in shuffles]) <= 0.05


def planted(rate, columns=("group", "month"), size=3000):
    """`rate` gives each review's chance of the problem, from its group and the number of its month."""
    rng = np.random.default_rng(0)
    month = rng.integers(1, 13, size)
    group = np.where(rng.random(size) < month / 13, "new", "old")  # the mix changes all year
    reviews = pd.DataFrame({"group": group, "month": [f"2025-{one:02}" for one in month]})
    has = rng.random(size) < rate(group, month)
    found = compare(reviews[list(columns)], {LATE: reviews.index[has]})
    return strongest(found.significant, {"late": "delivery"}), found, reviews.assign(has=has)


def test_a_change_is_found_with_its_month_and_fishers_p():
    [change], found, reviews = planted(lambda group, month: 0.05 + 0.1 * (month >= 8), ["month"])
    table = pd.crosstab(reviews["month"] >= "2025-08", reviews["has"])
    assert (change.kind, change.value, change.inside) == (
        "since",
        "2025-08",
        (table[True][True], table.loc[True].sum()),
    )
    assert (found.of_groups, found.of_months) == (0, 11 + 10)
    assert change.p_value == pytest.approx(21 * 2 * stats.fisher_exact(table, "greater").pvalue, rel=1e-6, abs=0)


def test_a_changed_mix_of_products_is_no_trend():
    def rate(group, month):
        return np.where(group == "new", 0.3, 0.05)

    assert [one.kind for one in planted(rate, ["month"])[0]] == ["since"]
    assert [(one.kind, one.value) for one in planted(rate)[0]] == [("group", "new")]


def test_a_change_is_put_down_to_its_product_or_to_all():
    def changes(rate):
        return [(one.kind, one.value, one.within) for one in planted(rate)[0] if one.kind != "group"]

    assert changes(lambda group, month: 0.05 + 0.2 * (month >= 7) * (group == "old")) == [("since", "2025-07", "old")]
    assert changes(lambda group, month: 0.05 + 0.15 * (month >= 7)) == [("since", "2025-07", None)]
    assert changes(lambda group, month: 0.05 + 0.3 * (month == 6)) == [("month", "2025-06", None)]


@pytest.mark.parametrize("seen", [2, 14, 20])
def test_the_tail_over_strata_is_no_smaller_than_the_exact_one(seen):
    reviews, complaining, chosen = np.array([[100, 60], [12, 9], [30, 40]])
    exact = np.convolve(
        *(stats.hypergeom.pmf(np.arange(one[1] + 1), *one) for one in zip(reviews, complaining, chosen))
    )
    mean = exact @ np.arange(len(exact))
    wanted = exact[seen:].sum() if seen > mean else exact[: seen + 1].sum()
    assert wanted <= _tail(seen, mean, reviews, complaining, chosen) < 25 * wanted


def rated(rng, size):
    """The problems cost 2, 1 and 0 stars. The last mostly comes with the first."""
    has = rng.random((size, 3)) < [0.2, 0.1, 0.03]
    has[:, 2] |= has[:, 0] & (rng.random(size) < 0.7)
    stars = pd.Series(4.5 - has @ [2, 1, 0] + rng.normal(size=size) * (0.3 + has[:, 0]))
    review, problem = np.nonzero(has)
    return stars, pd.DataFrame({"review": review, "problem": np.array(list("abc"))[problem]}), has


def test_costs_are_estimated_together_and_add_up_to_the_stars_that_are_lost():
    stars, complaints, has = rated(np.random.default_rng(0), 3000)
    found = costs(stars, complaints)
    *slopes, baseline = np.linalg.lstsq(np.c_[has, np.ones(len(has))], stars)[0]
    assert [found[name].stars for name in "abc"] == pytest.approx(-np.array(slopes) * has.mean(0))
    assert sum(one.stars for one in found.values()) == pytest.approx(baseline - stars.mean())
    assert found["c"].low < 0 < found["c"].high and stars[has[:, 2]].mean() < 3.2


def test_a_costs_interval_covers_the_true_cost():
    rng = np.random.default_rng(0)
    found = [costs(*rated(rng, 200)[:2]) for _ in range(300)]
    for name, true in (("a", 0.4), ("b", 0.1), ("c", 0)):
        assert 0.92 < np.mean([one[name].low <= true <= one[name].high for one in found]) < 0.995


def test_no_cost_is_given_without_ratings_to_compare_with():
    stars, complaints, has = rated(np.random.default_rng(0), 200)
    assert costs(stars[has.any(1)], complaints) == costs(stars * 0, complaints) == {}
