import numpy as np
import pytest

from absa_ray.evaluation.metrics import ACCURACY, MACRO_F1, SplitResults
from absa_ray.evaluation.significance import Difference, difference, holm, verdict

SENTENCES, SEEDS = 300, 5


def simulated_arms(rng, gaps, *, seed_noise=0.15, arm_noise=0.6):
    """Sentences differ in how hard they are, and each arm has its own easy ones, the same for all its seeds."""
    sentence = np.repeat(np.arange(SENTENCES), rng.integers(1, 4, SENTENCES))
    gold, ease = rng.integers(3, size=len(sentence)), rng.normal(1.2, 1.2, SENTENCES)
    arms = []
    for gap in gaps:
        own, runs = ease + rng.normal(gap, arm_noise, SENTENCES), []
        for luck in rng.normal(0, seed_noise, SEEDS):
            right = (own + luck)[sentence] + rng.normal(0, 0.7, len(gold)) > 0
            runs.append(SplitResults(sentence, gold, np.eye(3)[np.where(right, gold, (gold + 1) % 3)]))
        arms.append(runs)
    return arms


def verdicts(arms):
    gaps = [difference(arm, arms[0], MACRO_F1, resamples=150) for arm in arms[1:]]
    return [verdict(one.estimate, p) for one, p in zip(gaps, holm([one.p_value for one in gaps]))]


@pytest.mark.parametrize("noise", [{"arm_noise": 0}, {"seed_noise": 0}, {}], ids=["seeds", "sentences", "both"])
def test_grids_of_equally_good_arms_show_a_difference_about_5_percent_of_the_time_at_most(noise):
    rng = np.random.default_rng(0)
    alarms = [set(verdicts(simulated_arms(rng, [0] * 4, **noise))) != {"not distinguishable"} for _ in range(200)]
    assert np.mean(alarms) <= 0.065


def test_a_planted_gap_is_detected():
    rng = np.random.default_rng(1)
    outcomes = [verdicts(simulated_arms(rng, [0, -0.7, 0, 0.9])) for _ in range(40)]
    assert np.mean([(worse, better) == ("worse", "better") for worse, _, better in outcomes]) >= 0.85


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
