"""Several trained models as one, which predicts the mean of their probabilities. It is not trained itself."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from absa_ray.errors import UserError
from absa_ray.models.base import Assets, Explanation, Model, Output
from absa_ray.models.extractor.base import ExtractionModel, ExtractionOutput, Tagging
from absa_ray.text.windows import Window


def _mean_softmax(logits: Sequence[Any]) -> Any:
    """Return the logits of the members' mean distribution, or None if they lack this head."""
    if logits[0] is None:
        return None
    return torch.stack([one.float().log_softmax(-1) for one in logits]).logsumexp(0) - math.log(len(logits))


def _mean_sigmoid(logits: Sequence[Any]) -> Any:
    return None if logits[0] is None else torch.stack(list(logits)).sigmoid().mean(0).logit(1e-7)


def _mean(values: Sequence[Any]) -> Any:
    return None if values[0] is None else torch.stack(list(values)).mean(0)


def _mean_explanation(each: Sequence[Explanation]) -> Explanation:
    """Average the series of weights that all members have."""

    def mean(series: list[dict[str, Tensor]]) -> dict[str, Tensor]:
        shared = [name for name in series[0] if all(name in own for own in series)]
        return {name: torch.stack([own[name] for own in series]).mean(0) for name in shared}

    by_word, by_aspect = mean([one.by_word for one in each]), mean([one.by_aspect for one in each])
    return Explanation(by_word, by_aspect, mean([one.values for one in each]))


class Ensemble(Model[Any, Any, Any]):
    def __init__(self, members: Sequence[Model[Any, Any, Any]], temperatures: Sequence[float]) -> None:
        super().__init__(members[0].config, members[0].labels, members[0].assets)
        self.members: Any = nn.ModuleList(members)
        self.temperatures, self.per_sentence = temperatures, members[0].per_sentence

    @classmethod
    def gather(cls, config: Any, train: Sequence[Window]) -> Assets:
        raise TypeError("an ensemble is made of trained models")

    def featurize(self, window: Window) -> Any:
        return [member.featurize(window) for member in self.members]

    def collate(self, features: Sequence[Any]) -> Any:
        return tuple(member.collate(own) for member, own in zip(self.members, zip(*features)))

    def forward(self, batch: Any, explain: bool = False) -> Any:
        return self._mean([member(own, explain) for member, own in zip(self.members, batch)])

    def _mean(self, outputs: Sequence[Output]) -> Output:
        logits = _mean_softmax([one.logits / temperature for one, temperature in zip(outputs, self.temperatures)])
        return Output(logits, _mean_explanation([one.explanation for one in outputs]))


class ExtractionEnsemble(Ensemble, ExtractionModel[Any, Any, Any]):
    """Spans are decoded once, from the members' mean tags, and every member classifies those spans."""

    def __init__(self, members: Sequence[ExtractionModel[Any, Any, Any]], temperatures: Sequence[float]) -> None:
        super().__init__(members, temperatures)
        first = members[0]
        self.threshold, self.categories = first.threshold, first.categories
        self.extracts_opinions, self.aspect_kind = first.extracts_opinions, first.aspect_kind
        self.extracts_unnamed, self.opinion_threshold = first.extracts_unnamed, first.opinion_threshold
        self.withholds_categories, self.topic_embedder = first.withholds_categories, first.topic_embedder

    def featurize(self, window: Window) -> Window:
        return window

    def collate(self, features: Sequence[Window]) -> Any:
        return list(features), self.prepare_tagging(features)

    def forward(self, batch: Any, explain: bool = False) -> ExtractionOutput:
        windows, prepared = batch
        return self.classify_tagged(self.tag(prepared), range(len(windows)), windows, explain)

    def prepare_tagging(self, windows: Sequence[Window]) -> Any:
        return tuple(member.prepare_tagging(windows) for member in self.members)

    def tag(self, prepared: Any) -> Tagging:
        each = [member.tag(own) for member, own in zip(self.members, prepared)]
        return Tagging(
            _mean_softmax([one.aspect_tags for one in each]),
            opinion_tags=_mean_softmax([one.opinion_tags for one in each]),
            presence=_mean_sigmoid([one.presence for one in each]),
            category_labels=_mean_softmax([one.category_labels for one in each]),
            sentence_labels=_mean_sigmoid([one.sentence_labels for one in each]),
            unnamed=_mean_sigmoid([one.unnamed for one in each]),
            opinion_labels=_mean([one.opinion_labels for one in each]),
            opinion_categories=_mean([one.opinion_categories for one in each]),
            topics=_mean([one.topics for one in each]),
            sentence_topics=_mean([one.sentence_topics for one in each]),
            encoded=[one.encoded for one in each],
        )

    def classify_tagged(
        self, tagging: Tagging, rows: Sequence[int], windows: Sequence[Window], explain: bool
    ) -> ExtractionOutput:
        each = [
            member.classify_tagged(replace(tagging, encoded=own), rows, windows, explain)
            for member, own in zip(self.members, tagging.encoded)
        ]
        mean = self._mean(each)
        return ExtractionOutput(
            mean.logits,
            mean.explanation,
            tagging=tagging.select(rows, max(len(window.words) for window in windows)),
            links=_mean_sigmoid([one.links for one in each]),
            category=(_mean if self.withholds_categories else _mean_softmax)([one.category for one in each]),
        )

    def tied_words(self, window: Window) -> list[int]:
        return sorted({word for member in self.members for word in member.tied_words(window)})


_BY_TASK: dict[str, type[Ensemble]] = {kind.task: kind for kind in (Ensemble, ExtractionEnsemble)}


def ensemble_of(members: Sequence[Model[Any, Any, Any]], temperatures: Sequence[float]) -> Ensemble:
    first = members[0].traits()
    for member in members[1:]:
        if other := [name for name, value in member.traits().items() if first.get(name, value) != value]:
            raise UserError(f"These models cannot be averaged: they differ in {other[0]}.")
    return _BY_TASK[members[0].task](members, temperatures)
