"""What a model attended to, as an answer has it."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from absa_ray.data.records import ROOT, Aspect
from absa_ray.models.base import Explanation
from absa_ray.text.distances import neighbours, paths
from absa_ray.text.windows import Window


def explain_aspect(window: Window, own: int, found: Explanation, row: int, peers: Sequence[Aspect]) -> dict[str, Any]:
    """`own` counts the window's targets, and `row` the batch's. `peers` are the targets as aspects of the text."""

    def columns(tensors: dict[str, Tensor], size: int) -> list[dict[str, float]]:
        lists = {name: values[row, :size].tolist() for name, values in tensors.items()}
        return [{name: round(values[at], 6) for name, values in lists.items()} for at in range(size)]

    heads = window.heads if any(window.relations) else (ROOT,) * len(window.words)  # no parser, no arcs
    reached = paths(neighbours(heads, window.relations), range(*window.targets[own]))
    words = [
        {
            "word": window.words[at],
            "start": window.spans[at][0],
            "end": window.spans[at][1],
            "head": heads[at],
            "relation": window.relations[at],
            "path": list(reached[at]) if at in reached else None,
            "weights": weights,
        }
        for at, weights in enumerate(columns(found.by_word, len(window.words)))
    ]
    weighed = zip(peers, columns(found.by_aspect, len(peers))) if found.by_aspect else ()
    return {
        "words": words,
        "aspects": [aspect.to_record() | {"weights": weights} for aspect, weights in weighed],
        "values": {name: round(float(values[row]), 6) for name, values in found.values.items()},
    }
