"""Find the aspects of parsed sentences and judge them, from one pass of the encoder over each window."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import torch

from absa_ray.data.records import ASPECTS, CATEGORIES, OPINIONS, Aspect, Category, Sentence, SoftTag
from absa_ray.inference.explanations import explain_aspect
from absa_ray.inference.forward import prediction_batches, with_details
from absa_ray.inference.prefetch import prefetch
from absa_ray.models.base import to_device
from absa_ray.models.encoders.word_encoder import PieceBatch, Pieces
from absa_ray.models.extractor.decoding import details, found_aspects, found_categories, soft_tags
from absa_ray.models.extractor.model import Extractor, Reading, own_mask
from absa_ray.models.extractor.spans import Candidate, non_overlapping
from absa_ray.text.covering import covering_windows
from absa_ray.text.windows import Window, with_targets


class Judged(NamedTuple):
    aspect: Aspect  # its confidence is not calibrated yet
    logits: np.ndarray
    explanation: dict[str, Any] | None


@dataclass
class Found:
    """In one text."""

    aspects: list[Judged] = field(default_factory=list)
    categories: list[tuple[float, str, str]] = field(default_factory=list)  # probability, name, label
    tags: list[SoftTag] = field(default_factory=list)  # if asked for

    def apart(self) -> list[Judged]:
        """Where a sentence runs on, spans of two windows can overlap."""
        spans = {Candidate(*one.aspect.span, one.aspect.confidence or 0): one for one in self.aspects}
        return [spans[span] for span in non_overlapping(list(spans), 0)]

    def unnamed(self) -> tuple[Category, ...]:
        """The categories that no aspect has, each with the label of the window that is surest of it."""
        named = {one.aspect.category for one in self.aspects}
        labels = {name: label for _, name, label in sorted(self.categories) if name not in named}
        return tuple(Category(name, labels[name]) for name in sorted(labels))


@torch.no_grad()
def find(
    model: Extractor,
    sentences: Sequence[Sentence],
    *,
    explain: bool = False,
    with_tags: bool = False,
    pause: Callable[[], None] = lambda: None,
    count: Callable[[int], None] = lambda aspects: None,
) -> list[Found]:
    """`count` is given the number of aspects in each batch before they are judged or explained, and may raise."""
    model.eval()
    covered = [
        (at, window)
        for at, sentence in enumerate(sentences)
        for window in covering_windows(sentence, model.per_sentence)
    ]

    def collated(members: list[int]) -> tuple[Sequence[int], Sequence[Window], list[Pieces], PieceBatch]:
        owners, windows = zip(*(covered[at] for at in members))
        pieces = list(map(model.encoder.featurize, windows))
        return owners, windows, pieces, model.encoder.collate(pieces)

    result, batches = [Found() for _ in sentences], prediction_batches([window for _, window in covered], model.device)
    for owners, windows, pieces, batch in prefetch(collated, batches, model.device):
        pause()
        own = own_mask([window.own_words for window in windows], batch.word_mask.shape[1])
        reading = model.read(to_device(batch, model.device), to_device(own, model.device))
        for owner, categories in zip(owners, found_categories(model, reading)):
            result[owner].categories += categories
        for owner, tags in zip(owners, soft_tags(model, reading, windows) if with_tags else ()):
            result[owner].tags += tags
        texts = [sentences[owner].text for owner in owners]
        spans = found_aspects(model, reading, windows)
        count(sum(map(len, spans)))
        for row, judged in _judged(model, reading, windows, spans, pieces, texts, explain):
            result[owners[row]].aspects.append(judged)
    for found in result:
        found.aspects = found.apart()
    return result


def _judged(
    model: Extractor,
    reading: Reading,
    windows: Sequence[Window],
    spans: Sequence[Sequence[Candidate]],
    pieces: Sequence[Pieces],
    texts: Sequence[str],
    explain: bool,
) -> Iterator[tuple[int, Judged]]:
    """Each with its window's row. They are judged in batches of their own, since a window may have any number."""
    asked = [
        (row, part)
        for row, window in enumerate(windows)
        for part in with_targets(window, [((span.first, span.last), at) for at, span in enumerate(spans[row])])
    ]
    for members in prediction_batches([window for _, window in asked], model.device):
        rows, parts = zip(*(asked[at] for at in members))
        batch = model.collate([model.featurize(part, pieces[row]) for row, part in zip(rows, parts)])
        some = reading.rows(to_device(torch.tensor(rows), model.device), batch.own.shape[1])
        output = model.judge_reading(some, to_device(batch, model.device), explain)
        targets = [(row, part, own) for row, part in zip(rows, parts) for own in range(len(part.targets))]
        answers = zip(targets, output.logits.float().cpu().numpy(), details(model, output, parts))
        for at, ((row, part, own), logits, further) in enumerate(answers):
            span, text = spans[row][part.aspects[own]], texts[row]
            start, end = part.spans[span.first][0], part.spans[span.last - 1][1]
            aspect = Aspect(text[start:end], start, end, model.labels[logits.argmax()], confidence=span.probability)
            explanation = explain_aspect(part, own, output.explanation, at, ()) if explain else None
            yield row, Judged(with_details(aspect, further, text), logits, explanation)


def as_labelled(model: Extractor, sentence: Sentence, found: Found) -> Sentence:
    """The text as the model would label it."""
    marks = {ASPECTS, *[OPINIONS] * bool(model.links), *[CATEGORIES] * bool(model.categories)}
    aspects = tuple(one.aspect for one in found.aspects)
    bare = Sentence(sentence.text, aspects, id=sentence.id, source=sentence.source, label_set=sentence.label_set)
    return replace(bare, categories=found.unnamed(), complete=frozenset(marks))
