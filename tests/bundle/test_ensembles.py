"""Keeping several models, scoring each, and their mean."""

import csv
import json
import statistics

import numpy as np
import pytest

import absa_ray
from absa_ray import api
from absa_ray.bundle.files import find_bundle, read_bundle, sealed
from tests import marked, tiny
from tests.tiny import questions, roughly, run_without_ray


def test_retained_models_give_a_table_of_train_on_by_test_on(cli, parts, two_files, tmp_path):
    from absa_ray.api.preparing import RunArguments
    from absa_ray.api.training import planned_grid

    experiment = parts.experiment("dmmn", data=two_files[0], ablation={"seeds": 3})
    out = run_without_ray(experiment, tmp_path / "out", {"keep_models": 2}, "ablate")
    run_without_ray(experiment, out, command="ablate")  # a command that is silent about them deletes none
    ranked = sorted(
        csv.DictReader(cli("report", out) and (out / "results.csv").open()), key=lambda row: -float(row["dev_macro_f1"])
    )
    kept = sorted(out.glob("runs/*/bundle"))
    assert {path.parent.name for path in kept} == {row["run"] for row in ranked[:2]}
    assert planned_grid(experiment, None, None, None, RunArguments(out=out)).session.plan.keep_models == 2

    scores = api.evaluate(out, two_files, each=True)
    alone = [api.evaluate(bundle, two_files[1]).scores["accuracy"] for bundle in kept]
    row = scores.tables["Scores on each data set: accuracy"].iloc[0]
    assert row["b.jsonl, all"] == f"{100 * statistics.mean(alone):.2f} ± {100 * statistics.stdev(alone):.2f}"
    assert (row["trained on"], row["models"], len(scores.frame)) == ("a.jsonl", 2, 4) and row["a.jsonl, test"]
    assert "mean of 2 models" in cli("ensemble", out, "--out", tmp_path / "mean")[1]
    [listed] = json.loads(cli("runs", tmp_path, "--json")[1])
    assert (listed["done"], listed["test"]) == (3, float(ranked[0]["test_macro_f1"]))


def test_an_ensemble_predicts_the_mean_of_its_members_probabilities(cli, gdd_run, dmmn_run, tmp_path):
    assert cli("ensemble", gdd_run, dmmn_run, "--out", tmp_path / "mean")[0] == 0

    def shares(model):
        predictions = absa_ray.load(model).predict_batch(questions(20), explain=True)
        return np.array([list(aspect["scores"].values()) for one in predictions for aspect in one["aspects"]])

    assert np.allclose(shares(tmp_path / "mean"), (shares(gdd_run) + shares(dmmn_run)) / 2, atol=1e-5)
    assert "mean of 2 models" in (tmp_path / "mean/model-card.md").read_text()
    assert "model gdd, dmmn" in " ".join(cli("evaluate", tmp_path / "mean", "--data", "sample")[1].split())


def test_extractors_are_averaged_before_their_spans_are_chosen(cli, extract_run, tmp_path):
    stored, texts = read_bundle(find_bundle(extract_run)), [{"text": one.text} for one in marked.reviews()[:30]]
    twin = stored.manifest.model_copy(update={"trained_on": ""})
    sealed(twin, stored.contents, "").write(absa_ray.io.storage.open_folder(tmp_path / "twin"))
    cli("ensemble", extract_run, tmp_path / "twin", "--out", tmp_path / "twins")
    for records in (texts, questions(5)):
        alone = absa_ray.load(extract_run).predict_batch(records, explain=True)
        assert absa_ray.load(tmp_path / "twins").predict_batch(records, explain=True) == roughly(alone)

    other = run_without_ray(str(extract_run), tmp_path / "other", {"seed": 1, "train.epochs": 1})
    cli("ensemble", extract_run, other, "--out", tmp_path / "mean")
    text = tiny.sample()[0].text

    def begins(model):
        [labelled] = tiny.pseudo_labelled(absa_ray.load(model), [text])
        opening = {tag.start: tag.begin for tag in labelled.soft_tags}
        return np.array([opening.get(at, 0) for at in range(len(text))])

    assert np.allclose(begins(tmp_path / "mean"), (begins(extract_run) + begins(other)) / 2, atol=2e-3)
    assert "is an ensemble" in cli("train", "--init", tmp_path / "mean", "--data", "sample")[2]


@pytest.mark.parametrize(
    "runs, cause",
    [("gdd gdd", "two different models"), ("extract graded", "their labels"), ("gdd extract", "their parser")],
)
def test_models_that_do_not_go_together_are_refused(request, cli, runs, cause, tmp_path):
    folders = [request.getfixturevalue(f"{name}_run") for name in runs.split()]
    status, _, error = cli("ensemble", *folders, "--out", tmp_path / "mean")
    assert status == 2 and cause in error and not (tmp_path / "mean").exists()
