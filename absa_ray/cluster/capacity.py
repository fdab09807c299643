"""The nodes that a cluster can reach. Ray tells a driver which are up, but not which its autoscaler may start."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ray
import yaml
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from absa_ray.cluster.connection import is_private
from absa_ray.cluster.resources import Allocation, NodeGroup, Resources, room, totals
from absa_ray.cluster.waiting import Watch, node_group
from absa_ray.errors import UserError
from absa_ray.inference.devices import check_cuda_starts

log = logging.getLogger(__name__)

_HEAD = "node:__internal_head__"
_ASSUMED_NODES = 8


def launcher_limits(config: dict[str, Any]) -> list[NodeGroup] | None:
    """Return the worker nodes that a config for `ray up` allows, or None if it does not say."""
    if not config.get("available_node_types"):
        return None
    most, groups = config.get("max_workers", 2), []  # Ray's default
    for name, kind in config["available_node_types"].items():
        resources = kind.get("resources") or {}
        if count := min(most, kind.get("max_workers", 0 if name == config.get("head_node_type") else most)):
            if not resources.get("CPU"):  # left for each node to detect when it starts
                return None
            groups.append(NodeGroup(cpus=resources["CPU"], gpus=resources.get("GPU", 0), count=count))
    return groups


def _ask_the_head() -> tuple[list[NodeGroup] | None, bool]:
    """Run on the head. Return the cluster's limits, and whether an autoscaler or operator manages its nodes.

    `ray up` leaves its config on the head. KubeRay only sets a variable.
    """
    path = Path.home() / "ray_bootstrap_config.yaml"
    config = (yaml.safe_load(path.read_bytes()) if path.exists() else None) or {}
    return launcher_limits(config), bool(config or os.environ.get("RAY_CLOUD_INSTANCE_ID"))


def _head_and_workers() -> tuple[dict[str, Any], list[NodeGroup]]:
    head, *workers = sorted((node for node in ray.nodes() if node["Alive"]), key=lambda n: _HEAD not in n["Resources"])
    return head, list(map(node_group, workers))


def _union(*listings: Sequence[NodeGroup]) -> list[NodeGroup]:
    """Merge listings of nodes, taking nodes of one size in two listings to be the same nodes."""
    most = Counter[tuple[float, float]]()
    for listing in listings:
        most |= sum((Counter({(group.cpus, group.gpus): group.count}) for group in listing), Counter())
    return [NodeGroup(cpus=cpus, gpus=gpus, count=count) for (cpus, gpus), count in most.items()]


def reachable_nodes(asked: Resources, *, prefix: str) -> list[NodeGroup]:
    """Return the head and the nodes that are up or may be started. In messages, `prefix` leads settings' names."""
    head_node, workers = _head_and_workers()
    head, limits, managed = node_group(head_node), asked.nodes, False
    if asked.device != "cpu" and is_private():  # no silent turn to the CPU
        check_cuda_starts(f"Update the driver, install a torch for its version of CUDA, or set {prefix}device to cpu.")
    if limits is None and not is_private():
        there = NodeAffinitySchedulingStrategy(head_node["NodeID"], soft=False)
        limits, managed = ray.get(ray.remote(_ask_the_head).options(num_cpus=0, scheduling_strategy=there).remote())
    if limits is not None:
        return [head, *_union(limits, workers)]
    if not managed and (head.cpus or workers):
        return [head, *workers]
    return [head, *_guess_workers(asked, head, workers, prefix)]


def _guess_workers(asked: Resources, head: NodeGroup, workers: list[NodeGroup], prefix: str) -> list[NodeGroup]:
    """Ask for one worker node, and assume that the cluster can start more like it."""
    fix = f"--set '{prefix}nodes=[{{cpus: 8, gpus: 1, count: 4}}]'"
    has_gpus = any(node.gpus for node in (head, *workers))
    if asked.device == "auto" and head.cpus and not has_gpus:
        raise UserError(
            "No GPU is up, and this cluster does not tell which nodes it may start, so the device auto cannot be "
            f"decided. Set {prefix}device to cpu or cuda, or state the nodes, as in {fix}"
        )
    gpus = asked.gpus([head, *workers])
    first = Allocation(1, asked.cpus_per_worker or 1, gpus, 1)
    if not room([head, *workers], first.cpus, gpus):
        Watch(first, asked.wait_minutes, prefix=prefix).until_free()
        workers = _head_and_workers()[1]
    fitting = [node for node in workers if room([node], first.cpus, gpus)]
    like = max(fitting or [NodeGroup(cpus=first.cpus, gpus=1 if gpus else 0)], key=lambda node: (node.gpus, node.cpus))
    count = max(_ASSUMED_NODES, asked.workers * (asked.max_concurrent or 1))
    log.warning(
        "This cluster does not tell which nodes it may start, so the plan assumes %d nodes with %s each. "
        "To change that, state the nodes, as in %s",
        *(count, totals([like]), fix),
    )
    return _union([like.model_copy(update={"count": count})], workers)
