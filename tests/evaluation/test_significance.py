import numpy as np
import pytest

from absa_ray.evaluation.metrics import ACCURACY, MACRO_F1, SplitResults
from absa_ray.evaluation.significance import Difference, difference, holm, verdict
from results.power import simulated_arms


def share_found(grids, gaps, seeds, shared, *, paired=True, **noise):
    """The share of grids in which some arm is called different from the first."""
    rng, found = np.random.default_rng(0), 0
    for _ in range(grids):
        first, *others = simulated_arms(rng, gaps, seeds, shared, **noise)
        tested = [difference(arm, first, MACRO_F1, resamples=100, paired=paired) for arm in others]
        adjusted = holm([one.p_value for one in tested])
        found += {verdict(one.estimate, p) for one, p in zip(tested, adjusted)} != {"not distinguishable"}
    return found / grids


@pytest.mark.parametrize("shared", [0, 0.9], ids=["independent", "correlated"])
@pytest.mark.parametrize(
    "noise", [{"luck": 0.5, "taste": 0}, {"luck": 0, "taste": 1}, {}], ids=["seeds", "sentences", "both"]
)
def test_equally_good_arms_are_called_different_5_percent_of_the_time_at_most(shared, noise):
    assert share_found(200, [0] * 3, 3, shared, **noise) <= 0.075  # 5%, and the simulation's own error


def test_pairs_find_a_gap_that_the_seeds_spread_would_hide():
    found = [share_found(60, [0, 0.25], 5, 0.95, paired=paired, luck=0.3) for paired in (True, False)]
    assert found[0] > 0.8 and found[1] < 0.3


def test_noise_that_is_both_a_seeds_and_a_sentences_counts_once():
    """With no other noise, the standard error is that of the seeds' differences. Twice would add 41%."""
    first, second = simulated_arms(np.random.default_rng(0), [0, 0], 200, 0, luck=0, taste=0)
    gap, by_seed = (
        difference(second, first, ACCURACY, 300, paired=True),
        [ACCURACY(b) - ACCURACY(a) for a, b in zip(first, second)],
    )
    assert (gap.high - gap.estimate) / 1.97 == pytest.approx(np.std(by_seed) / 200**0.5, rel=0.15)


def test_the_p_value_is_5_percent_where_the_interval_touches_zero():
    rng = np.random.default_rng(1)
    gaps = [difference(*simulated_arms(rng, [0.15, 0], 4, 0.5), MACRO_F1, 100, paired=True) for _ in range(30)]
    assert {(one.p_value < 0.05, one.low > 0 or one.high < 0) for one in gaps} == {(True, True), (False, False)}


def test_without_seed_noise_the_interval_is_that_of_a_paired_proportion():
    gold = np.zeros(1000, int)
    full, arm = (SplitResults(np.arange(1000), gold, np.eye(3)[(np.arange(1000) < wrong) * 1]) for wrong in (200, 250))
    gap = difference([arm] * 3, [full] * 3, ACCURACY)
    assert gap.estimate == pytest.approx(-0.05)
    assert gap.high - gap.estimate == pytest.approx(1.96 * (0.05 * 0.95 / 1000) ** 0.5, rel=0.06)


def test_a_split_of_one_sentence_adds_no_variance():
    right, wrong = (SplitResults(np.zeros(1, int), np.zeros(1, int), np.eye(3)[[label]]) for label in (0, 1))
    assert difference([wrong], [right], ACCURACY) == Difference(-1, -1, -1, 0)


def test_holm_steps_down():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
