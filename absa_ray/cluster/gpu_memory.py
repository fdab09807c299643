"""How much memory the cluster's GPUs have to share. Ray only counts them."""

import subprocess

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

_QUERY = ["nvidia-smi", "--query-gpu=memory.free,mig.mode.current,compute_mode", "--format=csv,noheader,nounits"]


def on_this_node() -> float:
    """Return the free GiB of this node's fullest GPU, or 0 if that is unknown or a GPU is in MIG or exclusive mode."""
    try:
        report = subprocess.run(_QUERY, capture_output=True, text=True, check=True, timeout=30).stdout
        gpus = [line.split(", ") for line in report.splitlines()]
        return min(float(free) * (mig != "Enabled" and mode == "Default") for free, mig, mode in gpus) / 1024
    except (OSError, subprocess.SubprocessError, ValueError):
        return 0


def least_free() -> float:
    """Return the least `on_this_node` among the GPU nodes that are up."""
    ask = ray.remote(on_this_node)
    readings = [
        ask.options(num_cpus=0, scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)).remote()
        for node in ray.nodes()
        if node["Alive"] and node["Resources"].get("GPU")
    ]
    try:
        return float(min(ray.get(readings), default=0))
    except ray.exceptions.RayError:  # a node has just left
        return 0
