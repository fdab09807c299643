"""How much memory the cluster's GPUs have. Ray only counts them."""

import subprocess

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

_QUERY = ["nvidia-smi", "--query-gpu=memory.total,mig.mode.current", "--format=csv,noheader,nounits"]


def on_this_node() -> float:
    """GiB of its smallest GPU, or 0 if that is unknown, as it is of a GPU that MIG has cut up."""
    try:
        report = subprocess.run(_QUERY, capture_output=True, text=True, check=True, timeout=30).stdout
        return 0 if "Enabled" in report else min(float(gpu.split(",")[0]) for gpu in report.splitlines()) / 1024
    except (OSError, subprocess.SubprocessError, ValueError):
        return 0


def smallest_gpu() -> float:
    """Likewise, of the nodes that are up."""
    ask = ray.remote(on_this_node)
    answers = [
        ask.options(num_cpus=0, scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)).remote()
        for node in ray.nodes()
        if node["Alive"] and node["Resources"].get("GPU")
    ]
    try:
        return float(min(ray.get(answers), default=0))
    except ray.exceptions.RayError:  # a node has just left
        return 0
