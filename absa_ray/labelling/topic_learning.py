"""Teach a model the topics of checked sheets, and measure the gain by cross-validation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from absa_ray.bundle.files import StoredBundle, sealed
from absa_ray.bundle.manifest import TopicCorrection
from absa_ray.bundle.migrations import FORMAT
from absa_ray.data.records import LABELS, Sentence
from absa_ray.data.splits import text_hash, text_key
from absa_ray.data.topic_sheets import TopicSheet
from absa_ray.errors import UserError
from absa_ray.inference.predictor import Predictor
from absa_ray.inference.topics import (
    FITS,
    NO_TOPICS,
    best_topic,
    fits,
    mention_text,
    mention_vectors,
    takes_verdicts,
    within_limits,
)
from absa_ray.tasks.outputs import Options, Topic
from absa_ray.training.topic_corrections import fit_corrections

FOLDS, LEAST_REVIEWS = 5, 20


class LearntTopics(NamedTuple):
    bundle: StoredBundle
    # Each is [reviews, 3]: the right, the heard and the checked pairs of a topic and a label other than neutral.
    before: np.ndarray
    after: np.ndarray  # each review's is from corrections that were fitted without it


def _merged(sheets: Sequence[TopicSheet]) -> tuple[list[str], list[str], np.ndarray]:
    """Return the texts, the topics, and [texts, topics, labels] with NaN where no sheet asks. A later sheet wins."""
    names = {topic.casefold(): topic for sheet in sheets for topic in sheet.topics}
    texts = {text_key(row.text): row.text for sheet in sheets for row in sheet.rows}
    rows, columns = ({key: at for at, key in enumerate(keys)} for keys in (texts, names))
    gold = np.full((len(rows), len(columns), len(LABELS)), np.nan)
    for sheet in sheets:
        for row in sheet.rows:
            for topic in sheet.topics:
                gold[rows[text_key(row.text)], columns[topic.casefold()]] = [
                    (topic, one) in row.labels for one in LABELS
                ]
    return list(texts.values()), list(names.values()), gold


def learn_topics(parent: StoredBundle, sheets: Sequence[TopicSheet]) -> LearntTopics:
    manifest, (texts, names, gold) = parent.manifest, _merged(sheets)
    topics = within_limits([Topic(name, name) for name in names])
    if not manifest.topic_embedder:
        raise UserError(f"A sheet of topics is given, but {NO_TOPICS}.")
    if len(texts) < LEAST_REVIEWS:
        raise UserError(f"Topics are learnt from {LEAST_REVIEWS} checked reviews or more, and there are {len(texts)}.")
    model = Predictor.of(parent)
    predictions = model.predictions(({"text": text} for text in texts), Options(topic_vectors=True))
    found = [(at, one) for at, own in enumerate(predictions) for one in (*own.aspects, *(own.opinions or ()))]
    if not found:
        raise UserError("The model finds no aspect or opinion in the checked reviews, so it has none to place.")
    mentions, reviews = [mention_text(one) for _, one in found], np.array([at for at, _ in found])
    signs = [manifest.label_set.polarities.get(one.label or "", 0) for _, one in found]
    labels, for_verdicts = 1 + np.sign(signs).astype(int), np.array(list(map(takes_verdicts, topics)))
    inherited = {name.casefold(): one for name, one in manifest.topics.items()}
    vectors = mention_vectors(mentions, model.embedder, learnt=True)
    of_parent = list(fits(mentions, topics, model.embedder, learnt=True, corrections=manifest.topics))
    cosines = np.array([fit.cosines for fit in of_parent])

    def tally(placed: Sequence[int | None]) -> np.ndarray:
        heard = np.zeros(gold.shape, bool)
        for review, topic, label in zip(reviews, placed, labels):
            if topic is not None:
                heard[review, topic, label] = True
        sides = (heard & (gold == 1), heard & ~np.isnan(gold), gold == 1)
        return np.stack([side[..., ::2].sum((1, 2)) for side in sides], 1)

    fold, held_out = np.arange(len(texts)) % FOLDS, cosines.copy()
    for at in range(FOLDS):
        shifts, offsets = fit_corrections(
            vectors, cosines, reviews, np.where((fold == at)[:, None], np.nan, gold.max(2))
        )
        held_out[fold[reviews] == at] += (vectors @ shifts.T + offsets)[fold[reviews] == at]
    learnt = {name: one for name, one in manifest.topics.items() if name.casefold() not in map(str.casefold, names)}
    for name, shift, offset in zip(names, *fit_corrections(vectors, cosines, reviews, gold.max(2))):
        if old := inherited.get(name.casefold()):
            shift, offset = shift + old.shift, offset + old.offset
        learnt[name] = TopicCorrection(shift=tuple(shift.round(4).tolist()), offset=round(offset, 4))
    seen = {*manifest.trained_on.split(), *(text_hash(Sentence(text, ())) for text in texts)}
    changes = {"format": FORMAT, "topics": learnt, "trained_on": " ".join(sorted(seen)), "run": ""}
    return LearntTopics(
        sealed(manifest.model_copy(update=changes), dict(parent.contents), "the new model"),
        tally([best_topic(fit, FITS, for_verdicts) for fit in of_parent]),
        tally([row.argmax() if row.max() >= FITS else None for row in held_out]),
    )
