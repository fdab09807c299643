"""Bounds on the work and memory of one request, which the size of its body does not give.

A short term can occur thousands of times, and a model can find an aspect in every word.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from absa_ray.data.spans.resolve import BadRecord, resolve
from absa_ray.inference.rows import ASPECT_SIZE

MAX_ANSWERS = 10_000  # aspects in one request, named or found
MAX_EXPLAINED = 500
MAX_EXPLANATION_CHARACTERS = 20_000_000  # 400 for each word, if MAX_EXPLAINED aspects have 100 words each
_CHARACTERS_AN_ASPECT = 20  # an estimate, for texts whose aspects are still to be found and explained
MAX_TEXT_TO_EXPLAIN = MAX_EXPLAINED * _CHARACTERS_AN_ASPECT


class TooLarge(Exception):
    """The message has the cause, the limit and what to do."""


class AspectCounter:
    """Raises as soon as the aspects that it is told of pass one request's limit."""

    def __init__(self, *, explain: bool) -> None:
        self.explain, self.total = explain, 0

    def add(self, aspects: int, cause: str = "the model finds too many") -> None:
        self.total += aspects
        limit, kind = (MAX_EXPLAINED, "with explain") if self.explain else (MAX_ANSWERS, "in one request")
        if self.total > limit:
            raise TooLarge(f"more than the limit of {limit:,} aspects {kind}: {cause}; send less at a time")


def checked_size(records: Sequence[Any], *, explain: bool) -> int:
    """The work that a request takes, in characters. Raises if it is too large by what is known before a model runs."""
    counter = AspectCounter(explain=explain)
    for record in records:
        with suppress(BadRecord):
            occurrences = sum(len(match.spans) for match in resolve(record).matches)
            counter.add(occurrences, "each occurrence of a term counts as one")
    if explain:
        characters = sum(len(record["text"]) for record in records if record.get("aspects") is None)
        cause = f"{_CHARACTERS_AN_ASPECT} characters of a text whose aspects are to be found count as one"
        counter.add(characters // _CHARACTERS_AN_ASPECT, cause)
    return sum(len(record["text"]) for record in records) + ASPECT_SIZE * max(counter.total, len(records))


def check_explanations(outputs: Sequence[dict[str, Any]]) -> None:
    """Explanations share their strings in memory, but JSON repeats a relation in every path that has it.

    With long words or relations in a caller's own tree, a small request could so take gigabytes to write.
    """
    explanations = [one["explanation"] for output in outputs for one in output["aspects"] if "explanation" in one]
    characters = sum(
        sum(len(word["word"]) + len(word["relation"]) + sum(map(len, word["path"] or ())) for word in one["words"])
        + sum(len(peer["term"]) for peer in one["aspects"])
        for one in explanations
    )
    if characters > MAX_EXPLANATION_CHARACTERS:
        raise TooLarge(
            f"the explanations' words and paths pass the limit of {MAX_EXPLANATION_CHARACTERS:,} characters; "
            "send fewer aspects at a time"
        )
