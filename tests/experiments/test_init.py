"""Runs that start from another model."""

import shutil
from dataclasses import replace

import pytest
import torch

import absa_ray
from absa_ray.bundle.files import find_bundle, read_bundle
from absa_ray.data.records import LABELS, Category
from absa_ray.errors import UserError
from absa_ray.experiments.config.definition import load_experiment
from absa_ray.experiments.run.training_run import TrainingRun
from absa_ray.models.inheritance import fresh_parts, start_from
from absa_ray.tasks import EXTRACTION
from absa_ray.training.loop import Trainer
from tests import marked, tiny
from tests.tiny import prepared_grid, run_without_ray

STILL = {"train.learning_rate": 1e-12, "train.encoder_learning_rate": 1e-12, "train.epochs": 1}


@pytest.fixture
def new_rows(tmp_path):
    """Of other words, and with no neutral aspect."""
    rows = [one for one in tiny.sample() if all(aspect.label != "neutral" for aspect in one.aspects)]
    return tiny.write_sentences(tmp_path / "new.jsonl", rows[:60])


def child_of(run, labels=LABELS, train=(), **changes):
    parent = read_bundle(find_bundle(run))
    config = parent.manifest.config.model.model_copy(update=changes)
    assets = type(parent.load().model).inherit(config, parent.assets(), EXTRACTION.windows(train))
    return parent.load().model, start_from(config, labels, assets, parent.manifest.labels)


@pytest.mark.parametrize("run", ["gdd_run", "dmmn_run", "extract_run"])
def test_a_child_that_learns_nothing_is_its_parent_and_is_said_to_be_no_better(request, cli, run, new_rows, tmp_path):
    parent, changes = absa_ray.load(folder := request.getfixturevalue(run)), STILL | {"split.seed": 1}
    out = run_without_ray("finetune", tmp_path / "out", changes | {"init": str(folder), "data": new_rows})
    child = absa_ray.load(out)
    assert child.labels == parent.labels and child.manifest.config.init.id == parent.manifest.id
    torch.testing.assert_close(child.model.state_dict(), parent.model.state_dict())
    assert child.model.assets.documents.get("relations") == parent.model.assets.documents.get("relations")
    assert set(child.manifest.trained_on.split()) >= set(parent.manifest.trained_on.split())
    assert str(folder) not in (out / "best/bundle.json").read_text()
    shown = " ".join(cli("report", out)[1].split())
    assert f"parent {parent.manifest.id}" in shown and "no better than its parent" in shown and "+0.00 [" in shown
    assert ("The parent was trained on" in shown) == (run != "extract_run")


def test_a_child_that_learns_is_better(cli, extract_run, tmp_path):
    rows = [
        replace(one, text=one.text.replace("pizza", "night"), aspects=tuple(
            replace(a, term=a.term.replace("pizza", "night"), label="neutral") for a in one.aspects))
        for one in marked.reviews()[:200]
    ]  # fmt: skip
    changes = {
        "init": str(extract_run),
        "data": marked.write_reviews(tmp_path / "a.jsonl", rows + marked.reviews()[200:205]),
    }
    shown = cli("report", run_without_ray("finetune", tmp_path / "out", changes | {"train.epochs": 3}))[1]
    assert " better " in shown and "than its parent" not in shown


def test_rows_of_labels_and_categories_carry_over_by_name(extract_run):
    train = [replace(one, categories=(Category("ambience", "positive"),)) for one in tiny.parsed_reviews()[:3]]
    parent, child = child_of(extract_run, ("positive", "mixed", "negative"), train)
    assert child.categories == [*parent.categories, "ambience"] and fresh_parts(child) == ["has_opinion"]
    assert torch.equal(child.classifier.weight[[0, 2]], parent.classifier.weight[[2, 0]])
    old, new = (model.text_categories.sentiment.weight.unflatten(0, (-1, 3)) for model in (parent, child))
    assert torch.equal(new[:-1, [0, 2]], old[:, [2, 0]]) and new.isfinite().all()
    assert child.inherited["classifier.bias"].isnan().tolist() == [False, True, False]


def test_a_part_of_another_shape_starts_afresh(gdd_run):
    assert fresh_parts(child_of(gdd_run, heads=3)[1]) == ["layers", "classifier"]


def test_rates_go_by_role_and_the_kept_weights_lie_towards_the_parent(extract_run):
    parent, child = child_of(extract_run)
    config = absa_ray.load(extract_run).manifest.config.train
    config = config.model_copy(update={"parent_share": 0.25, "parent_rate": 0.5})
    trainer = Trainer(child, tiny.parsed_reviews()[:32], [], config, 0)
    rates = {id(weight): group["peak"] for group in trainer.optimizer.param_groups for weight in group["params"]}
    assert {(name.startswith("encoder."), rates[id(weight)]) for name, weight in trainer.weights.items()} == {
        (True, config.encoder_learning_rate / 2),
        (False, config.learning_rate),
    }
    trainer.run_epoch()
    old, latest = parent.classifier.weight, child.classifier.weight
    assert not torch.allclose(old, latest)
    torch.testing.assert_close(trainer.best_weights["classifier.weight"], 0.25 * old + 0.75 * latest)


def test_a_resumed_child_ends_as_an_unbroken_one(extract_run, new_rows, tmp_path):
    changes = {"init": str(extract_run), "data": new_rows, "train.epochs": 2}
    grid = prepared_grid("finetune", tmp_path / "broken", changes)
    next(TrainingRun(grid.session.folder, *grid.work, torch.device("cpu")).reports())
    assert list((tmp_path / "broken").glob("runs/*/checkpoint.pt"))
    ends = [absa_ray.load(run_without_ray("finetune", tmp_path / name, changes)) for name in ("broken", "whole")]
    assert ends[0].manifest.id == ends[1].manifest.id


def test_the_parents_id_and_not_its_place_is_the_runs_identity(extract_run, graded_run, new_rows, tmp_path):
    moved, changes = shutil.copytree(extract_run / "best", tmp_path / "parent"), STILL | {"data": new_rows}
    out = run_without_ray("finetune", tmp_path / "out", changes | {"init": str(extract_run)})
    grid = prepared_grid("finetune", out, changes | {"init": str(moved)})
    assert all(map(grid.session.settled, grid.work)) and load_experiment(str(out)).config().init.model == str(moved)

    shutil.copytree(graded_run / "best", moved, dirs_exist_ok=True)
    with pytest.raises(UserError, match="now holds"):
        load_experiment(str(out))
    with pytest.raises(UserError, match="different experiment"):
        prepared_grid("finetune", out, changes | {"init": str(moved), "reading.label_set": ",".join(LABELS)})


def test_what_does_not_fit_the_parent_is_refused(cli, parts, extract_run, new_rows):
    for experiment, cause in (("gdd-small", "model.name is gdd"), ("extract", "model.encoder is FacebookAI")):
        status, _, error = cli("train", experiment, "--init", extract_run, "--data", new_rows)
        assert status == 2 and cause in error
    arms = parts.experiment("extract", ablation={"arms": {"other": {"model.encoder": "other"}}})
    assert "keeps its model.encoder" in cli("ablate", arms, "--init", extract_run)[2]
    assert (
        "--data" in cli("train", "--init", extract_run)[2]
        and "--init" in cli("train", "finetune", "--data", "sample")[2]
    )


def test_the_parents_settings_hold_key_by_key_but_for_those_about_its_own_parent(parts, new_rows, tmp_path):
    changes = {"model.moments.mean": 0.3, "train.parent_share": 0.9}
    parent = run_without_ray(parts.experiment("dmmn", data=new_rows), tmp_path / "a", changes)
    child = load_experiment("finetune", {"init": str(parent), "data": new_rows, "model.moments.variance": 0.5})
    assert child.config().model.moments.model_dump() == {"mean": 0.3, "variance": 0.5, "skewness": 0}
    assert child.config().train.parent_share == 0.1
