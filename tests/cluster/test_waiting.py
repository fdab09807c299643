"""On a real head with no CPUs, which does not tell what may join it, as on Kubernetes."""

import json

import pytest

from tests.processes import LocalCluster, absa, free_port
from tests.tiny import questions

NODES = "nodes=[{cpus: 2, gpus: 1, count: 3}]"


@pytest.fixture(scope="module")
def head():
    with LocalCluster(0) as running:
        yield running


def test_work_says_what_it_waits_for_and_gives_up_in_time(head, cli_on, parts, dmmn_run, tmp_path):
    (tmp_path / "in.jsonl").write_text(json.dumps(questions(1)[0]))
    train = "train", parts.experiment("dmmn"), "--out", tmp_path / "run", "--set", f"resources.{NODES}"
    predict = "predict", dmmn_run, tmp_path / "in.jsonl", "--distributed", "--set", NODES
    serve = "serve", dmmn_run, "--port", free_port(), "--store", tmp_path / "store", "--set", NODES
    commands = {
        "1 run, each on 1 worker with 2 CPUs and 1 GPU": (*train, "--set", "resources.wait_minutes=0.02"),
        "1 task, each on 1 worker with 1 CPU;": (*predict, "--set", "wait_minutes=0.02"),
        "1 replica, each on 1 worker with 2 CPUs;": (*serve, "--set", "wait_minutes=0.02"),
    }
    for need, arguments in commands.items():
        if arguments[0] == "serve":  # it leaves a thread in Ray, which would end this process once the head is gone
            output = absa(*arguments, env=head.env).finish(2)
        else:
            output = cli_on(head, *arguments, status=2)
        assert "Traceback" not in output
        assert f"Waiting for resources: {need}" in output and f"Gave up after waiting 0.02 minutes: {need}" in output


def test_a_run_whose_node_never_returns_gives_up_and_can_go_on(head, parts, tmp_path):
    experiment = parts.experiment("dmmn", train={"epochs": 500, "patience": 500}, resources={"wait_minutes": 0.2})
    with absa("train", experiment, "--out", tmp_path, env=head.env) as command:
        command.until("Waiting for resources")
        head.tell("add 1")
        command.until("epoch 1,")
        head.tell("kill")
        output = command.finish(2)
    assert "does not tell which nodes" in output and "Lost the node" in output and "Gave up" in output
    assert list(tmp_path.glob("runs/*/checkpoint.pt")) and not list(tmp_path.glob("runs/*/result.json"))


def test_auto_is_refused_until_a_gpu_is_up_and_runs_then_share_it_by_its_memory(cli_on, parts, tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho '8192, [N/A], Default'")
    (tmp_path / "nvidia-smi").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("HEAD_INSTANCE_ID", "head-pod")
    grid = "ablate", parts.experiment("dmmn"), "--seeds", 40, "--out", tmp_path / "run", "--dry-run"
    with LocalCluster(1) as pod:
        output = cli_on(pod, *grid, status=2)
        assert "device auto cannot be decided" in output and "resources.nodes" in output
        pod.tell("add 4 1")
        output = " ".join(cli_on(pod, *grid, status=2).split())
    assert "24 runs at a time, each on 1 worker with 1 CPU and 0.3333 GPU" in output
    assert "failed in the dry run: The device cuda is not available" in output and not (tmp_path / "run").exists()
