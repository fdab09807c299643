import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from absa_ray.data.records import Sentence
from absa_ray.evaluation import metrics
from absa_ray.evaluation.calibration import fit_temperature
from absa_ray.evaluation.cautions import constant_predictions
from absa_ray.evaluation.metrics import SplitResults


def predictions(sentence, gold, predicted):
    return SplitResults(np.array(sentence), np.array(gold), np.eye(3)[list(predicted)] * 0.7 + 0.1)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=1))
def test_scores_equal_scikit_learns(pairs):
    gold, predicted = zip(*pairs)
    scores = metrics.classification_scores(predictions(range(len(gold)), gold, predicted))
    assert scores["accuracy"] == pytest.approx(reference.accuracy_score(gold, predicted))
    assert scores["macro_f1"] == pytest.approx(reference.f1_score(gold, predicted, average="macro"))
    precision = reference.precision_score(gold, predicted, average=None, zero_division=0)
    assert [row["precision"] for row in scores["per_class"].values()] == pytest.approx(precision)
    assert scores["calibration_error"] == pytest.approx(abs(0.8 - scores["accuracy"]))


def test_slices_robustness_and_collapse():
    results = predictions([0, 1, 1, 2, 2], [2, 2, 2, 0, 2], [2, 2, 2, 2, 2])
    scores = metrics.classification_scores(results)
    assert {name: (row["n"], row["accuracy"]) for name, row in scores["slices"].items()} == {
        "one_aspect": (1, 1),
        "several_aspects": (4, 0.75),
        "mixed_polarity": (2, 0.5),
    }
    assert metrics.robustness([Sentence("", (), variant_of=case) for case in "abb"], results) == 0.5
    assert constant_predictions("dev", scores) == [
        "dev: the model has collapsed to one class, and predicts positive for every aspect."
    ]
    assert constant_predictions("dev", metrics.classification_scores(predictions([0, 1], [2, 2], [2, 0]))) == []
    [warning] = constant_predictions("dev", metrics.classification_scores(predictions([0, 1], [2, 2], [2, 2])))
    assert "a constant would score as well" in warning


def test_the_majority_labels_scores_are_those_of_scikit_learns_constant_classifier():
    from sklearn.dummy import DummyClassifier
    from sklearn.metrics import f1_score

    gold = [0, 1, 1, 1, 2, 0, 1]
    scores = metrics.classification_scores(predictions(range(7), gold, [0] * 7))
    constant = DummyClassifier().fit(gold, gold).predict(gold)
    expected = {"label": "neutral", "accuracy": 4 / 7, "macro_f1": f1_score(gold, constant, average="macro")}
    assert scores["majority"] == pytest.approx(expected)


def test_the_temperature_undoes_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(5000, 3)) * 2
    gold = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    assert fit_temperature(3 * logits, gold) == pytest.approx(3, rel=0.08)
