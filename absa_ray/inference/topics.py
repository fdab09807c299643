"""Place mentions under topics that are given by name, from their words and their context."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from absa_ray.data.spans.cleaning import normalised
from absa_ray.data.spans.markup import rendered
from absa_ray.data.vectors import unit, unpacked
from absa_ray.errors import UserError
from absa_ray.inference.prediction import AspectPrediction, OpinionPrediction, Prediction
from absa_ray.tasks.outputs import Topic

OTHER = "other"
FITS = 0.25  # the least cosine between a mention and its topic; docs/quality.md says how it was chosen
MOST_TOPICS, LONGEST_TOPIC = 200, 1000  # in a call to predict; a name and a description count in characters
NO_TOPICS = (
    "this model has not learnt to place mentions under topics. "
    "`general-small` has, and so has any extractor that is trained with model.topic_embedder"
)
_CONTEXT_WEIGHT = 1.5  # relative to the mention's own words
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
    if isinstance(topics, str) or not are_texts or not 0 < len(pairs) <= MOST_TOPICS:
        raise UserError(f"topics must be a list of 1 to {MOST_TOPICS} names, or a dict of names and descriptions.")
    if any(not name.strip() or max(len(name), len(text or "")) > LONGEST_TOPIC for name, text in pairs):
        raise UserError(
            f"a topic needs a name, and its name and description at most {LONGEST_TOPIC:,} characters each."
        )
    return tuple(Topic(name, (text or "").strip() or name) for name, text in pairs)


def embed_topics(embed: Embed, topics: Iterable[Topic]) -> np.ndarray:
    return embed([normalised(topic.description).text.replace("_", " ") for topic in topics])


def cosines(mentions: Sequence[MentionText], topics: np.ndarray, embed: Embed, *, learnt: bool) -> Iterator[np.ndarray]:
    """Yield each mention's cosine with each of the embedded `topics`. With `learnt`, contexts are topic vectors."""
    for start in range(0, len(mentions), _BLOCK):
        words, contexts = zip(*mentions[start : start + _BLOCK])
        context = unpacked(contexts) if learnt else _embed_once(embed, contexts)
        own = _embed_once(embed, [text.casefold() for text in words]) * np.array(list(map(bool, words)))[:, None]
        yield from unit(_CONTEXT_WEIGHT * context + own) @ topics.T


def _embed_once(embed: Embed, texts: Sequence[str]) -> np.ndarray:
    rows = {text: row for row, text in enumerate(dict.fromkeys(texts))}
    return np.asarray(embed(list(rows))[[rows[text] for text in texts]])


def words_of(mention: AspectPrediction | OpinionPrediction) -> str:
    return "" if isinstance(mention, OpinionPrediction) and mention.implicit else rendered(mention.term or "").text


def with_topics(predictions: Sequence[Prediction], topics: Sequence[Topic], embed: Embed) -> list[Prediction]:
    """Give a `topic` to each aspect and opinion that has a topic vector."""
    topics = [topic for topic in topics if topic.name.casefold() != OTHER]
    mentions = [
        MentionText(words_of(one), one.topic_vector)
        for prediction in predictions
        for part in (prediction.aspects, prediction.opinions or ())
        for one in part
        if one.topic_vector
    ]
    rows = cosines(mentions, embed_topics(embed, topics), embed, learnt=True)
    names = (topics[row.argmax()].name if row.max(initial=0) >= FITS else OTHER for row in rows)

    def placed(part: Sequence[_Mention]) -> list[_Mention]:
        return [replace(one, topic=next(names), topic_vector=None) if one.topic_vector else one for one in part]

    return [
        replace(one, aspects=placed(one.aspects), opinions=one.opinions and placed(one.opinions)) for one in predictions
    ]
