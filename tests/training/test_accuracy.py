"""Shipped recipes on a real encoder. The tiny ones of other tests cannot show that pretrained weights arrive."""

import absa_ray
from tests.tiny import run_without_ray


def test_quickstart_holds_its_accuracy_on_the_sample(minilm, tmp_path):
    dev = absa_ray.load(run_without_ray("quickstart", tmp_path, {"model.encoder": minilm})).manifest.scores["dev"]
    assert dev["accuracy"] > 0.7 and dev["macro_f1"] > 0.7


def test_an_extractor_on_the_sample_hears_complaints_in_words_that_it_has_not_seen(minilm, tmp_path):
    changes = {"model.encoder": minilm, "data": "sample", "train.epochs": 2}
    model = absa_ray.load(run_without_ray("extract-small", tmp_path, changes))
    scores = model.manifest.scores["dev"]["extraction"]
    assert scores["span_f1"] > 0.75 and scores["labelled_f1"] > 0.55 and scores["complaint_f1"] > 0.75

    def labels(text):
        return {one["label"] for one in model.predict(text)["opinions"]}

    complaints = ["It quit working after a week.", "I can't sign in.", "Utterly worthless.", "It snapped on day one."]
    assert [labels(text) for text in complaints] == [{"negative"}] * 4
    assert labels("I absolutely adore it.") == {"positive"} and not labels("I bought it on Tuesday.")
