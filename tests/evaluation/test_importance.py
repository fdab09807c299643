import numpy as np

from absa_ray.evaluation.importance import importances


def found(trials, score, searches):
    rng, names = np.random.default_rng(0), []
    for _ in range(searches):
        samples = [
            {"rate": 10 ** rng.uniform(-5, -3), "dropout": rng.random(), "mask": str(rng.choice(["a", "b", "c"]))}
            for _ in range(trials)
        ]
        rated = importances(samples, [score(sample) + rng.normal() for sample in samples])
        names.append({name for name, one in rated.items() if one.above_noise})
    return names


def test_scores_that_are_noise_give_an_importance_5_percent_of_the_time_at_most():
    for trials in (3, 6, 20):
        assert np.mean(list(map(bool, found(trials, lambda sample: 0, 150)))) <= 0.07


def test_a_setting_with_its_best_in_the_middle_and_a_choice_are_found():
    assert found(24, lambda sample: -8 * (np.log10(sample["rate"]) + 4) ** 2, 20).count({"rate"}) >= 17
    assert found(24, lambda sample: 4 * (sample["mask"] == "b"), 20).count({"mask"}) >= 17
