"""The files that describe clouds. None can be run here, so they are checked against what they must agree with."""

import json
import shlex
import tomllib
from importlib.metadata import version
from pathlib import Path

import jsonschema
import pytest
import ray
import yaml

from absa_ray.cluster.capacity import launcher_limits
from absa_ray.cluster.resources import Allocation, NodeGroup, Resources, allocate
from absa_ray.experiments.definition import load_experiment, parse_settings
from absa_ray.serving.app import ServeSettings
from tests.processes import ROOT

LAUNCHER, JOB, SERVICE = (
    yaml.safe_load((ROOT / name).read_text())
    for name in ("cluster.yaml", "examples/rayjob.yaml", "serve/rayservice.yaml")
)


def test_cluster_yaml_fits_rays_schema_and_names_its_images():
    jsonschema.validate(LAUNCHER, json.loads((Path(ray.__file__).parent / "autoscaler/ray-schema.json").read_text()))
    kinds = dict(LAUNCHER["available_node_types"])
    assert all(kind["node_config"]["ImageId"] for kind in kinds.values())
    assert "GPU" not in kinds.pop(LAUNCHER["head_node_type"])["resources"]
    assert all(kind["resources"]["GPU"] and kind["min_workers"] < kind["max_workers"] for kind in kinds.values())


def test_on_cluster_yaml_runs_are_planned_for_gpus_that_are_not_up():
    assert allocate(Resources(), launcher_limits(LAUNCHER), 16) == Allocation(1, 8, 1, 8)


@pytest.mark.parametrize(
    ("worker", "expected"),
    [
        ({"resources": {"CPU": 4}, "max_workers": 9}, [NodeGroup(cpus=4, count=3)]),
        ({"resources": {"CPU": 4}}, [NodeGroup(cpus=4, count=3)]),
        ({"resources": {"CPU": 4}, "max_workers": 0}, []),
        ({"resources": {}}, None),
    ],
)
def test_a_launchers_limits_are_read_as_ray_reads_them(worker, expected):
    kinds = {"head": {"resources": {"CPU": 2}}, "worker": worker}
    assert launcher_limits({"max_workers": 3, "head_node_type": "head", "available_node_types": kinds}) == expected


def test_cluster_yaml_installs_the_lowest_versions_which_are_those_declared():
    lowest = [line for line in (ROOT / "lowest.txt").read_text().splitlines() if not line.startswith("#")]
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert len(lowest) == 2 and {pin.replace("==", ">=") for pin in lowest} <= {line.split(",")[0] for line in declared}
    installs = [command for command in LAUNCHER["setup_commands"] if command.startswith("pip install")]
    assert installs and all("-r ~/absa-ray/lowest.txt" in command for command in installs)


def stated_in_job():
    words = shlex.split(JOB["spec"]["entrypoint"])
    return load_experiment(words[3], parse_settings([words[words.index("--set") + 1]])).sections.resources.nodes


def stated_in_service():
    return ServeSettings(**yaml.safe_load(SERVICE["spec"]["serveConfigV2"])["applications"][0]["args"]).nodes


@pytest.mark.parametrize(
    ("cluster", "stated"),
    [(JOB["spec"]["rayClusterSpec"], stated_in_job), (SERVICE["spec"]["rayClusterConfig"], stated_in_service)],
    ids=["job", "service"],
)
def test_kuberay_files_have_a_token_and_an_account_and_state_their_nodes(cluster, stated):
    assert cluster["authOptions"] == {"mode": "token"}
    assert cluster["rayVersion"].split(".")[:2] == version("ray").split(".")[:2]
    [workers] = cluster["workerGroupSpecs"]
    assert all(group["template"]["spec"]["serviceAccountName"] for group in (cluster["headGroupSpec"], workers))
    limits = workers["template"]["spec"]["containers"][0]["resources"]["limits"]
    cpus, gpus = int(limits["cpu"]), limits.get("nvidia.com/gpu", 0)
    assert stated() == [NodeGroup(cpus=cpus, gpus=gpus, count=workers["maxReplicas"])]
