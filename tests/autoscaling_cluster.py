"""Ray's real autoscaler on this machine: a head with no CPUs, which may start two nodes of one CPU each.

    python -m tests.autoscaling_cluster python -m absa_ray.tune

submits that job, and exits with its status. Ray listens on every interface here, so all of it runs in network and
process namespaces of its own: it reaches nothing, not even to download an encoder, and it ends with this program.
It needs Linux, `unshare` and `ip`, and root or user namespaces.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml


def launcher_config():
    from ray.autoscaler._private.fake_multi_node import node_provider as local
    from ray.autoscaler._private.util import prepare_config

    provider = {"type": "external", "module": f"{local.__name__}.FakeMultiNodeProvider", "launch_multiple": True}
    provider |= dict.fromkeys(["use_node_id_as_ip", "disable_node_updaters", "disable_launch_config_check"], True)
    kinds = {
        local.FAKE_HEAD_NODE_TYPE: {"node_config": {}, "resources": {"CPU": 0}, "max_workers": 0},
        "one-cpu": {"node_config": {}, "resources": {"CPU": 1, "object_store_memory": 10**8}},
    }
    config = {"cluster_name": "local", "provider": provider, "max_workers": 2, "available_node_types": kinds}
    config |= {"head_node_type": local.FAKE_HEAD_NODE_TYPE, "file_mounts": {}, "cluster_synced_files": []}
    config |= {f"{role}setup_commands": [] for role in ("", "head_", "worker_")}
    return prepare_config(config), local.FAKE_HEAD_NODE_ID


def submit(job):
    from absa_ray.cluster.loopback import prepare_private_head

    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        config, head = launcher_config()
        os.environ.update(prepare_private_head(Path(home)), RAY_TMPDIR=home, RAY_AUTH_MODE="token", HF_HUB_OFFLINE="1")
        os.environ["RAY_API_SERVER_ADDRESS"] = "http://127.0.0.1:8265"
        os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        (file := Path(home, "ray_bootstrap_config.yaml")).write_text(yaml.safe_dump(config))  # where `ray up` puts it
        as_head = {"RAY_FAKE_CLUSTER": "1", "RAY_enable_autoscaler_v2": "1", "AUTOSCALER_UPDATE_INTERVAL_S": "1"}
        as_head |= {"RAY_CLOUD_INSTANCE_ID": head, "RAY_OVERRIDE_NODE_ID_FOR_TESTING": head}
        start = "ray", "start", "--head", "--num-cpus=0", f"--object-store-memory={10**8}"
        subprocess.run([*start, f"--autoscaling-config={file}"], env=os.environ | as_head, check=True)
        return subprocess.call(["ray", "job", "submit", "--", *job])


if __name__ == "__main__":
    if os.getpid() == 1:
        sys.exit(submit(sys.argv[1:]))
    apart = ["--net", "--pid", "--fork", "--kill-child", "--mount-proc"] + (["--map-root-user"] if os.getuid() else [])
    os.execvp("unshare", ["unshare", *apart, *sys.orig_argv])
