import json
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import absa_ray
from absa_ray.data.spans.cleaning import clean
from tests.processes import Command
from tests.tiny import roughly, run_without_ray, sample

TEXT = "Great food, slow service."


@pytest.fixture(scope="module", params=["gdd_run", "dmmn_run"])
def predictor(request):
    return absa_ray.load(request.getfixturevalue(request.param))


def test_answers_have_the_record_shape(predictor):
    good, repeated, empty, none, wrong = predictor.predict_batch(
        [
            {"id": 7, "text": TEXT, "aspects": ["food", "wine"]},
            {"text": "tea or tea", "aspects": ["tea"]},
            {"text": "", "aspects": ["tea"]},
            {"text": TEXT, "aspects": []},
            "not a record",
        ]
    )
    food, wine = good["aspects"]
    assert (good["id"], food["start"], food["end"]) == (7, 6, 10)
    assert sum(food["scores"].values()) == pytest.approx(1, abs=1e-5)
    assert food["label"] == max(food["scores"], key=food["scores"].get)
    assert wine == {"term": "wine", "error": "'wine' is not in the text"}
    assert [aspect["start"] for aspect in repeated["aspects"]] == [0, 7]
    assert "empty" in empty["error"] and "error" in wrong and none == {"text": TEXT, "aspects": []}


def test_other_fields_are_passed_on_as_a_files_columns_are(predictor):
    aspects = [{"term": "food", "by": "me", "scores": 1}, {"term": "wine", "by": "you"}]
    good, bad, misnamed = predictor.predict_batch(
        [
            {"text": TEXT, "aspects": aspects, "product": {"sku": 7}, "error": "mine"},
            {"text": "", "aspects": [], "product": 8},
            {"text": TEXT, "aspects": [{"term": "food", "from": 6}]},
        ]
    )
    assert (good["product"], good["input_error"], bad["product"]) == ({"sku": 7}, "mine", 8) and "error" not in good
    assert [aspect["by"] for aspect in good["aspects"]] == ["me", "you"] and good["aspects"][0]["input_scores"] == 1
    assert "name it start" in misnamed["error"]


def test_a_dataframe_is_read_as_a_file_is(predictor):
    rows = {"Review": [TEXT, None, TEXT], "aspect": ["food", "tea", "service"], "from": [6, None, None], 5: [1, 2, 3]}
    food, empty, service = predictor.predict_batch(pd.DataFrame(rows).convert_dtypes())
    assert food["aspects"] + service["aspects"] == roughly(predictor.predict(TEXT, ["food", "service"])["aspects"])
    assert "empty" in empty["error"] and service["5"] == 3
    nested = pd.DataFrame({"id": np.array([7]), "text": [TEXT], "aspects": [np.array(["food"])]})
    typed = {"id": np.int64(7), "text": TEXT, "aspects": [{"start": np.int64(6), "end": np.uint8(10)}]}
    assert json.dumps(predictor.predict_batch(nested)) == json.dumps(predictor.predict_batch([typed]))
    with pytest.raises(absa_ray.UserError, match="needs the columns"):
        predictor.predict_batch(pd.DataFrame({"body": [TEXT]}))


@pytest.mark.parametrize(
    ("record", "error"),
    [
        (3, "Input should be keys with values"),
        ({"text": "a", "aspects": [3]}, "aspects.0: Input should be keys with values"),
        ({"text": "a", "aspects": [], "id": [1]}, "id: Input should be a valid string or a valid integer"),
        ({"text": "a \ud83d", "aspects": []}, "text: holds half of a character (a lone surrogate)"),
    ],
    ids=range(4),
)
def test_an_error_names_the_field_and_none_of_pydantics_parts(predictor, record, error):
    assert predictor.predict_batch([record])[0]["error"] == error


def test_order_repeats_and_odd_spelling_change_no_score(predictor):
    def scores(text, aspects):
        return {
            aspect["term"][0]: aspect["scores"]["positive"] for aspect in predictor.predict(text, aspects)["aspects"]
        }

    plain = scores("The chef's café, bad wine.", ["café", "wine"])
    assert scores(" The chef’s\u00a0cafe\u0301,\r\nbad wi\u200bne.", ["wine", "café", "wine"]) == pytest.approx(plain)


ODD = st.text(
    st.sampled_from("ab é\u0301😀👩\u200d🍳“’\u00a0\u200b\n\r\t寿司كلمة.") | st.characters(codec="utf-8"), max_size=30
)


@settings(max_examples=60)
@given(ODD, ODD, ODD)
def test_offsets_always_index_the_users_own_text(predictor, before, term, after):
    text = f"{before} {term} {after}"
    aspects = predictor.predict(text, [term], explain=True)["aspects"]
    assert bool(clean(term).text) == any("label" in aspect for aspect in aspects)
    for aspect in aspects if clean(term).text else ():
        assert text[aspect["start"] : aspect["end"]] == aspect["term"]
        assert clean(aspect["term"]).text == clean(term).text
        for word in aspect["explanation"]["words"]:
            assert clean(text[word["start"] : word["end"]]).text == word["word"]


def test_an_aspect_deep_in_a_long_review_is_classified_with_its_neighbours(predictor):
    filler, own = "We went there on a Tuesday in March. " * 200, "We had the lobster. It was excellent. "
    [deep] = predictor.predict(filler + own + filler, ["lobster"], explain=True)["aspects"]
    words = " ".join(word["word"] for word in deep["explanation"]["words"])
    assert "in March . We had the lobster . It was excellent ." in words and deep["start"] > 7000


def test_explanations_hold_the_papers_figures(predictor):
    explanation = predictor.predict(TEXT, ["food", "service"], explain=True)["aspects"][1]["explanation"]
    words = {word["word"]: word for word in explanation["words"]}
    assert words["slow"]["path"] == ["amod"] and words["service"]["path"] == []
    if predictor.manifest.config.model.name == "gdd":
        assert words["service"]["weights"]["mask"] == pytest.approx(0.39894 / explanation["values"]["sigma"], rel=1e-3)
        attention = ["self_attention", "graph_attention", "edge_attention", "relation_attention"]
    else:
        assert words["Great"]["weights"]["hop_1"] == 0 and explanation["values"].keys() == {"mean", "variance"}
        assert [peer["term"] for peer in explanation["aspects"]] == ["food", "service"]
        attention = ["hop_1", "hop_2"]
    for name in attention:
        assert sum(word["weights"][name] for word in words.values()) == pytest.approx(1, abs=1e-4)


def test_a_bundle_predicts_with_neither_ray_nor_its_sources(gdd_run, tmp_path):
    shutil.copytree(gdd_run / "best", tmp_path / "moved")
    manifest = json.loads((tmp_path / "moved/bundle.json").read_text())
    manifest["config"]["model"]["encoder"] = "gone"
    (tmp_path / "moved/bundle.json").write_text(json.dumps(manifest))
    script = f"""if True:
        import sys
        sys.modules.update(dict.fromkeys(["ray", "dgl", "spacy", "pyarrow", "scipy", "optuna"]))
        import absa_ray
        print(absa_ray.load("{tmp_path}/moved").predict_batch([{sample()[0].to_record()}])[0]["aspects"][0]["label"])"""
    expected = absa_ray.load(gdd_run).predict_batch([sample()[0].to_record()])[0]["aspects"][0]["label"]
    assert Command("-c", script).finish().strip() == expected
    assert {path.suffix for path in (tmp_path / "moved").iterdir()} == {".json", ".md", ".safetensors"}


def test_two_class_data_trains_a_two_class_model(parts, tmp_path):
    kept = [sentence for sentence in sample() if all(aspect.label != "neutral" for aspect in sentence.aspects)]
    (tmp_path / "two.jsonl").write_text("\n".join(json.dumps(sentence.to_record()) for sentence in kept[:60]))
    run = run_without_ray(parts.experiment("dmmn", data=str(tmp_path / "two.jsonl")), tmp_path / "run")
    assert absa_ray.load(run).predict(TEXT, ["food"])["aspects"][0]["scores"].keys() == {"negative", "positive"}
