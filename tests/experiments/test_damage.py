"""A damaged file costs at most its own run, and is named."""

import csv
import errno
import io
import resource
import shutil

import pytest
import torch

import absa_ray
from absa_ray.experiments.run.training_run import TrainingRun
from absa_ray.experiments.store.folder import Result, Spec
from tests.tiny import contents, prepared_grid, run_without_ray, sample, write_sentences

CPU = torch.device("cpu")


def cut_short(content):
    return content[: len(content) // 2]


def flip_a_bit(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


def of_another_release(content):
    state, file = torch.load(io.BytesIO(content)), io.BytesIO()
    torch.save({key: state[key] for key in ("history", "objective", "dev_logits", "trainer")}, file)
    return file.getvalue()


@pytest.fixture(scope="module")
def two_seeds(parts, tmp_path_factory):
    data = write_sentences(tmp_path_factory.mktemp("data") / "a.jsonl", sample()[:80])
    experiment = parts.experiment("dmmn", data=data, ablation={"seeds": 2})
    return experiment, run_without_ray(experiment, tmp_path_factory.mktemp("grid"), command="ablate")


@pytest.mark.parametrize("damage", [cut_short, flip_a_bit, lambda content: b"", of_another_release])
def test_a_damaged_checkpoint_restarts_its_run(parts, dmmn_run, tmp_path, damage):
    grid = prepared_grid(parts.experiment("dmmn"), tmp_path)
    [id], folder = grid.work, grid.session.folder
    next(TrainingRun(folder, id, CPU).reports())
    checkpoint = tmp_path / "runs" / id / "checkpoint.pt"
    checkpoint.write_bytes(damage(checkpoint.read_bytes()))

    warning, *epochs = TrainingRun(folder, id, CPU).reports()
    assert "checkpoint.pt is damaged" in warning["warning"] and [epoch["epoch"] for epoch in epochs] == [1, 2]
    assert folder.run(id).folder.read("result.json") == (dmmn_run / "runs" / id / "result.json").read_bytes()


def test_a_checkpoint_without_room_names_the_cause_and_spares_the_one_before(parts, tmp_path):
    grid = prepared_grid(parts.experiment("dmmn", train={"epochs": 3}), tmp_path)
    [id], folder = grid.work, grid.session.folder
    next(TrainingRun(folder, id, CPU).reports())
    before, limits = contents(tmp_path / "runs"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(folder.run(id).folder.read("checkpoint.pt")) // 2, limits[1]))
    try:
        with pytest.raises(OSError) as raised:
            next(TrainingRun(folder, id, CPU).reports())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert raised.value.errno == errno.EFBIG and contents(tmp_path / "runs") == before


@pytest.mark.parametrize("content", ['{"stat', "[]", '{"status": "finished"}'])
@pytest.mark.parametrize("name", ["result.json", "progress.json", "spec.json", "predictions-test.json"])
def test_a_damaged_file_costs_only_its_run(two_seeds, tmp_path, name, content):
    experiment, whole = two_seeds
    damaged, other = sorted((shutil.copytree(whole, tmp_path / "out") / "runs").iterdir())
    (damaged / name).write_text(content)
    grid = prepared_grid(experiment, tmp_path / "out", command="ablate")
    assert [id for id in grid.work if grid.session.settled(id)] == [other.name]
    list(TrainingRun(grid.session.folder, damaged.name, CPU).reports())
    assert grid.session.folder.record(damaged.name).settled
    assert (damaged / "result.json").read_bytes() == (whole / "runs" / damaged.name / "result.json").read_bytes()


def test_a_report_names_what_is_damaged_and_shows_the_rest(cli, two_seeds, tmp_path):
    out = shutil.copytree(two_seeds[1], tmp_path / "out")
    for path in (min(out.glob("runs/*/result.json")), *out.glob("cases/*")):
        path.write_text("{")
    status, terminal, errors = cli("report", out)
    rows = {row["status"]: row for row in csv.DictReader((out / "results.csv").open())}
    assert status == 0 and "Missing runs" in terminal and "leaves out the worst errors" in errors
    assert "result.json" in rows["failed"]["cause"] and rows["finished"]["best_epoch"] in ("1", "2")


def test_a_damaged_best_model_is_trained_again_and_no_record_changes(cli, two_seeds, tmp_path):
    out = shutil.copytree(two_seeds[1], tmp_path / "out")
    [weights] = out.glob("best/weights.*")
    weights.write_bytes(cut_short(weights.read_bytes()))
    before = contents(out / "runs")
    status, terminal, log = cli("ablate", two_seeds[0], "--out", out)
    assert status == 0 and "fails its checksum" in log and log.count("finished, dev") == 1 and "Best model" in terminal
    assert absa_ray.load(out).manifest.run == absa_ray.load(two_seeds[1]).manifest.run
    assert contents(out / "runs") == before and not (out / "ray").exists()


def test_a_best_model_that_cannot_be_rebuilt_is_named_and_costs_no_result(cli, two_seeds, tmp_path, monkeypatch):
    def fail(session, runs, out_of):
        for id in runs:
            session.begin(id, Spec.model_validate_json((out / "runs" / id / "spec.json").read_text()))
            session.end(id, Result(status="failed", cause="out of memory", final=False))

    monkeypatch.setattr("absa_ray.experiments.best.launch_in_order", fail)
    out = shutil.copytree(two_seeds[1], tmp_path / "out")
    shutil.rmtree(out / "best")
    before = contents(out / "runs")
    status, terminal, errors = cli("ablate", two_seeds[0], "--out", out)
    assert "the best run, is lost" in status and "Best model" not in terminal and errors.count("out of memory") == 1
    assert contents(out / "runs") == before
