import pytest

from absa_ray.cluster.resources import Allocation, NodeGroup, Resources, allocate
from absa_ray.errors import UserError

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
