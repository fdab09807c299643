"""What may choose an epoch, what trains, and how a model is calibrated."""

import csv
import json
from dataclasses import replace
from statistics import geometric_mean

import pytest
import torch

import absa_ray
from absa_ray.api.preparing import RunArguments
from absa_ray.api.training import planned_grid
from absa_ray.experiments.run.training_run import TrainingRun
from absa_ray.experiments.store.folder import ExperimentFolder
from absa_ray.io.storage import open_folder
from tests.tiny import prepared_grid, run_without_ray, sample, write_sentences

CPU = torch.device("cpu")


def records(out):
    return list(ExperimentFolder(open_folder(out)).records().values())


@pytest.mark.parametrize("keep", ["best", "last"])
def test_a_folds_own_labels_do_not_sway_its_predictions(parts, two_files, tmp_path, keep):
    """Had the fold chosen the epoch, each labelling would have got the epoch that favours it."""
    train = {"epochs": 5, "patience": 5, "keep": keep, "schedule": "constant", "learning_rate": 0.03}
    experiment = parts.experiment("dmmn", data=two_files[0], split={"folds": 2}, train=train)

    def logits(label):
        grid = prepared_grid(experiment, tmp_path / label)
        run = TrainingRun(grid.session.folder, *grid.work, CPU)
        held = run.splits.folds[0][1]
        held[1:] = [replace(item, aspects=tuple(replace(a, label=label) for a in item.aspects)) for item in held[1:]]
        next(report for report in run.reports() if "objective" in report)
        return run.state.dev_logits[0] * run.state.calibrations[0][0]

    first, *others = map(logits, ("negative", "neutral", "positive"))
    torch.testing.assert_close(others, [first, first])


def test_a_cross_validation_whose_folds_chose_their_own_epochs_is_not_extended(cli, parts, two_files, tmp_path):
    experiment = parts.experiment("dmmn", data=two_files[0], split={"folds": 2})
    with pytest.MonkeyPatch.context() as patch:
        for module in ("config.identity", "run.training_run"):
            patch.setattr(f"absa_ray.experiments.{module}.code_version", lambda *_: {"model": 1, "loop": 1})
        run_without_ray(experiment, tmp_path / "old")
    status, _, error = cli("train", experiment, "--out", tmp_path / "old")
    assert status == 2 and "another version" in error
    assert "flatters the score" in " ".join(cli("report", tmp_path / "old")[1].split())


def test_a_run_on_train_and_dev_learns_from_both_and_lets_test_choose_nothing(cli, parts, two_files, tmp_path, caplog):
    experiment = parts.experiment("dmmn", data=two_files[0], split={"train_on_dev": True}, ablation={"seeds": 3})
    out = run_without_ray(experiment, tmp_path / "out", command="ablate")
    manifest = absa_ray.load(out).manifest
    assert len(manifest.trained_on.split()) == 54 and list(manifest.scores) == ["test"]
    assert manifest.temperature == 1 and "not calibrated" in caplog.text and manifest.config.seed == 0
    assert [(record.result.best_epoch, record.result.dev) for record in records(out)] == [(2, None)] * 3

    status, terminal, _ = cli("ablate", experiment, "--out", out)
    assert status == 0 and "a.jsonl, test" in terminal and "a.jsonl, dev" not in terminal and "First model" in terminal
    status, _, error = cli("tune", "dmmn", "--data", two_files[0], "--set", "split.train_on_dev=true")
    assert status == 2 and "A search chooses on dev" in error


def test_a_run_without_dev_takes_the_temperature_of_the_folder_that_it_starts_from(last_epoch_run, tmp_path):
    fitted = absa_ray.load(last_epoch_run).manifest.temperature
    out = run_without_ray(str(last_epoch_run), tmp_path / "out", {"split.train_on_dev": True})
    assert absa_ray.load(out).manifest.temperature == pytest.approx(fitted, abs=1e-3) != 1


def test_after_cross_validation_the_saved_model_can_learn_from_every_fold(parts, two_files, tmp_path):
    experiment = parts.experiment("dmmn", data=two_files[0], split={"folds": 2}, train={"keep": "last"})
    grid = prepared_grid(experiment, tmp_path / "all", {"split.train_on_dev": True})
    run = TrainingRun(grid.session.folder, *grid.work, CPU)
    list(run.reports())
    manifest, [plain] = (
        absa_ray.load(str(run.run.bundle)).manifest,
        records(run_without_ray(experiment, tmp_path / "cv")),
    )
    assert len(manifest.trained_on.split()) == 54 and manifest.scores["dev"] == plain.result.dev
    assert manifest.temperature == pytest.approx(geometric_mean(one[0] for one in run.state.calibrations[:2]))


def test_pooled_data_has_scores_for_each_part_that_evaluate_repeats(cli, parts, two_files, tmp_path, monkeypatch):
    experiment = parts.experiment("dmmn")
    out = run_without_ray(experiment, tmp_path / "out", {"data": two_files})
    status, terminal, _ = cli("train", experiment, "--data", two_files[0], "--data", two_files[1], "--out", out)
    assert status == 0 and "pool of 2 data sets, test" in terminal

    [row] = csv.DictReader((out / "results.csv").open())
    both = json.loads(cli("evaluate", out, "--data", two_files[0], "--data", two_files[1], "--json")[1])
    for path, name in zip(two_files, ("a.jsonl", "b.jsonl")):
        by_itself = json.loads(cli("evaluate", out, "--data", path, "--json")[1])
        assert by_itself["confusion"] == both["by_data"][name]["confusion"]
        assert by_itself["macro_f1"] == float(row[f"test_macro_f1:{name}"])
        assert by_itself["majority"]["accuracy"] == float(row[f"test_majority_accuracy:{name}"])
        assert (
            f"{100 * by_itself['majority']['accuracy']:.2f} / " in terminal
            and f"{100 * by_itself['macro_f1']:.2f}" in terminal
        )

    grid = planned_grid(experiment, ["+".join(two_files), "sample"], None, None, RunArguments())
    assert list(grid.session.plan.data) == ["a.jsonl+b.jsonl", "sample"] and len(grid.work) == 10


def test_a_tiny_split_is_warned_of_in_the_log_the_report_and_evaluate(cli, parts, dmmn_run, tmp_path, caplog):
    data = write_sentences(tmp_path / "few.jsonl", sample()[:12])
    out = run_without_ray(parts.experiment("dmmn", data=data), tmp_path / "out")
    assert "The dev split of few.jsonl has only" in caplog.text and "The test split of few.jsonl" in caplog.text
    assert "Warning: The dev split has only" in cli("report", out)[1]
    assert "has only" in json.loads(cli("evaluate", out, "--data", data, "--json")[1])["warnings"][0]
    assert "has only" not in cli("evaluate", dmmn_run, "--data", "sample", "--split", "all")[2]
