import os

import pytest

from absa_ray.cluster.gpu_memory import on_this_node
from absa_ray.cluster.resources import Allocation, NodeGroup, Resources, allocate, allocate_sharing
from absa_ray.errors import UserError
from absa_ray.experiments.config.definition import load_experiment
from absa_ray.experiments.trials.memory import extremes, run_memory

GPU_CLUSTER = [NodeGroup(cpus=0), NodeGroup(cpus=8, gpus=1, count=4)]


@pytest.mark.parametrize(
    ("asked", "nodes", "runs", "expected"),
    [
        ({}, [NodeGroup(cpus=2)], 16, Allocation(1, 1, 0, 2)),
        ({}, [NodeGroup(cpus=2)], 1, Allocation(1, 2, 0, 1)),
        ({"workers": 2}, [NodeGroup(cpus=1), NodeGroup(cpus=1)], 4, Allocation(2, 1, 0, 1)),
        ({"workers": 2}, GPU_CLUSTER, 16, Allocation(2, 8, 1, 2)),
        ({"gpus_per_worker": 0.25}, GPU_CLUSTER, 99, Allocation(1, 2, 0.25, 16)),
        ({"device": "cpu", "max_concurrent": 3}, GPU_CLUSTER, 99, Allocation(1, 8, 0, 3)),
    ],
)
def test_runs_fill_the_cluster(asked, nodes, runs, expected):
    assert allocate(Resources(**asked), nodes, runs) == expected


@pytest.mark.parametrize("asked", [{"workers": 5}, {"cpus_per_worker": 9}, {"workers": 2, "gpus_per_worker": 0.5}])
def test_what_can_never_run_is_refused(asked):
    with pytest.raises(UserError, match="workers"):
        allocate(Resources(**asked), GPU_CLUSTER, 4)


@pytest.mark.parametrize(
    ("asked", "runs", "fit", "expected"),
    [
        ({}, 16, 0.7, Allocation(1, 8, 1, 4)),
        ({}, 16, 1.9, Allocation(1, 8, 1, 4)),
        ({}, 16, 3.1, Allocation(1, 2, 0.3333, 12)),
        ({}, 99, 30, Allocation(1, 2, 0.25, 16)),
        ({}, 8, 30, Allocation(1, 4, 0.5, 8)),
        ({}, 4, None, Allocation(1, 8, 1, 4)),
        ({"cpus_per_worker": 8}, 16, None, Allocation(1, 8, 1, 4)),
        ({"gpus_per_worker": 1}, 16, None, Allocation(1, 8, 1, 4)),
        ({"workers": 2}, 16, None, Allocation(2, 8, 1, 2)),
        ({"device": "cpu"}, 32, None, Allocation(1, 1, 0, 32)),
    ],
)
def test_runs_share_a_gpu_only_where_they_fit_and_more_then_run(asked, runs, fit, expected):
    assert allocate_sharing(Resources(**asked), GPU_CLUSTER, runs, lambda: fit, runs) == expected


@pytest.mark.parametrize(("most", "expected"), [(0, Allocation(1, 8, 1, 4)), (8, Allocation(1, 4, 0.5, 8))])
def test_sharing_stops_at_a_limit_that_whole_gpus_may_pass(most, expected):
    assert allocate_sharing(Resources(), GPU_CLUSTER, 16, lambda: 30, most) == expected


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        ("81920, Disabled, Default\n24576, [N/A], Default", 24),
        ("81920, Enabled, Default", 0),
        ("81920, Disabled, Exclusive_Process", 0),
        ("[N/A], [N/A], Default", 0),
        ("", 0),
        (None, 0),
    ],
)
def test_a_nodes_fullest_gpu_counts_unless_one_cannot_be_shared(tmp_path, monkeypatch, report, expected):
    if report is not None:
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\nprintf '{report}'")
        os.chmod(tmp_path / "nvidia-smi", 0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert on_this_node() == expected


def test_a_search_is_sized_by_its_largest_batch_and_a_child_by_its_parent(parts, gdd_run):
    def memory(name, changes):
        return max(map(run_memory, extremes(load_experiment(parts.experiment(name), changes))))

    searched = memory("gdd", {"search": {"space": {"train.batch_size": {"choice": [8, 256, 16]}}}})
    assert memory("dmmn", {}) < memory("gdd", {}) < searched == memory("gdd", {"train.batch_size": 256})
    assert memory("gdd", {"init": str(gdd_run)}) > memory("gdd", {})
    assert memory("bert-pair", {}) == memory("gdd", {"model.encode": "aspect"}) == float("inf")
