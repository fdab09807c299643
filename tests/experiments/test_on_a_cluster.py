"""On a real Ray cluster of two nodes with one CPU each."""

import csv
import json
import os
import signal

import absa_ray
from absa_ray.experiments.store.folder import ExperimentFolder
from absa_ray.experiments.trials.progress import ProgressCallback
from absa_ray.io.storage import open_folder
from tests.marked import reviews, write_reviews
from tests.processes import absa
from tests.tiny import roughly, sample

WORKER = "ray::RayTrainWorker"


def test_a_request_that_can_never_be_met_is_refused(cluster, cli_on, parts, tmp_path):
    output = cli_on(cluster, "train", parts.experiment("dmmn"), "--workers", 3, "--out", tmp_path, status=2)
    assert "has room for 2" in output


def test_distilling_with_ddp_over_two_nodes_and_s3_survives_killed_processes_and_a_killed_node(
    cluster, cli_on, extract_run, graded_run, bucket, tmp_path
):
    """In the first command, the teacher also labels its texts across the cluster."""
    (texts := tmp_path / "texts.txt").write_text("\n".join(one.text for one in reviews()))
    distill = "distill", graded_run, "--texts", texts, "--init", extract_run, "--workers", 2, "--set", "train.epochs=6"
    assert "how well the two agree" in cli_on(cluster, *distill, "--out", tmp_path / "unbroken")
    assert set(absa_ray.load(tmp_path / "unbroken").labels) == set(absa_ray.load(graded_run).labels)
    with absa(*distill, "--out", bucket("broken"), env=cluster.env) as command:
        command.until("epoch 1,")
        for process in (cluster.titled(WORKER)[0], *cluster.titled("ray::TrainController")):
            process.kill()
        command.until("resumed after")
        cluster.tell("kill")
        cluster.tell("add 1")
        output = command.finish()
    assert "nodes 2" in output and output.count("resumed after") == 2

    [broken], [unbroken] = (
        ExperimentFolder(open_folder(out)).records().values() for out in (bucket("broken"), tmp_path / "unbroken")
    )
    assert [epoch["loss"] for epoch in broken.progress.history] == [
        epoch["loss"] for epoch in unbroken.progress.history
    ]
    assert broken.result == unbroken.result and broken.result.test
    assert absa_ray.load(bucket("broken")).manifest.id == absa_ray.load(tmp_path / "unbroken").manifest.id
    assert open_folder(bucket("broken")).has("report.html")


def test_a_grid_goes_on_past_failed_arms_and_a_node_that_never_returns(cluster, parts, tmp_path, monkeypatch):
    from mlflow import MlflowClient

    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    arms = {"nan": {"train.learning_rate": 1e30}, "raises": {"model.hidden": 10**13}, "small": {"model.hops": 1}}
    tracking = f"sqlite:///{tmp_path}/mlflow.db"
    experiment = parts.experiment(
        "dmmn", train={"epochs": 12, "patience": 12}, ablation={"seeds": 2, "arms": arms}, mlflow=tracking
    )
    with absa("ablate", experiment, "--out", tmp_path / "grid", env=cluster.env) as command:
        command.until("small seed 0: epoch 1,")
        cluster.tell("kill")
        output = command.finish()
    cluster.tell("add 1")
    rows = list(csv.DictReader((tmp_path / "grid/results.csv").open()))
    assert [row["status"] for row in rows] == ["finished", "failed", "failed", "finished"] * 2
    assert "NaN" in rows[1]["cause"] and "RuntimeError" in rows[2]["cause"]
    assert "Missing runs" in output and "raises seed 1" in (tmp_path / "grid/report.html").read_text()
    assert not list((tmp_path / "grid").glob("runs/*/bundle")) and absa_ray.load(tmp_path / "grid")

    client = MlflowClient(tracking)
    logged = client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])
    scores = [run.data.metrics["test_macro_f1"] for run in logged if run.info.status == "FINISHED"]
    assert len(logged) == 8
    assert sorted(scores) == sorted(float(row["test_macro_f1"]) for row in rows if row["test_macro_f1"])


def test_a_process_that_dies_between_two_runs_costs_neither(cluster, cli_on, parts, tmp_path, monkeypatch):
    complete = ProgressCallback.on_trial_complete

    def kill_and_complete(self, **event):
        os.kill(event["trial"].last_result["pid"], signal.SIGKILL)
        complete(self, **event)

    monkeypatch.setattr(ProgressCallback, "on_trial_complete", kill_and_complete)
    experiment = parts.experiment("dmmn", ablation={"seeds": 2}, resources={"max_concurrent": 1})
    cli_on(cluster, "ablate", experiment, "--out", tmp_path)
    assert [row["status"] for row in csv.DictReader((tmp_path / "results.csv").open())] == ["finished"] * 2


def test_a_folder_that_a_node_cannot_see_is_refused(cluster, cli_on, parts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    out = "/proc/self/cwd/out"  # another folder for each process
    assert f"cannot see {out}" in cli_on(cluster, "train", parts.experiment("dmmn"), "--out", out, status=2)


def test_when_every_run_fails_the_command_does(cluster, cli_on, parts, tmp_path):
    experiment = parts.experiment("dmmn", train={"learning_rate": 1e30})
    assert "every run failed: the loss" in cli_on(cluster, "train", experiment, "--out", tmp_path, status=1)


def test_a_search_for_an_extractor_chooses_by_labelled_f1_and_its_winner_predicts_across_nodes(
    cluster, cli, cli_on, parts, tmp_path
):
    search = {"trials": 2, "space": {"model.threshold": {"uniform": [0.3, 0.7]}}}
    experiment = parts.experiment(
        "extract", data=write_reviews(tmp_path / "a.jsonl"), search=search, train={"epochs": 3}
    )
    assert "dev labelled F1" in cli_on(cluster, "tune", experiment, "--out", tmp_path / "run")
    rows = list(csv.DictReader((tmp_path / "run/results.csv").open()))
    [tested] = [row for row in rows if row["test_triplet_f1"]]
    assert float(tested["dev_labelled_f1"]) == max(float(row["dev_labelled_f1"]) for row in rows) > 0

    named = [item for item in sample() if item.aspects]
    records = [{"text": item.text, "aspects": [item.aspects[0].term, "zzz"], "n": n} for n, item in enumerate(named)]
    records += [{"text": item.text} for item in reviews()[:50]]
    (tmp_path / "in.jsonl").write_text("\n".join([*map(json.dumps, records), "{"]))
    arguments = "predict", tmp_path / "run", tmp_path / "in.jsonl", "--out"
    cli_on(cluster, *arguments, tmp_path / "spread.jsonl", "--distributed")
    cli(*arguments, tmp_path / "here.jsonl")

    spread, here = ([json.loads(line) for line in (tmp_path / name).open()] for name in ("spread.jsonl", "here.jsonl"))
    assert spread == roughly(here) and len(here) == len(records) + 1 and "confidence" in str(here)
