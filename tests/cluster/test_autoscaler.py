import csv

import absa_ray
from tests.processes import ROOT, Command, needed_program


def test_a_submitted_search_scales_a_cluster_up_from_no_workers(parts, tmp_path):
    needed_program("unshare"), needed_program("ip")
    search = {"trials": 4, "space": {"train.learning_rate": {"loguniform": [1e-3, 3e-2]}}}
    job = "python", "-m", "absa_ray.tune", parts.experiment("dmmn", search=search), "--out", tmp_path
    output = Command("-m", "tests.autoscaling_cluster", *job, cwd=ROOT).finish()

    assert "2 runs at a time" in output and "Waiting for resources" in output and "have 0 CPUs" in output
    assert [row["status"] for row in csv.DictReader((tmp_path / "results.csv").open())] == ["finished"] * 4
    assert absa_ray.load(tmp_path).manifest.scores["test"]
