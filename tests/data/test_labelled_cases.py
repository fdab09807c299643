"""Labelled files that are easy to misread: only what a person labelled may become training data."""

import json
from pathlib import Path

import pytest

from absa_ray.data.dataset import SplitConfig, read_dataset
from absa_ray.data.spans.resolve import BadRecord, resolve

CASES = Path(__file__).parent / "cases" / "labelled"
TEXT = "The soup was cold."
SOUP, WRONG = ({"label": label, "start": 4, "end": 8} for label in ("negative", "positive"))


def labels_read(path):
    return {one.text: [(a.term, a.label) for a in one.aspects] for one in read_dataset(str(path)).sentences}


def test_a_folders_test_texts_are_left_out_of_training_and_counted():
    splits = read_dataset(str(CASES / "leaky-folder")).split(SplitConfig())
    [(train, dev)] = splits.folds
    assert (len(train) + len(dev), len(splits.test), splits.left_out) == (20, 20, 20)
    assert not {one.text for one in train + dev} & {one.text for one in splits.test}


def test_a_benchmark_keeps_its_published_splits(public_data):
    dataset = read_dataset("lap14")
    splits = dataset.split(SplitConfig())
    assert "shared_text" in {problem.kind for problem in dataset.problems}
    assert sum(map(len, splits.folds[0])) == len(dataset.files["train"].sentences)


def test_a_term_that_is_neither_in_the_text_nor_like_its_offsets_is_its_rows_error():
    dataset = read_dataset(str(CASES / "typo-with-offsets.csv"))
    [error] = [problem for problem in dataset.problems if problem.severity == "error"]
    assert error.line == 3 and "'batery', which is not in the text" in error.message
    assert [(a.term, a.label) for one in dataset.sentences for a in one.aspects] == [("sound", "positive")]


def test_a_label_without_a_term_is_an_opinion_that_survives_conversion(cli, tmp_path):
    (tmp_path / "again.jsonl").write_text(cli("data", "convert", CASES / "label-without-a-term.csv")[1])
    for path in (CASES / "label-without-a-term.csv", tmp_path / "again.jsonl"):
        complaint, praise = read_dataset(str(path)).sentences
        assert [(one.term, one.label) for one in complaint.opinions] == [("It stopped working", "negative")]
        assert not complaint.aspects and not praise.opinions


def test_a_task_without_an_annotation_is_left_out(tmp_path):
    assert list(labels_read(CASES / "label-studio-all-tasks.csv")) == [
        "Great food 😀 but slow service.",
        "We went on Monday.",
        "The wine was fine.",
    ]
    region = {"start": 4, "end": 8, "text": "soup", "labels": ["negative"]}
    tasks = [{"text": TEXT, "label": [region], "annotation_id": 1}, {"text": "The tea was bad.", "annotation_id": ""}]
    (tmp_path / "min.json").write_text(json.dumps([*tasks, {"text": "The wine was bad.", "id": 3}]))
    assert labels_read(tmp_path / "min.json") == {TEXT: [("soup", "negative")]}


def test_argillas_responses_are_the_labels():
    assert list(*labels_read(CASES / "argilla-flat.jsonl").values()) == [("soup", "negative"), ("wine", "positive")]
    assert labels_read(CASES / "argilla-nested.json") == {TEXT: [("soup", "negative")]}


@pytest.mark.parametrize("status", ["draft", "discarded", None])
def test_a_suggestion_that_nobody_has_submitted_is_left_out(tmp_path, status):
    def record(text, status):
        responses = {"spans.responses": [[SOUP]], "spans.responses.status": [status]} if status else {}
        return json.dumps({"text": text, "spans.suggestion": [WRONG]} | responses)

    (tmp_path / "in.jsonl").write_text(record(TEXT, "submitted") + "\n" + record("The wine was bad.", status))
    assert labels_read(tmp_path / "in.jsonl") == {TEXT: [("soup", "negative")]}


@pytest.mark.parametrize("key", ["aspect", "Term", "terms", "aspect_terms", "target"])
def test_aspects_under_another_key_are_refused(key):
    with pytest.raises(BadRecord, match=f"'{key}' is not read; list the terms under aspects"):
        resolve({"text": TEXT, key: "soup"})
