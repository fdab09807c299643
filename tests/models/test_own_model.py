import absa_ray
from tests.processes import ROOT, Command
from tests.tiny import run_without_ray

EXAMPLE = ROOT / "examples/own-model"


def test_a_model_from_another_package_trains_and_predicts(tmp_path, monkeypatch):
    options = "--no-deps", "--no-index", "--no-build-isolation", "--target", tmp_path / "site"
    Command("-m", "pip", "install", *options, EXAMPLE).finish()
    monkeypatch.syspath_prepend(tmp_path / "site")
    predictor = absa_ray.load(run_without_ray(str(EXAMPLE / "experiment.yaml"), tmp_path / "run"))
    answers = [predictor.predict(f"The soup was {word}", ["soup"]) for word in ("excellent", "terrible")]
    assert [answer["aspects"][0]["label"] for answer in answers] == ["positive", "negative"]
