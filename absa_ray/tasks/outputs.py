"""A model's output for a text, before calibration. Scores and `Prediction`s are both made from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from absa_ray.data.records import Aspect, Category, SoftTag, Span
from absa_ray.tasks.explanations import AspectExplanation


class Topic(NamedTuple):
    name: str
    description: str  # what mentions are compared with: the name itself, unless the user has described the topic


@dataclass(frozen=True)
class Options:
    """What a caller asks for beyond the labels."""

    explain: bool = False
    matrices: bool = False  # with `explain`, the whole attention matrices too
    soft_tags: bool = False  # each word's tag probabilities, which a student learns from
    topic_vectors: bool = False  # each mention's, if the model has learnt them
    topics: tuple[Topic, ...] = ()  # to place each mention under


@dataclass(frozen=True)
class Hooks:
    """Callbacks that let the server interleave and limit requests on its model thread. Either may raise to abort."""

    pause: Callable[[], None] = lambda: None  # called between short stretches of work; it may run another request
    count: Callable[[int], None] = lambda aspects: None  # told how many aspects are about to be classified


PLAIN, NO_HOOKS = Options(), Hooks()


class Annotations(NamedTuple):
    """What an extractor predicts for an aspect besides its sentiment."""

    opinions: tuple[Span, ...] = ()  # offsets in the user's text
    category: str | None = None
    topic_vector: str | None = None

    def on(self, aspect: Aspect, text: str) -> Aspect:
        if not any(self):
            return aspect
        opinions = tuple(Aspect(text[start:end], start, end) for start, end in self.opinions)
        return replace(aspect, opinions=opinions, category=self.category, topic_vector=self.topic_vector)


class AspectOutput(NamedTuple):
    """The output for an aspect, or for an unnamed opinion."""

    aspect: Aspect  # with its opinions and category and, if it was extracted, its uncalibrated confidence
    logits: np.ndarray  # [labels]
    explanation: AspectExplanation | None = None


class ModelOutput(NamedTuple):
    """The output for one text."""

    aspects: Sequence[AspectOutput] = ()
    categories: tuple[Category, ...] = ()  # the text's categories, except those that one of its aspects has
    soft_tags: tuple[SoftTag, ...] = ()
    opinions: Sequence[AspectOutput] = ()  # those about no named aspect


def stacked_logits(outputs: Sequence[ModelOutput], labels: int) -> np.ndarray:
    """Return the logits of all aspects, text by text: [aspects, labels]."""
    return np.array([one.logits for output in outputs for one in output.aspects], np.float32).reshape(-1, labels)
