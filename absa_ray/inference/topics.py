"""Place mentions under topics that are given by name, from their words and their context."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from absa_ray.bundle.manifest import TopicCorrection
from absa_ray.data.spans.cleaning import normalised
from absa_ray.data.spans.markup import rendered
from absa_ray.data.vectors import unit, unpacked
from absa_ray.errors import UserError
from absa_ray.inference.prediction import AspectPrediction, OpinionPrediction, Prediction
from absa_ray.models.extractor.topics import GENERAL
from absa_ray.tasks.outputs import Topic

OTHER = "other"
FITS = 0.25  # the least cosine between a mention and its topic; docs/quality.md says how it was chosen
MOST_TOPICS, LONGEST_TOPIC = 200, 1000  # in a call to predict; a name and a description count in characters
NO_TOPICS = (
    "this model has not learnt to place mentions under topics. "
    "`general-small` has, and so has any extractor that is trained with model.topic_embedder"
)
_CONTEXT_WEIGHT = 1.5  # relative to the mention's own words
_VERDICT_LEAD = 0.1  # a topic must beat GENERAL, the name that a model learns for "awful" and the like, by this cosine
_FOR_VERDICTS = re.compile(r"\b(overall|general)\b", re.IGNORECASE)
_BLOCK = 2048  # mentions at a time, so that memory stays flat

Embed = Callable[[Sequence[str]], np.ndarray]
Topics = Sequence[str] | Mapping[str, str | None]  # names, or each name with its description
_Mention = TypeVar("_Mention", AspectPrediction, OpinionPrediction)


class MentionText(NamedTuple):
    words: str  # an aspect's term or an opinion's words; empty if the evidence is a whole sentence
    context: str  # the model's topic vector or, for a model without one, the mention's sentence


def checked_topics(topics: Topics | None) -> tuple[Topic, ...]:
    """Return a caller's topics as `Options` takes them."""
    if topics is None:
        return ()
    pairs = list(topics.items()) if isinstance(topics, Mapping) else [(name, None) for name in topics]
    are_texts = all(isinstance(name, str) and isinstance(text, str | None) for name, text in pairs)
    if isinstance(topics, str) or not are_texts or not pairs:
        raise UserError(f"topics must be a list of 1 to {MOST_TOPICS} names, or a dict of names and descriptions.")
    return within_limits([Topic(name, (text or "").strip() or name) for name, text in pairs])


def within_limits(topics: Sequence[Topic]) -> tuple[Topic, ...]:
    if len(topics) > MOST_TOPICS:
        raise UserError(f"give 1 to {MOST_TOPICS} topics, not {len(topics):,}.")
    if any(not topic.name.strip() or max(map(len, topic)) > LONGEST_TOPIC for topic in topics):
        raise UserError(
            f"a topic needs a name, and its name and description at most {LONGEST_TOPIC:,} characters each."
        )
    return tuple(topics)


class Fit(NamedTuple):
    cosines: np.ndarray  # with each topic
    verdict: float  # the cosine that a topic must beat, or else the mention is a verdict on the whole product


def takes_verdicts(topic: Topic) -> bool:
    return any(map(_FOR_VERDICTS.search, topic))


def mention_vectors(mentions: Sequence[MentionText], embed: Embed, *, learnt: bool) -> np.ndarray:
    """Return the unit vectors that are compared with topics. With `learnt`, the contexts are topic vectors."""
    words, contexts = zip(*mentions)
    embed_once = remembering(embed, 0)
    context = unpacked(contexts) if learnt else embed_once(contexts)
    own = embed_once([text.casefold() for text in words]) * np.array(list(map(bool, words)))[:, None]
    return unit(_CONTEXT_WEIGHT * context + own)


def fits(
    mentions: Sequence[MentionText],
    topics: Sequence[Topic],
    embed: Embed,
    *,
    learnt: bool,
    corrections: Mapping[str, TopicCorrection] | None = None,
) -> Iterator[Fit]:
    """Compare each mention with the topics. Topic vectors also show verdicts, unless all topics have `corrections`."""
    names = embed([GENERAL, *(normalised(topic.description).text.replace("_", " ") for topic in topics)]).copy()
    by_key = {name.casefold(): one for name, one in (corrections or {}).items()}
    own, offsets = [by_key.get(topic.name.casefold()) for topic in topics], np.zeros(len(names), names.dtype)
    for at, one in enumerate(own, 1):
        if one:
            names[at], offsets[at] = names[at] + one.shift, one.offset
    shows_verdicts = learnt and not (own and all(own))
    for start in range(0, len(mentions), _BLOCK):
        for row in mention_vectors(mentions[start : start + _BLOCK], embed, learnt=learnt) @ names.T + offsets:
            yield Fit(row[1:], row[0] + _VERDICT_LEAD if shows_verdicts and row[0] >= FITS else -1.0)


def best_topic(fit: Fit, least: np.ndarray | float, for_verdicts: np.ndarray) -> int | None:
    """Return the index of the best topic whose cosine reaches `least`. A verdict may only join one `for_verdicts`."""
    fitting = fit.cosines >= np.maximum(least, fit.verdict)
    allowed = fitting if fitting.any() or fit.verdict < 0 else for_verdicts
    return int(np.where(allowed, fit.cosines, -np.inf).argmax()) if allowed.any() else None


def remembering(embed: Embed, most: float = math.inf) -> Embed:
    """Wrap `embed`, so that a text is embedded once in a call. It keeps the first `most` or so for later calls."""
    known: dict[str, np.ndarray] = {}

    def embed_once(texts: Sequence[str]) -> np.ndarray:
        new = [text for text in dict.fromkeys(texts) if text not in known]
        fresh = dict(zip(new, embed(new)))
        if len(known) < most:
            known.update(fresh)
        return np.array([fresh[text] if text in fresh else known[text] for text in texts]) if texts else embed([])

    return embed_once


def mention_text(mention: AspectPrediction | OpinionPrediction) -> MentionText:
    wordless = isinstance(mention, OpinionPrediction) and mention.implicit
    return MentionText("" if wordless else rendered(mention.term or "").text, mention.topic_vector or "")


def with_topics(
    predictions: Sequence[Prediction],
    topics: Sequence[Topic],
    embed: Embed,
    corrections: Mapping[str, TopicCorrection] | None = None,
) -> list[Prediction]:
    """Give a `topic` to each aspect and opinion that has a topic vector."""
    topics = [topic for topic in topics if topic.name.casefold() != OTHER]
    every = (one for prediction in predictions for one in (*prediction.aspects, *(prediction.opinions or ())))
    mentions = [mention_text(one) for one in every if one.topic_vector]
    for_verdicts = np.array(list(map(takes_verdicts, topics)), bool)
    fitted = fits(mentions, topics, embed, learnt=True, corrections=corrections)
    chosen = (best_topic(fit, FITS, for_verdicts) for fit in fitted)
    names = (OTHER if at is None else topics[at].name for at in chosen)

    def placed(part: Sequence[_Mention]) -> list[_Mention]:
        return [replace(one, topic=next(names), topic_vector=None) if one.topic_vector else one for one in part]

    return [
        replace(one, aspects=placed(one.aspects), opinions=one.opinions and placed(one.opinions)) for one in predictions
    ]
