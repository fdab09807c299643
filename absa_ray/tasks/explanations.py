"""What a model attended to when it classified an aspect, in the form that a prediction holds."""

from collections.abc import Sequence
from typing import NotRequired

from pydantic.json_schema import SkipJsonSchema
from torch import Tensor
from typing_extensions import TypedDict  # pydantic refuses typing's before Python 3.12

from absa_ray.data.records import ROOT, Aspect
from absa_ray.models.base import Explanation
from absa_ray.text.distances import neighbours, paths
from absa_ray.text.windows import Window


class WeightedWord(TypedDict):
    word: str
    start: int
    end: int
    head: int
    relation: str
    path: list[str] | None  # the relations from the aspect to this word
    weights: dict[str, float]


class WeightedAspect(TypedDict):
    term: str
    start: int
    end: int
    weights: dict[str, float]


class AspectExplanation(TypedDict):
    words: list[WeightedWord]
    aspects: list[WeightedAspect]
    values: dict[str, float]
    matrices: NotRequired[SkipJsonSchema[dict[str, list[list[float]]]]]  # only for `predict --figures`


def explain_aspect(
    window: Window, target: int, of_batch: Explanation, row: int, peers: Sequence[Aspect], matrices: bool
) -> AspectExplanation:
    """Explain the window's `target`, which is in `row` of the batch. `peers` are all the window's aspects."""

    def columns(tensors: dict[str, Tensor], size: int) -> list[dict[str, float]]:
        lists = {name: values[row, :size].tolist() for name, values in tensors.items()}
        return [{name: round(values[at], 6) for name, values in lists.items()} for at in range(size)]

    heads = window.heads if any(window.relations) else (ROOT,) * len(window.words)  # no parser, no arcs
    reached = paths(neighbours(heads, window.relations), range(*window.targets[target]))
    words = [
        WeightedWord(
            word=window.words[at],
            start=window.spans[at][0],
            end=window.spans[at][1],
            head=heads[at],
            relation=window.relations[at],
            path=list(reached[at]) if at in reached else None,
            weights=weights,
        )
        for at, weights in enumerate(columns(of_batch.by_word, len(window.words)))
    ]
    weighted = zip(peers, columns(of_batch.by_aspect, len(peers))) if of_batch.by_aspect else ()
    explanation = AspectExplanation(
        words=words,
        aspects=[WeightedAspect(term=one.term, start=one.start, end=one.end, weights=own) for one, own in weighted],
        values={name: round(float(values[row]), 6) for name, values in of_batch.values.items()},
    )
    if matrices:
        whole = {name: of_row(row).double().round(decimals=6) for name, of_row in of_batch.matrices.items()}
        explanation["matrices"] = {name: matrix.tolist() for name, matrix in whole.items()}
    return explanation
