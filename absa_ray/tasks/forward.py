"""Classify the named aspects of sentences. Dev scores, `evaluate`, `predict` and `serve` all use this code."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import torch

from absa_ray.data.records import Aspect, Sentence
from absa_ray.models.base import Model, to_device
from absa_ray.models.prefetch import prefetch
from absa_ray.tasks.explanations import explain_aspect
from absa_ray.tasks.outputs import NO_HOOKS, PLAIN, Annotations, AspectOutput, Hooks, ModelOutput, Options
from absa_ray.text.windows import Window, breadth, windows

# The most words in a batch, padding included. A CPU gains nothing from more; a GPU would idle between small batches.
_WORDS_ON_A_CPU, _WORDS_ON_A_GPU = 1024, 8192
_PAIRS_PER_WORD = 6  # attention pairs aspect words with window words; a batch may have this many pairs per word


def prediction_batches(some: Sequence[Window], device: torch.device) -> list[list[int]]:
    """Group the windows' indices into batches of similar length."""
    max_words = _WORDS_ON_A_CPU if device.type == "cpu" else _WORDS_ON_A_GPU
    batches: list[list[int]] = []
    lengths, target_words = [breadth(window.words) for window in some], 0
    for index in sorted(range(len(some)), key=lengths.__getitem__):
        added, length = sum(last - first for first, last in some[index].targets), lengths[index]
        too_many_pairs = (target_words + added) * length > max_words * _PAIRS_PER_WORD
        if not batches or (len(batches[-1]) + 1) * length > max_words or too_many_pairs:
            batches.append([])
            target_words = 0
        batches[-1].append(index)
        target_words += added
    return batches


def _no_annotations(model: Any, output: Any, windows: Sequence[Window], options: Options) -> list[Annotations]:
    return [Annotations()] * len(output.logits)


class FeaturizedSentences:
    """Parsed sentences, cut into windows and batches for one model. They can be classified again in every epoch.

    The model gets each distinct span once, and no gold label. `annotate` decodes opinions and categories.
    """

    def __init__(
        self,
        model: Model[Any, Any, Any],
        sentences: Sequence[Sentence],
        annotate: Callable[[Any, Any, Sequence[Window], Options], Iterable[Annotations]] = _no_annotations,
    ) -> None:
        self.model, self.annotate = model, annotate
        self.windows: list[Window] = []
        self.spans: list[Aspect] = []  # each sentence's distinct spans; a window's `aspects` index this list
        self.texts: list[str] = []  # the text of each span
        self.spans_of_sentence: list[list[int]] = []
        for sentence in sentences:
            first, distinct = len(self.spans), dict[Aspect, int]()
            bare = (Aspect(aspect.term, aspect.start, aspect.end) for aspect in sentence.aspects)
            self.spans_of_sentence.append([first + distinct.setdefault(span, len(distinct)) for span in bare])
            self.spans += distinct
            self.texts += [sentence.text] * len(distinct)
            for window in windows(replace(sentence, aspects=tuple(distinct)), model.per_sentence):
                self.windows.append(replace(window, aspects=tuple(first + at for at in window.aspects)))
        self.features: dict[int, Any] = {}  # by window; filled batch by batch, so that the server can pause in between
        self.batches = prediction_batches(self.windows, model.device)

    def _collated(self, members: list[int]) -> tuple[list[Window], Any]:
        self.features |= {at: self.model.featurize(self.windows[at]) for at in members if at not in self.features}
        return [self.windows[at] for at in members], self.model.collate([self.features[at] for at in members])

    @torch.no_grad()
    def classify(self, options: Options = PLAIN, hooks: Hooks = NO_HOOKS) -> list[ModelOutput]:
        model = self.model.eval()
        by_span: dict[int, AspectOutput] = {}
        for group, batch in prefetch(self._collated, self.batches, model.device):
            hooks.pause()
            output = model(to_device(batch, model.device), options.explain)
            targets = [(window, target, span) for window in group for target, span in enumerate(window.aspects)]
            annotated = self.annotate(model, output, group, options)
            rows = zip(targets, output.logits.float().cpu().numpy(), annotated, strict=True)
            for row, ((window, target, span), logits, annotations) in enumerate(rows):
                explanation = None
                if options.explain:
                    peers = [self.spans[peer] for peer in window.aspects]
                    explanation = explain_aspect(window, target, output.explanation, row, peers, options.matrices)
                by_span[span] = AspectOutput(annotations.on(self.spans[span], self.texts[span]), logits, explanation)
        return [ModelOutput([by_span[span] for span in spans]) for spans in self.spans_of_sentence]
