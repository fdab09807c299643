"""A window with each aspect's words merged into one placeholder node, and the distances that DMMN-SDCM reads."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from absa_ray.data.records import ROOT
from absa_ray.text.distances import neighbours, paths
from absa_ray.text.windows import Window

UNREACHABLE = 10_000


@dataclass(frozen=True)
class Merged:
    words: list[str | None]  # None for a placeholder
    node_of_word: np.ndarray
    distance: np.ndarray  # [aspects, nodes]
    closeness: np.ndarray  # λ, [aspects, aspects]


def merge(window: Window, floor: float) -> Merged:
    """Merge each aspect's words into a placeholder, which overlapping aspects share.

    The closeness of two aspects is λ = 1 - distance / (2 · depth + 1) in the dependency tree, and at least `floor`.
    """
    continuing = {word for first, last in window.targets for word in range(first + 1, last)}
    starting = {first for first, _ in window.targets}
    nodes = [count - 1 for count in accumulate(int(word not in continuing) for word in range(len(window.words)))]
    words = [None if at in starting else word for at, word in enumerate(window.words) if at not in continuing]

    arcs = neighbours(window.heads, window.relations, nodes)
    depths = paths(arcs, (nodes[word] for word, head in enumerate(window.heads) if head == ROOT))
    targets = [nodes[first] for first, _ in window.targets]
    distance = np.full((len(targets), len(words)), UNREACHABLE)
    closeness = np.empty((len(targets), len(targets)), np.float32)
    for row, target in enumerate(targets):
        reached = paths(arcs, [target])
        distance[row, list(reached)] = [len(path) for path in reached.values()]
        depth = max(len(depths.get(node, path)) for node, path in reached.items())  # a cycle has no root
        closeness[row] = np.maximum(1 - distance[row, targets] / (2 * depth + 1), floor)
    return Merged(words, np.array(nodes), distance, closeness)
