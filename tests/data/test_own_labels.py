"""A declared label set, from the file to the scores."""

import csv
import json
from dataclasses import replace

import pytest
from sklearn.metrics import f1_score

import absa_ray
from absa_ray import api
from absa_ray.data.dataset import ReadOptions, read_dataset
from absa_ray.data.labels import parse_set
from absa_ray.data.records import USUAL_LABELS, Sentence, gold_labels
from absa_ray.errors import UserError
from absa_ray.models.dmmn.modules import gold_moments
from tests import marked
from tests.tiny import run_without_ray


def read(tmp_path, labels, declared, mapping=None):
    path = tmp_path / "a.csv"
    path.write_text("text,term,label\n" + "".join(f"food {at},food,{label}\n" for at, label in enumerate(labels)))
    return read_dataset(str(path), ReadOptions(None, mapping, parse_set(declared, False) or USUAL_LABELS))


@pytest.mark.parametrize(
    "labels, declared, mapping, wanted",
    [
        (["POS", " Mixed", "neg"], "Negative, positive,mixed", None, ["positive", "mixed", "negative"]),
        (["1", "5.0", "0"], "0,1,2,3,4,5", None, ["1", "5", "0"]),
        (["-1", "1", "mixed"], "negative,positive,mixed", None, ["negative", "positive", "mixed"]),
        (["1", "2"], "Bad,Very good", "1=bad,2=very good", ["Bad", "Very good"]),
        (["conflict", "positive"], "positive,conflict", None, ["conflict", "positive"]),
        (["conflict", "good"], "bad,good", None, ["good"]),
    ],
)
def test_labels_are_read_as_declared(tmp_path, labels, declared, mapping, wanted):
    data = read(tmp_path, labels, declared, mapping)
    assert gold_labels(data.for_classification().sentences) == wanted
    assert {problem.severity for problem in data.problems} <= {"note"}
    assert [Sentence.from_record(json.loads(json.dumps(one.to_record()))) for one in data.sentences] == data.sentences


@pytest.mark.parametrize("label, declared", [("positve", None), ("mixed", None), ("neutral", "bad,good"), ("6", "1,2")])
def test_a_label_outside_the_set_is_an_error(tmp_path, label, declared):
    [problem] = read(tmp_path, [label], declared).problems
    assert problem.kind == "bad_label" and label in problem.message and "--label-set" in problem.message


@pytest.mark.parametrize("declared, ordered", [("good", False), ("a,,b", False), ("1,1.0", False), (None, True)])
def test_a_set_that_makes_no_sense_is_refused(declared, ordered):
    with pytest.raises(UserError, match="--label-set"):
        parse_set(declared, ordered)


def test_pairs_in_a_cell_may_have_own_labels(tmp_path):
    (path := tmp_path / "a.csv").write_text('text,aspects\ngood food,"[[""food"", ""tasty""]]"\n')
    assert gold_labels(read_dataset(str(path), ReadOptions(label_set=parse_set("tasty,bland", False))).sentences) == [
        "tasty"
    ]


def test_dmmn_puts_grades_on_its_scale_and_refuses_names_without_one():
    assert gold_moments(["b", "e"], parse_set("a,b,c,d,e", True))["mean"] == pytest.approx((0.25 + 1) / 2)
    with pytest.raises(UserError, match="--ordered"):
        gold_moments(["a"], parse_set("a,b", False))


def test_grades_train_report_predict_and_give_findings(cli, parts, graded_run, tmp_path):
    model, names = absa_ray.load(graded_run), tuple(marked.GRADES.values())
    assert model.labels == names and list(model.predict("The soup was bad.")["aspects"][0]["scores"]) == list(names)

    data = marked.write_reviews(tmp_path / "a.jsonl", marked.graded()[:60])
    gold = [one for one in marked.graded()[:60] if one.aspects]
    predictions = model.predict_batch(
        [{"text": one.text, "aspects": [a.to_record() for a in one.aspects]} for one in gold]
    )
    given = [aspect["label"] for prediction in predictions for aspect in prediction["aspects"]]
    wanted = [aspect.label for one in gold for aspect in one.aspects]
    scores = api.evaluate(model, data, split="all").scores
    assert scores["macro_f1"] == pytest.approx(f1_score(wanted, given, average="macro"))
    steps = [abs(names.index(one) - names.index(other)) for one, other in zip(wanted, given)]
    assert scores["grade_error"] == pytest.approx(sum(steps) / len(steps)) and list(scores["confusion"]) == list(names)
    assert "predicted so so" in cli("evaluate", graded_run, "--data", data)[1] and cli("report", graded_run)[0] == 0
    assert "mean grade" in cli("predict", graded_run, data, "--summary", "--out", tmp_path / "out.csv")[1]

    found = api.analyze(model, data, tmp_path / "findings", embedder=str(parts.encoder))
    sides = dict(zip(names, ["negative", "negative", "neutral", "positive", "positive"]))
    assert (
        found.mentions["grade"].nunique() > 2
        and found.mentions["label"].tolist() == found.mentions["grade"].map(sides).tolist()
    )
    assert sum(int(row["negative"]) for row in csv.DictReader((tmp_path / "findings/topics.csv").open())) > 0


def test_conflict_is_learnt_and_scored_where_it_is_declared(parts, tmp_path):
    def relabelled(one):
        return replace(
            one, aspects=tuple(replace(a, label=a.label.replace("neutral", "conflict")) for a in one.aspects)
        )

    data = marked.write_reviews(tmp_path / "a.jsonl", list(map(relabelled, marked.reviews()[:150])))
    experiment = parts.experiment("extract", data=data, reading={"label_set": ["negative", "positive", "conflict"]})
    manifest = absa_ray.load(run_without_ray(experiment, tmp_path / "out")).manifest
    assert (
        manifest.labels == ("negative", "positive", "conflict")
        and manifest.scores["test"]["per_class"]["conflict"]["n"]
    )
