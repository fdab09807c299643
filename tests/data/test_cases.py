"""Files as other programs write them."""

import json
from pathlib import Path

import pytest

from absa_ray.data.dataset import ReadOptions, read_dataset

CASES = Path(__file__).parent / "cases"
SOUP = [("soup", 4, "negative")]
TEXT = "The soup was cold, the tea fine."
BOTH = [("soup", 4, "negative"), ("tea", 23, "positive")]


def read(path, **options):
    dataset = read_dataset(str(path), ReadOptions(**options))
    aspects = [(a.term, a.start, a.label) for sentence in dataset.sentences for a in sentence.aspects]
    return aspects, [problem.kind for problem in dataset.problems]


@pytest.mark.parametrize(
    ("name", "aspects", "problems"),
    [
        ("bio.atepc", SOUP, []),
        ("categories-only.xml", [], ["no_aspects", "only_categories"]),
        ("doccano.jsonl", SOUP, []),
        ("label-studio.json", SOUP, []),
        ("label-studio-min.json", SOUP, []),
        ("prodigy.jsonl", SOUP, ["not_accepted"]),
        ("list-in-a-cell.csv", SOUP, []),
        ("two-marks-one-label.inference", [("tea", 5, "positive")], []),
        ("pyabsa-folder", [("tea", 5, "positive"), ("tea", 4, "negative")], []),
        ("offsets-cut-a-word.jsonl", [("tea", 7, "positive")], ["repair"]),
        ("utf16-offsets.jsonl", [("tea", 11, "positive")], ["repair"]),
    ],
)
def test_a_case_is_read(name, aspects, problems):
    assert read(CASES / name) == (aspects, problems)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("continuous-scores.csv", "continuous scores"),
        ("null-target.csv", "no labelled aspect can be used; 'NULL' stands for"),
        ("occurrence-in-another-case.csv", "'food' is ambiguous"),
    ],
)
def test_a_case_fails_the_check_with_its_cause(cli, name, cause):
    status, out, error = cli("data", "check", CASES / name)
    assert status == 2 and cause in out + error


@pytest.mark.parametrize("experiment", ["gdd-small", "extract-small"])
def test_categories_alone_train_no_model(cli, experiment, tmp_path):
    one = (CASES / "categories-only.xml").read_text().strip().removeprefix("<sentences>").removesuffix("</sentences>")
    (tmp_path / "a.xml").write_text(f"<a>{''.join(one.replace('cold', f'cold {n}') for n in range(20))}</a>")
    status, _, error = cli("train", experiment, "--data", tmp_path / "a.xml")
    assert status == 2 and "only aspect categories" in error.splitlines()[-2] + error.splitlines()[-1]


def test_zero_without_minus_one_needs_the_labels_option(cli):
    for command in ("check", "convert"):
        status, out, error = cli("data", command, CASES / "zero-and-one.txt")
        assert status == 2 and "--labels 0=negative" in out + error
    assert read(CASES / "zero-and-one.txt", labels="neg,pos") == ([*SOUP, ("tea", 4, "positive")], [])


def test_rows_for_a_term_in_two_cases_each_match_their_own_case(tmp_path):
    (path := tmp_path / "a.csv").write_text("text,aspect,label\nTea or tea,tea,neg\n Tea  or tea,Tea,pos\n")
    assert read(path) == ([("tea", 7, "negative"), ("Tea", 0, "positive")], [])


@pytest.mark.parametrize(("row", "problems"), [("Thai Tea Day,pos", []), ("Tea,conflict", ["conflict_label"])])
def test_an_occurrence_inside_another_aspect_causes_no_ambiguity(tmp_path, row, problems):
    (path := tmp_path / "a.csv").write_text(
        "text,aspect,label\n" + "".join(f"Thai Tea Day had bad tea,{x}\n" for x in ("tea,neg", row))
    )
    aspects, found = read(path)
    assert (aspects[0], found) == (("tea", 21, "negative"), problems)


@pytest.mark.parametrize(
    ("cell", "problem"),
    [("{'tea': 'pos', 'tea': 'neg'}", "bad_record"), ("[" + "9" * 400 + "+1j]", "not_found")],
    ids=["twice", "overflow"],
)
def test_an_invalid_cell_is_an_error_of_its_row(tmp_path, cell, problem):
    (path := tmp_path / "a.csv").write_text(f'text,aspects\n"{TEXT}","{cell}"\n')
    assert read(path) == ([], [problem])


def test_a_few_scores_among_signed_labels_are_errors_of_their_rows(tmp_path):
    rows = "".join(f"Tea {at},Tea,{label}\n" for at, label in enumerate([-1, 0, 1, 0.5, -0.5]))
    (path := tmp_path / "a.csv").write_text("text,aspect,label\n" + rows)
    assert read(path)[1] == ["bad_label"] * 2


def test_the_columns_option_applies_to_each_aspect_of_a_list(tmp_path):
    aspects = [{"term": "soup", "label": "pos", "gold": "neg"}, {"term": "tea", "label": "pos"}]
    (path := tmp_path / "a.jsonl").write_text(json.dumps({"text": TEXT, "topics": aspects}))
    assert read(path, columns="term=topics,label=gold") == (SOUP, ["bad_label"])


def test_opinions_without_a_target_leave_other_rows_usable(tmp_path):
    rows = f'text,aspect,label,from,to\nLoved it.,NULL,pos,0,0\nBad.,NULL,neg,-1,-1\n"{TEXT}",soup,neg,4,8\n'
    (path := tmp_path / "a.csv").write_text(rows)
    assert read(path) == (SOUP, ["no_target"] * 2)


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("aspects", ["{'soup': 'negative', 'tea': 'positive'}"]),
        ("aspects", ['[{"term": "soup", "label": "neg"}, {"term": "tea", "label": "pos"}]']),
        ("aspect", ["[('soup', 'negative'), ('tea', 'positive')]"]),
        ("aspect terms", ["[[4, 8, 'negative'], [23, 26, 'positive']]"]),
        ("aspects,label", ["['soup'\n 'tea']", "['negative' 'positive']"]),
        ("aspects", ["[{'term': 'soup', 'label': 'neg'}\n {'term': 'tea', 'label': 'pos'}]"]),
        ("aspects,sentiment", ["['soup', 'tea']", "['negative', 'positive']"]),
        ("annotation_id,tag", ["7", json.dumps([{"start": s, "end": s + len(t), "labels": [x]} for t, s, x in BOTH])]),
    ],
)
def test_a_cell_may_hold_several_aspects(tmp_path, header, cells):
    quoted = ",".join('"' + cell.replace('"', '""') + '"' for cell in [TEXT, *cells])
    (path := tmp_path / "a.csv").write_text(f"text,{header}\n{quoted}\n")
    assert read(path) == (BOTH, [])


def test_a_term_that_looks_like_a_list_and_a_second_text_column_change_nothing(tmp_path):
    (path := tmp_path / "a.csv").write_text("raw_text,text,aspect,label\nx,Item [1] broke,[1],neg\n")
    assert read(path) == ([("[1]", 5, "negative")], [])


def region(term, kind, tag):
    place = {"start": TEXT.index(term), "end": TEXT.index(term) + len(term), "text": term}
    return {"id": term, "type": kind, "value": place | {kind: [tag]}}


def task(*annotations, **rest):
    return {"id": 1, "data": {"body": TEXT}, "annotations": list(annotations)} | rest


GOOD = {"result": [region("soup", "labels", "Negative"), region("tea", "labels", "Positive")]}
WRONG = {"result": [region("soup", "labels", "Positive")]}
SPANS = [{"start": start, "end": start + len(term), "label": label} for term, start, label in BOTH]
TWO_STEPS = [region(t, *tag) for t, _, x in BOTH for tag in (("labels", "Aspect"), ("choices", x))]
ENTITIES = [{"id": 9, "label": x, "start_offset": s, "end_offset": s + len(t)} for t, s, x in BOTH]
PRODIGY = {"text": TEXT, "_task_hash": 1, "tokens": [{"text": "The", "start": 0, "end": 3}], "answer": "accept"}
GIVEN = {"text": TEXT, "aspect": "soup", "sentiment": "positive"}
CHOICE = {"result": [{"type": "choices", "value": {"choices": ["Negative"]}}]}

EXPORTS = {
    "a choice for each region": ([task({"result": [*TWO_STEPS, {"type": "relation"}]})], BOTH, []),
    "annotators who agree": ([task(GOOD, GOOD, predictions=[WRONG])], BOTH, []),
    "annotators who differ": ([task(GOOD, WRONG)], [*BOTH, ("soup", 4, "positive")], ["conflicting_labels"]),
    "ground truth": ([task(WRONG, GOOD | {"ground_truth": True})], BOTH, []),
    "rejected by a reviewer": ([task(WRONG | {"reviews": [{"accepted": False}]}, GOOD)], BOTH, []),
    "skipped": ([task(GOOD), task(WRONG | {"was_cancelled": True}), task()], BOTH, ["not_accepted", "unchecked"]),
    "relations": (
        [{"text": TEXT, "entities": ENTITIES, "relations": []}, {"data": "Hi", "label": []}],
        BOTH,
        ["no_aspects"],
    ),
    "ignored": (
        [PRODIGY | {"spans": SPANS}, PRODIGY | {"answer": "ignore"}, PRODIGY],
        BOTH,
        ["not_accepted", "no_aspects"],
    ),
    "a choice for a given aspect": ([task(CHOICE, data=GIVEN), task(data=GIVEN)], SOUP, ["bad_label"]),
    "the same in Prodigy": ([PRODIGY | GIVEN | {"accept": ["neg"]}], SOUP, []),
    "a span's own tag": ([{"text": TEXT, "label": [[4, 8, "GOOD"]], "sentiment": "negative"}], [], ["bad_label"]),
    "a choice for one span": ([PRODIGY | {"spans": [{"start": 4, "end": 8}], "accept": ["NEG"]}], SOUP, []),
    "a choice for two": (
        [PRODIGY | {"spans": [x | {"label": "Aspect"} for x in SPANS], "accept": ["NEG"]}],
        [],
        ["bad_label"] * 2,
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_only_what_a_labelling_tool_accepted_counts(tmp_path, name):
    rows, aspects, problems = EXPORTS[name]
    (path := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert read(path) == (aspects, problems)


def test_a_rejected_row_does_not_count_with_columns_either():
    assert read(CASES / "prodigy.jsonl", columns="aspects=spans") == (SOUP, ["not_accepted"])


def test_one_task_in_a_file_of_its_own_is_read(tmp_path):
    (path := tmp_path / "1.json").write_text(json.dumps(task(GOOD), indent=1))
    assert read(path) == (BOTH, [])


def test_numbers_may_be_written_as_text_or_with_a_point(tmp_path):
    (path := tmp_path / "a.jsonl").write_text(json.dumps({"id": 1.0, "text": TEXT, "label": [["4", 8.0, "neg"]]}))
    assert read(path) == (SOUP, []) and read_dataset(str(path)).sentences[0].id == 1
