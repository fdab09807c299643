"""An output folder, or its best.yaml, as the next command's experiment."""

import csv
import json
import shutil
from pathlib import Path

import pytest

import absa_ray
from absa_ray.api.preparing import RunArguments
from absa_ray.api.training import planned_grid
from absa_ray.errors import UserError
from absa_ray.experiments.config.definition import load_experiment
from absa_ray.experiments.config.experiment import ReadingOptions
from tests.tiny import prepared_grid, run_without_ray, sample

FORMAT_1 = Path(__file__).parents[1] / "formats/1"


def method(config):
    return config.model, config.train.model_copy(update={"temperature": None}), config.split


def test_a_grid_gives_its_winning_arm_and_a_file_can_extend_it(parts, tmp_path):
    arms = {"learns": {"train.learning_rate": 0.02, "model.hops": 3}}
    experiment = parts.experiment("dmmn", train={"learning_rate": 1e-9}, ablation={"seeds": 1, "arms": arms})
    out = run_without_ray(experiment, tmp_path / "grid", command="ablate")
    winner = absa_ray.load(out).manifest.config
    assert winner.model.hops == 3
    for name in (out, out / "best.yaml"):
        assert method(load_experiment(str(name)).config()) == method(winner)
    (tmp_path / "mine.yaml").write_text("extends: grid\ntrain: {epochs: 7}")
    extended = load_experiment(str(tmp_path / "mine.yaml")).config()
    assert (extended.model.hops, extended.train.epochs) == (3, 7)


def test_the_data_and_the_way_to_read_it_go_along_to_any_folder(cli, parts, tmp_path, monkeypatch):
    with (tmp_path / "mine.csv").open("w", newline="") as file:
        rows = [[s.text, a.start, a.end, a.label[:3] + "!"] for s in sample()[:40] for a in s.aspects]
        csv.writer(file).writerows([["Blurb", "start", "end", "label"], *rows])
    reading = {"columns": "text=Blurb", "labels": "pos!=positive,neg!=negative,neu!=neutral"}
    monkeypatch.chdir(tmp_path)
    experiment = parts.experiment("dmmn", data="mine.csv", reading=reading)
    out = run_without_ray(experiment, tmp_path / "first", {"model.vectors": shutil.copy(parts.glove, "glove.txt")})
    assert load_experiment(str(out)).config().model.vectors == str(tmp_path / "glove.txt")
    monkeypatch.chdir(out)
    for data, name in ((None, "mine.csv"), ("sample", "sample")):
        grid = planned_grid(".", data, 5, None, RunArguments())
        assert [cell.data for cell in grid.cells] == [name] * 5


@pytest.mark.parametrize("name", ["gdd", "dmmn"])
def test_a_folder_of_format_1_gives_its_winner_and_does_not_guess_its_data(name, tmp_path):
    manifest = absa_ray.load(folder := shutil.copytree(FORMAT_1 / name, tmp_path / name)).manifest
    result = folder / "runs" / manifest.run / "result.json"
    result.write_text(json.dumps(json.loads(result.read_text()) | {"best_epoch": 2}))  # as if it kept its last
    config = load_experiment(str(folder), {"data": "sample"}).config()
    assert method(config) == method(manifest.config) and config.train.temperature == round(manifest.temperature, 3)
    with pytest.raises(UserError, match="Add --data"):
        load_experiment(str(FORMAT_1 / name))


def test_a_folder_given_as_the_experiment_finds_its_own_runs_done(last_epoch_run, tmp_path):
    out = shutil.copytree(last_epoch_run, tmp_path / "out")
    grid = prepared_grid(str(out), out)
    assert grid.session.experiment.config().train.temperature and all(map(grid.session.settled, grid.work))


def test_a_way_of_reading_does_not_pass_to_other_data(parts, tmp_path):
    parent = parts.experiment("dmmn", data="mine.csv", reading={"labels": "0=negative", "skip_invalid": True})
    (tmp_path / "child.yaml").write_text(f"extends: {parent}\ndata: twitter")
    for experiment in (load_experiment(str(tmp_path / "child.yaml")), load_experiment(parent, {"data": "twitter"})):
        assert experiment.sections.reading == ReadingOptions()
    assert load_experiment(parent).sections.reading.labels == "0=negative"


def test_a_folder_with_no_finished_run_is_refused(parts, tmp_path):
    prepared_grid(parts.experiment("dmmn"), tmp_path)
    with pytest.raises(UserError, match="no finished run"):
        load_experiment(str(tmp_path))


def test_a_users_own_best_yaml_is_not_overwritten(parts, dmmn_run, tmp_path, caplog):
    out = shutil.copytree(dmmn_run, tmp_path / "out")
    (out / "best.yaml").write_text("mine")
    run_without_ray(parts.experiment("dmmn"), out)
    assert (out / "best.yaml").read_text() == "mine" and "a file of your own" in caplog.text
