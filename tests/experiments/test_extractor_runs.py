"""Training, grids and reports for an extractor."""

import csv
from dataclasses import replace

import pytest

import absa_ray
from absa_ray.data.records import CATEGORIES, Category
from absa_ray.experiments.config.definition import load_experiment
from tests import marked
from tests.tiny import run_without_ray, sample, write_sentences

MARKUP = "<img src=x onerror=alert(1)>"


def test_a_pooled_grid_gives_intervals_and_shows_its_mistakes_as_text(cli, parts, browser, tmp_path):
    every = marked.reviews()
    own = [replace(one, text=f"{one.text} {MARKUP}", aspects=one.aspects[:1]) for one in every[:150]]
    only_categories = [
        replace(one, aspects=(), categories=tuple(map(Category, one.category_names)), complete=frozenset([CATEGORIES]))
        for one in every[150:200]
    ]
    data = [write_sentences(tmp_path / name, some) for name, some in (("a.jsonl", own), ("b.jsonl", only_categories))]
    arms = {"untrained": {"train.learning_rate": 1e-9, "train.encoder_learning_rate": 1e-9}}
    experiment = parts.experiment("extract", data=data, train={"batch_size": 8}, ablation={"seeds": 2, "arms": arms})
    out = run_without_ray(experiment, tmp_path / "out", command="ablate")
    status, terminal, _ = cli("report", out)
    assert status == 0 and "extracts none of the gold aspects" in " ".join(terminal.split())

    full, untrained = csv.DictReader((out / "tables/pool-of-2-data-sets-test.csv").open())
    runs = [row for row in csv.DictReader((out / "results.csv").open()) if row["arm"] == "full"]
    mean = 50 * sum(float(row["test_labelled_f1"]) for row in runs)
    assert float(full["labelled F1"]) == round(mean, 2) == -float(untrained["Δ labelled F1"])
    assert float(untrained["Δ labelled F1 low"]) < -mean < float(untrained["Δ labelled F1 high"])
    found = list(csv.DictReader((out / f"predictions/{runs[0]['run']}-test-extracted.csv").open()))
    assert {(bool(row["label"]), bool(row["gold"])) for row in found} > {(True, True)}
    assert "Δ triplet F1" in (out / "tables/pool-of-2-data-sets-test-differences-in-the-other-metrics.csv").read_text()
    assert "span F1" not in (out / "tables/b-jsonl-in-the-pool-of-2-data-sets-test.csv").read_text()

    page = browser.new_context(offline=True).new_page()
    page.goto((out / "report.html").as_uri())
    assert set(page.locator("mark").all_inner_texts()) & set(marked.TERMS) and page.get_by_text(MARKUP).count()
    assert page.get_by_text("wrongly bounded spans").count() == 1 and not page.locator("td img").count()


def test_a_run_on_train_and_dev_takes_its_confidence_from_the_folds_or_from_its_parent(parts, extract_run, tmp_path):
    parent = absa_ray.load(extract_run).manifest
    assert load_experiment(str(extract_run)).config().train.confidence == pytest.approx(parent.confidence)
    data = marked.write_reviews(tmp_path / "a.jsonl", marked.reviews()[:100])
    changes = {"data": data, "split.folds": 2, "split.train_on_dev": True, "train.epochs": 8, "train.confidence": None}
    manifest = absa_ray.load(run_without_ray(str(extract_run), tmp_path / "out", changes)).manifest
    assert manifest.confidence not in (None, parent.confidence) and manifest.scores["dev"]["extraction"]["span_f1"] > 0


def test_data_that_cannot_train_an_extractor_and_an_arm_of_another_task_are_refused(cli, parts, tmp_path):
    partly = write_sentences(tmp_path / "a.jsonl", [replace(one, complete=frozenset()) for one in sample()[:40]])
    assert "marks only some aspects" in cli("train", parts.experiment("extract"), "--data", partly)[2]
    mixed = parts.experiment("extract", ablation={"arms": {"other": {"model.name": "gdd"}}})
    assert "scores do not compare" in cli("ablate", mixed, "--out", tmp_path / "out")[2]
