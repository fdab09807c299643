"""Bounds on the work and memory of one request, which the size of its body does not give.

A short term can occur thousands of times, and a model can extract an aspect in every word.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from absa_ray.data.spans.resolve import BadRecord, resolve
from absa_ray.inference.prediction import Prediction
from absa_ray.inference.rows import ASPECT_SIZE

MAX_CLASSIFIED = 10_000  # aspects in one request, named or extracted; an unnamed opinion counts as one
MAX_EXPLAINED = 500
MAX_EXPLANATION_CHARACTERS = 20_000_000  # 400 for each word, if MAX_EXPLAINED aspects have 100 words each
_CHARACTERS_AN_ASPECT = 20  # an estimate, for texts whose aspects are still to be extracted and explained
MAX_TEXT_TO_EXPLAIN = MAX_EXPLAINED * _CHARACTERS_AN_ASPECT


class TooLarge(Exception):
    """The message has the cause, the limit and what to do."""


class AspectCounter:
    """Counts aspects, and raises as soon as they pass one request's limit."""

    def __init__(self, *, explain: bool) -> None:
        self.explain, self.total = explain, 0

    def add(self, aspects: int, cause: str = "the model extracts too many") -> None:
        self.total += aspects
        limit, kind = (MAX_EXPLAINED, "with explain") if self.explain else (MAX_CLASSIFIED, "in one request")
        if self.total > limit:
            raise TooLarge(f"more than the limit of {limit:,} aspects {kind}: {cause}; send less at a time")


def checked_size(records: Sequence[Any], *, explain: bool) -> int:
    """Return the work that a request takes, in characters. Raise if it is already known to pass a limit."""
    counter = AspectCounter(explain=explain)
    for record in records:
        with suppress(BadRecord):
            occurrences = sum(len(match.spans) for match in resolve(record).matches)
            counter.add(occurrences, "each occurrence of a term counts as one")
    if explain:
        characters = sum(len(record["text"]) for record in records if record.get("aspects") is None)
        cause = f"{_CHARACTERS_AN_ASPECT} characters of a text whose aspects are to be extracted count as one"
        counter.add(characters // _CHARACTERS_AN_ASPECT, cause)
    return sum(len(record["text"]) for record in records) + ASPECT_SIZE * max(counter.total, len(records))


def check_explanations(outputs: Sequence[Prediction]) -> None:
    """Raise if the explanations are too large to send. JSON repeats a relation in every path that has it.

    With long words or relations in a caller's own tree, a small request could otherwise take gigabytes to write.
    """
    explanations = [one.explanation for output in outputs for one in output.aspects if one.explanation]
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
