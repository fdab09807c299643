"""`evaluate --predictions`: another system's answers, scored as a model's are."""

import json
import random

import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, f1_score

from absa_ray import api
from absa_ray.data.records import LABELS
from absa_ray.errors import UserError
from tests import marked
from tests.tiny import roughly


def write(path, records):
    path.write_text("\n".join(map(json.dumps, records)))
    return path


@pytest.fixture
def start(cli):
    return list(map(json.loads, cli("data", "convert", "sample", "--split", "test")[1].splitlines()))


def test_answers_in_any_order_score_as_in_scikit_learn_and_missing_ones_are_wrong_and_reported(cli, start, tmp_path):
    rng, gold, given, rows = random.Random(0), [], [], []
    for record in start:
        for aspect in record["aspects"]:
            gold.append(aspect["label"])
            answer = rng.choice([*[aspect["label"]] * 4, *LABELS, "no idea", None, "left out"])
            given.append(answer if answer in LABELS else "none")
            moved = {"text": f" {record['text']}", "start": aspect["start"] + 1, "end": aspect["end"] + 1}
            rows += [moved | {"label": answer and answer.title()}] * (answer != "left out")
    rows.append({"text": "Not in the data", "start": 0, "end": 3, "label": "neutral"})
    pd.DataFrame(rng.sample(rows, len(rows))).to_csv(file := tmp_path / "llm.csv", index=False)
    arguments = "evaluate", "--predictions", file, "--data", "sample", "--split", "test"
    scores = json.loads(cli(*arguments, "--json")[1])
    assert scores["accuracy"] == pytest.approx(accuracy_score(gold, given))
    assert scores["macro_f1"] == pytest.approx(f1_score(gold, given, labels=LABELS, average="macro"))
    assert (scores["n"], scores["missing"], scores["calibration_error"]) == (len(gold), given.count("none"), None)
    _, terminal, error = cli(*arguments)
    assert "predicted nothing" in terminal and "extraction" not in terminal
    assert (
        f"no answer for {given.count('none')} of" in error
        and "'No Idea' is not" in error
        and "1 text from outside" in error
    )


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".xlsx"])
def test_a_classifiers_own_output_gets_its_own_scores_and_keys(dmmn_run, start, tmp_path, suffix):
    start[0]["text"] += " =1+1"
    start[1] = {"text": "- bad soup", "aspects": [{"term": "soup", "label": "negative"}]}
    data = write(tmp_path / "gold.jsonl", [{"text": one["text"], "aspects": one["aspects"]} for one in start])
    api.predict(dmmn_run, data, out := tmp_path / f"answers{suffix}")
    own, found = api.evaluate(dmmn_run, data).scores, api.evaluate(predictions=out, data=data).scores
    assert found.keys() == own.keys() | {"missing"} and found["missing"] == 0
    for key in ("accuracy", "macro_f1", "confusion", "slices", "calibration_error"):
        assert found[key] == roughly(own[key])


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
def test_an_extractors_own_output_gets_its_own_extraction_scores(extract_run, tmp_path, suffix):
    data = marked.write_reviews(tmp_path / "gold.jsonl", marked.reviews()[:120])
    texts = write(tmp_path / "texts.jsonl", [{"text": one.text} for one in marked.reviews()[:120]])
    api.predict(extract_run, texts, out := tmp_path / f"answers{suffix}")
    own = api.evaluate(extract_run, data, split="all").scores["extraction"]
    assert api.evaluate(predictions=out, data=data).scores["extraction"] == roughly(own) and "quad_f1" in own


def test_the_gold_file_scores_perfectly_and_a_text_without_an_answer_is_missed_in_every_measure(tmp_path):
    data = marked.write_reviews(tmp_path / "gold.jsonl", marked.reviews()[:120])
    half = marked.write_reviews(tmp_path / "half.jsonl", marked.reviews()[:60])
    whole, part = (api.evaluate(predictions=file, data=data).scores["extraction"] for file in (data, half))
    assert (
        {whole[key] for key in whole if key.endswith("f1")} == {1} == {part[key] for key in part if "precision" in key}
    )
    assert all(0.3 < part[key] < 0.7 for key in part if "recall" in key)


def test_two_labels_for_one_aspect_are_no_answer(start, tmp_path):
    start[0]["aspects"] = [start[0]["aspects"][0] | {"label": label} for label in LABELS] + start[0]["aspects"][1:]
    scores = api.evaluate(predictions=write(tmp_path / "a.jsonl", start), data="sample", split="test").scores
    assert scores["missing"] == 1 and "several labels to 1 aspect" in scores["warnings"][1]


def test_answers_about_other_data_are_refused(start, tmp_path):
    with pytest.raises(UserError, match=r"labels none of the .* Are --data and --split the right ones"):
        api.evaluate(predictions=write(tmp_path / "a.jsonl", start), data="sample", split="dev")
