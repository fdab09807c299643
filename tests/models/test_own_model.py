"""Models from another package, installed as a user would install them."""

import pytest

import absa_ray
from absa_ray import api
from tests import marked
from tests.processes import ROOT, Command
from tests.tiny import run_without_ray

EXAMPLE = ROOT / "examples/own-model"


@pytest.fixture(scope="module", autouse=True)
def installed(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    Command(
        "-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation", "--target", site, EXAMPLE
    ).finish()
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        yield


def test_a_plug_in_classifier_trains_and_predicts(tmp_path):
    predictor = absa_ray.load(run_without_ray(str(EXAMPLE / "experiment.yaml"), tmp_path / "run"))
    outputs = [predictor.predict(f"The soup was {word}", ["soup"]) for word in ("excellent", "terrible")]
    assert [output["aspects"][0]["label"] for output in outputs] == ["positive", "negative"]


def test_a_plug_in_extractor_trains_extracts_is_scored_and_teaches(cli, parts, tmp_path):
    data = marked.write_reviews(tmp_path / "reviews.jsonl", marked.reviews())
    run = run_without_ray(str(EXAMPLE / "extractor.yaml"), tmp_path / "run", {"data": data})
    output = absa_ray.load(run).predict("The soup was terrible but in the end the waiter was great.")
    assert [(one["term"], one["label"]) for one in output["aspects"]] == [("soup", "negative"), ("waiter", "positive")]
    assert set(output["aspects"][0]) == {"term", "start", "end", "label", "scores", "confidence"}
    assert api.evaluate(run, data).scores["extraction"]["labelled_f1"] > 0.5
    assert "labelled F1" in " ".join(cli("report", run)[1].split())
    assert "extracts the aspects" in (run / "best/model-card.md").read_text()

    (texts := tmp_path / "texts.txt").write_text("\n".join(one.text.upper() for one in marked.reviews()[:40]))
    teacher = {"model": str(run), "texts": str(texts)}
    student = run_without_ray(parts.experiment("extract", data=data), tmp_path / "student", {"teacher": teacher})
    assert absa_ray.load(student).manifest.config.teacher.id == absa_ray.load(run).manifest.id
