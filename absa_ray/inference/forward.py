"""Run a model over parsed sentences: the one path for dev scores, `evaluate`, `predict` and `serve`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from absa_ray.data.records import Aspect, Sentence
from absa_ray.inference.explanations import explain_aspect
from absa_ray.inference.prefetch import prefetch
from absa_ray.models.base import Model, to_device
from absa_ray.models.extractor.decoding import Details, details
from absa_ray.models.extractor.model import Extractor, ExtractOutput
from absa_ray.text.windows import Window, breadth, windows

# In a batch, padding included. A CPU gains nothing from more; a GPU would wait for the host between small ones.
_WORDS_ON_A_CPU, _WORDS_ON_A_GPU = 1024, 8192
_CELLS_A_WORD = 6  # a cell is a word of a window, seen from a word of one of its aspects


def prediction_batches(some: Sequence[Window], device: torch.device) -> list[list[int]]:
    most = _WORDS_ON_A_CPU if device.type == "cpu" else _WORDS_ON_A_GPU
    batches: list[list[int]] = []
    lengths, asking = [breadth(window.words) for window in some], 0
    for index in sorted(range(len(some)), key=lengths.__getitem__):
        own, length = sum(last - first for first, last in some[index].targets), lengths[index]
        if not batches or (len(batches[-1]) + 1) * length > most or (asking + own) * length > most * _CELLS_A_WORD:
            batches.append([])
            asking = 0
        batches[-1].append(index)
        asking += own
    return batches


@dataclass(frozen=True)
class AspectOutputs:
    """An entry for each aspect, sentence by sentence."""

    logits: np.ndarray
    explanations: list[dict[str, Any]]  # empty unless asked for
    details: list[Details]  # empty unless the model finds aspects


def with_details(aspect: Aspect, found: Details, text: str) -> Aspect:
    opinions = tuple(Aspect(text[start:end], start, end) for start, end in found.opinions)
    return replace(aspect, opinions=opinions, category=found.category)


class FeaturizedSentences:
    """Sentences made ready for one model, to be predicted once or in every epoch.

    The model gets each distinct span once, and no label.
    """

    def __init__(self, model: Model[Any, Any, Any], sentences: Sequence[Sentence]) -> None:
        self.model = model
        self.windows: list[Window] = []
        self.spans: list[Aspect] = []
        self.span_of_aspect: list[int] = []
        for sentence in sentences:
            first, distinct = len(self.spans), dict[Aspect, int]()
            for aspect in sentence.aspects:
                span = Aspect(aspect.term, aspect.start, aspect.end)
                self.span_of_aspect.append(first + distinct.setdefault(span, len(distinct)))
            self.spans += distinct
            for window in windows(replace(sentence, aspects=tuple(distinct)), model.per_sentence):
                self.windows.append(replace(window, aspects=tuple(first + at for at in window.aspects)))
        self.features: dict[int, Any] = {}  # made when first needed, so that their time too is cut by pauses
        self.batches = prediction_batches(self.windows, model.device)

    def _collated(self, members: list[int]) -> tuple[list[int], Any]:
        self.features |= {at: self.model.featurize(self.windows[at]) for at in members if at not in self.features}
        return members, self.model.collate([self.features[at] for at in members])

    @torch.no_grad()
    def predict(
        self, *, explain: bool = False, rank: int = 0, workers: int = 1, pause: Callable[[], None] = lambda: None
    ) -> AspectOutputs:
        """Batches of other ranks stay zero, so the ranks' logits add up to each aspect exactly once."""
        model = self.model.eval()
        logits = np.zeros((len(self.spans), len(model.labels)), np.float32)
        explanations: dict[int, dict[str, Any]] = {}
        further: dict[int, Details] = {}
        for members, batch in prefetch(self._collated, self.batches[rank::workers], model.device):
            pause()
            output = model(to_device(batch, model.device), explain)
            asked = [(self.windows[at], own) for at in members for own in range(len(self.windows[at].targets))]
            spans = [window.aspects[own] for window, own in asked]
            logits[spans] = output.logits.float().cpu().numpy()
            for row, (window, own) in enumerate(asked if explain else ()):
                peers = [self.spans[span] for span in window.aspects]
                explanations[spans[row]] = explain_aspect(window, own, output.explanation, row, peers)
            if isinstance(model, Extractor) and isinstance(output, ExtractOutput):
                further |= zip(spans, details(model, output, [self.windows[at] for at in members]))
        explained = [explanations[span] for span in self.span_of_aspect] if explain else []
        detailed = [further.get(span, Details()) for span in self.span_of_aspect] if further else []
        return AspectOutputs(logits[self.span_of_aspect], explained, detailed)
