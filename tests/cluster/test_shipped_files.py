"""The files that describe clouds. None can be run here, so they are checked against what they must agree with."""

import json
import re
import shlex
import shutil
import subprocess
import tomllib
from fnmatch import fnmatchcase
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import jsonschema
import pytest
import ray
import yaml

from absa_ray.cluster.capacity import launcher_limits
from absa_ray.cluster.resources import Allocation, NodeGroup, Resources, allocate
from absa_ray.experiments.config.definition import load_experiment, parse_settings
from absa_ray.serving.app import ServeSettings
from tests.processes import ROOT

LAUNCHER, JOB, SERVICE = (
    yaml.safe_load((ROOT / name).read_text())
    for name in ("cluster.yaml", "examples/rayjob.yaml", "serve/rayservice.yaml")
)
WORKER = LAUNCHER["available_node_types"]["gpu"]["node_config"]
EC2 = "ec2.amazonaws.com"


def test_cluster_yaml_fits_rays_schema_and_names_its_images():
    jsonschema.validate(LAUNCHER, json.loads((Path(ray.__file__).parent / "autoscaler/ray-schema.json").read_text()))
    kinds = dict(LAUNCHER["available_node_types"])
    assert all(kind["node_config"]["ImageId"] for kind in kinds.values())
    assert "GPU" not in kinds.pop(LAUNCHER["head_node_type"])["resources"]
    assert all(kind["resources"]["GPU"] and kind["min_workers"] < kind["max_workers"] for kind in kinds.values())


@pytest.fixture(scope="module")
def iam():
    """The roles' policies and the instance profiles' roles, after `ray up` and the commands in docs/cluster.md."""
    source = (Path(ray.__file__).parent / "autoscaler/_private/aws/config.py").read_text()  # importing it needs boto3
    head = "".join(re.search(r'^RAY = "(.+?)".*^DEFAULT_RAY_IAM_ROLE = RAY \+ "(.+?)"', source, re.M | re.S).groups())
    [script] = re.findall(r"```sh\n(BUCKET=.*?)```", (ROOT / "docs/cluster.md").read_text(), re.S)
    stand_in = r"""aws() { printf '%s\0' "$@"; printf '\1'; }; """
    shell = [shutil.which("bash"), "-euc", stand_in + script]
    calls = subprocess.run(shell, env={"PATH": "/nonexistent"}, capture_output=True, text=True, check=True).stdout
    policies, profiles = {head: []}, {}
    for call in calls.split("\1")[:-1]:
        service, command, *words = call.split("\0")[:-1]
        given = dict(zip(words[::2], words[1::2], strict=True))
        match service, command:
            case "iam", "create-role":
                [trust] = json.loads(given["--assume-role-policy-document"])["Statement"]
                assert trust == {"Effect": "Allow", "Principal": {"Service": EC2}, "Action": "sts:AssumeRole"}
                policies[given["--role-name"]] = []
            case "iam", "put-role-policy":
                policies[given["--role-name"]] += json.loads(given["--policy-document"])["Statement"]
            case "iam", "create-instance-profile":
                profiles[given["--instance-profile-name"]] = []
            case "iam", "add-role-to-instance-profile":
                profiles[given["--instance-profile-name"]].append(given["--role-name"])
            case _:
                pytest.fail(f"The stand-in does not know `aws {service} {command}`.")
    [role] = profiles[WORKER["IamInstanceProfile"]["Name"]]
    return SimpleNamespace(head=policies[head], worker=policies[role], worker_role=role)


def allows(statements, action, resource, context=()):
    return any(
        one["Effect"] == "Allow"
        and any(fnmatchcase(action, pattern) for pattern in actions(one))
        and fnmatchcase(resource, one["Resource"])
        and one.get("Condition", {"StringEquals": {}})["StringEquals"].items() <= dict(context).items()
        for one in statements
    )


def actions(statement):
    return [statement["Action"]] if isinstance(statement["Action"], str) else statement["Action"]


def test_the_aws_head_may_start_a_worker_and_pass_no_other_role(iam):
    assert "IamInstanceProfile" not in LAUNCHER["available_node_types"]["head"]["node_config"]  # so it has Ray's role
    parameter = f"arn:aws:ssm:{LAUNCHER['provider']['region']}::parameter"
    assert allows(iam.head, "ssm:GetParameters", parameter + WORKER["ImageId"].removeprefix("resolve:ssm:"))
    assert not allows(iam.head, "ssm:GetParameters", f"{parameter}/passwords")
    passed = {
        (role, service)
        for role in (iam.worker_role, "admin")
        for service in (EC2, "lambda.amazonaws.com")
        if allows(iam.head, "iam:PassRole", f"arn:aws:iam::123456789012:role/{role}", {"iam:PassedToService": service})
    }
    assert passed == {(iam.worker_role, EC2)}
    assert {action for one in iam.head for action in actions(one)} == {"iam:PassRole", "ssm:GetParameters"}


def test_an_aws_worker_may_use_the_clusters_bucket_and_nothing_else(iam):
    [bucket] = re.findall(r"ABSA_RAY_STORAGE=s3://([^/]+)", " ".join(LAUNCHER["docker"]["run_options"]))
    needed = {"s3:ListBucket": ""} | dict.fromkeys(
        ["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"], "/runs/gdd/results.csv"
    )
    for action, key in needed.items():
        assert allows(iam.worker, action, f"arn:aws:s3:::{bucket}{key}")
        assert not allows(iam.worker, action, f"arn:aws:s3:::{bucket}-other{key}")
    assert {action for one in iam.worker for action in actions(one)} == set(needed)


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
    assert len(lowest) == 4 and {pin.replace("==", ">=") for pin in lowest} <= {line.split(",")[0] for line in declared}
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
