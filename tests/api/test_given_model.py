"""The model that was given is the one that runs, and predictions are stored under the id of its weights."""

import shutil

import pytest

import absa_ray
from absa_ray import api
from absa_ray.api import suggesting, training
from absa_ray.api.preparing import prepare
from absa_ray.bundle.files import find_bundle, read_bundle
from absa_ray.errors import UserError
from absa_ray.inference.predictor import Predictor
from absa_ray.io.storage import open_folder
from tests import marked


@pytest.fixture
def model(extract_run, tmp_path):
    return shutil.copytree(extract_run / "best", tmp_path / "model")


@pytest.fixture
def replace_model(model, graded_run):
    return lambda: read_bundle(find_bundle(graded_run)).write(open_folder(model))


@pytest.fixture
def reviews(tmp_path, monkeypatch):
    monkeypatch.setenv("ABSA_RAY_CACHE", str(tmp_path / "cache"))
    (tmp_path / "reviews.txt").write_text("The soup was bad today.\nThe staff was great today.\n")
    return tmp_path / "reviews.txt"


@pytest.fixture
def analyze(reviews, parts, tmp_path):
    return lambda model, **options: api.analyze(model, reviews, tmp_path / "out", embedder=parts.encoder, **options)


@pytest.fixture
def predicting(monkeypatch):
    """The predictors that have been asked anything."""
    asked, parsed = set(), Predictor.parsed
    monkeypatch.setattr(Predictor, "parsed", lambda self, *a, **k: asked.add(self) or parsed(self, *a, **k))
    return asked


@pytest.mark.parametrize("command", ["analyze", "suggest"])
def test_a_model_that_is_replaced_as_a_command_starts_does_not_predict_for_the_old_one(
    model, replace_model, analyze, reviews, predicting, monkeypatch, command
):
    first = absa_ray.load(model).manifest.id
    module, name = (api.analysis, "open_journal") if command == "analyze" else (suggesting, "texts_for")
    step = getattr(module, name)
    monkeypatch.setattr(module, name, lambda *arguments, **options: replace_model() or step(*arguments, **options))
    analyze(model) if command == "analyze" else suggesting.suggest(model, reviews, reviews.with_name("a.xlsx"))
    assert [one.manifest.id for one in predicting] == [first] != [absa_ray.load(model).manifest.id]


def test_analyze_runs_a_loaded_model_itself_and_keeps_each_precisions_predictions_apart(
    model, replace_model, analyze, predicting
):
    loaded = absa_ray.load(model, precision="int8")
    analyze(loaded, precision="float32")
    assert [one.precision for one in predicting] == ["float32"]
    replace_model()
    predicting.clear()
    analyze(loaded)
    assert predicting == {loaded}
    for options in ({"precision": "float32"}, {"cluster": {}}):
        with pytest.raises(UserError, match=f"weights of the model {loaded.manifest.id} are needed, but .* now holds"):
            analyze(loaded, **options)


@pytest.mark.parametrize("each", [False, True])
def test_evaluate_scores_a_loaded_model_itself(model, replace_model, predicting, tmp_path, each):
    loaded, data = (
        absa_ray.load(model, precision="int8"),
        marked.write_reviews(tmp_path / "a.jsonl", marked.reviews()[:9]),
    )
    replace_model()
    scores = api.evaluate(loaded, data, each=each, split="all").scores
    [scores] = scores if each else [scores]
    assert predicting == {loaded} and (scores["precision"], scores["version"]) == ("int8", loaded.manifest.id)


def test_a_loaded_teacher_or_parent_is_the_one_that_was_loaded(model, replace_model, reviews, predicting, monkeypatch):
    monkeypatch.setattr(training, "_one_run", lambda *arguments: prepare(*arguments)[0].config())
    monkeypatch.setattr(training, "_run", lambda config, given: config)
    loaded = absa_ray.load(model, precision="int8")
    config = api.distill(loaded, reviews, init=loaded)
    assert [(one.manifest.id, one.precision) for one in predicting] == [(loaded.manifest.id, "int8")]
    assert config.teacher.id == config.init.id == loaded.manifest.id
    replace_model()
    for call in (lambda: api.distill(loaded, reviews), lambda: api.train(init=loaded)):
        with pytest.raises(UserError, match=f"weights of the model {loaded.manifest.id} are needed"):
            call()


def test_a_teacher_that_is_replaced_as_distill_starts_labels_nothing(
    model, replace_model, reviews, predicting, monkeypatch
):
    monkeypatch.setattr("absa_ray.api.preparing._label_set", lambda experiment: replace_model())
    with pytest.raises(UserError, match="was replaced while this command ran"):
        api.distill(model, reviews, init=model)
    assert not predicting
