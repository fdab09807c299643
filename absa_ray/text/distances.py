"""Paths through dependency trees, taken without direction."""

from collections import deque
from collections.abc import Iterable, Sequence

from absa_ray.data.records import ROOT, Span

Neighbours = list[list[tuple[int, str]]]


def neighbours(heads: Sequence[int], relations: Sequence[str], nodes: Sequence[int] | None = None) -> Neighbours:
    """Each node's arcs. `nodes` maps words to nodes, where several words are merged into one."""
    nodes = nodes or range(len(heads))
    arcs: Neighbours = [[] for _ in range(nodes[-1] + 1)]
    for word, (head, relation) in enumerate(zip(heads, relations)):
        if head != ROOT and nodes[word] != nodes[head]:
            arcs[nodes[word]].append((nodes[head], relation))
            arcs[nodes[head]].append((nodes[word], relation))
    return arcs


def paths(arcs: Neighbours, sources: Iterable[int]) -> dict[int, tuple[str, ...]]:
    """The relations on the way from the nearest source to each node. Nodes of other trees are absent."""
    found: dict[int, tuple[str, ...]] = dict.fromkeys(sources, ())
    queue = deque(found)
    while queue:
        node = queue.popleft()
        for other, relation in arcs[node]:
            if other not in found:
                found[other] = (*found[node], relation)
                queue.append(other)
    return found


def aspect_word_graph(arcs: Neighbours, target: Span) -> list[tuple[int, tuple[str, ...]]]:
    """The leaves of GDD's AWIG (section 3.3.1): every other word with a path to the aspect, and that path."""
    return sorted((word, path) for word, path in paths(arcs, range(*target)).items() if path)
