"""Several trained models as one, which answers with the mean of their probabilities. It does not train."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import torch
from torch import Tensor, nn

from absa_ray.errors import UserError
from absa_ray.models.base import Assets, Explanation, Model, Output
from absa_ray.models.encoders.word_encoder import PieceBatch
from absa_ray.models.extractor.model import Extractor, ExtractOutput, Reading
from absa_ray.text.windows import Window


@dataclass(frozen=True)
class Batches:
    each: tuple[Any, ...]

    @property
    def own(self) -> Tensor:
        """As in a finder's batch."""
        words: Tensor = self.each[0].own
        return words


def _log_mean(logarithms: Sequence[Tensor]) -> Tensor:
    return torch.stack(list(logarithms)).logsumexp(0) - math.log(len(logarithms))


def _choice(logits: Sequence[Any]) -> Any:
    """The logits of the mean distribution. None stays None."""
    return None if logits[0] is None else _log_mean([one.float().log_softmax(-1) for one in logits])


def _yes_or_no(logits: Sequence[Any]) -> Any:
    return None if logits[0] is None else torch.stack(list(logits)).sigmoid().mean(0).logit(1e-7)


def _explanation(each: Sequence[Explanation]) -> Explanation:
    """The mean of the series that all members have."""

    def mean(series: list[dict[str, Tensor]]) -> dict[str, Tensor]:
        shared = [name for name in series[0] if all(name in own for own in series)]
        return {name: torch.stack([own[name] for own in series]).mean(0) for name in shared}

    return Explanation(*(mean([getattr(one, part.name) for one in each]) for part in fields(Explanation)))


class Ensemble(Model[Any, Any, Any]):
    def __init__(self, members: Sequence[Model[Any, Any, Any]], temperatures: Sequence[float]) -> None:
        Model.__init__(self, members[0].config, members[0].labels, members[0].assets)
        self.members: Any = nn.ModuleList(members)
        self.temperatures, self.per_sentence = temperatures, members[0].per_sentence

    @classmethod
    def gather(cls, config: Any, train: Sequence[Window]) -> Assets:
        raise TypeError("an ensemble is made of trained models")

    def featurize(self, window: Window, *shared: Any) -> Any:
        return [member.featurize(window, *shared) for member in self.members]

    def collate(self, features: Sequence[Any]) -> Any:
        return Batches(tuple(member.collate(own) for member, own in zip(self.members, zip(*features))))

    def forward(self, batch: Any, explain: bool = False) -> Any:
        return self._mean([member(own, explain) for member, own in zip(self.members, batch.each)])

    def _mean(self, outputs: Sequence[Any]) -> Output:
        logits = _choice([one.logits / temperature for one, temperature in zip(outputs, self.temperatures)])
        return Output(logits, _explanation([one.explanation for one in outputs]))


class FindingEnsemble(Ensemble, Extractor):
    """Spans are decoded once, from the mean tags. A reading's `words` are those of all members, side by side."""

    def __init__(self, members: Sequence[Extractor], temperatures: Sequence[float]) -> None:
        super().__init__(members, temperatures)
        first = members[0]
        self.encoder, self.links, self.categories = first.encoder, first.links, first.categories

    def read(self, pieces: PieceBatch, own: Tensor) -> Reading:
        return self._mean_reading([member.read(pieces, own) for member in self.members])

    @staticmethod
    def _mean_reading(each: Sequence[Reading]) -> Reading:
        return Reading(
            torch.cat([one.words for one in each], -1),
            _choice([one.aspect_tags for one in each]),
            None,
            _choice([one.opinion_tags for one in each]),
            _yes_or_no([one.presence for one in each]),
            _choice([one.category_labels for one in each]),
        )

    def judge_reading(self, reading: Reading, batch: Any, explain: bool = False) -> ExtractOutput:
        words = reading.words.split([member.encoder.size for member in self.members], -1)
        parts = zip(self.members, words, batch.each)
        return self._found(
            [one.judge_reading(replace(reading, words=own), *rest, explain) for one, own, *rest in parts], reading
        )

    def forward(self, batch: Any, explain: bool = False) -> ExtractOutput:
        first = batch.each[0]
        return self.judge_reading(self.read(first.judged.pieces, first.own), batch, explain)

    def _found(self, outputs: Sequence[ExtractOutput], reading: Reading) -> ExtractOutput:
        mean = self._mean(outputs)
        links, category = _yes_or_no([one.links for one in outputs]), _choice([one.category for one in outputs])
        return ExtractOutput(mean.logits, mean.explanation, reading=reading, links=links, category=category)


def _traits(model: Model[Any, Any, Any]) -> dict[str, object]:
    traits = {"whether they find aspects": isinstance(model, Extractor), "their labels": model.labels}
    if isinstance(model, Extractor):
        pieces = (
            model.assets.documents["tokenizer"],
            model.encoder.limit,
            model.encoder.has_types,
            model.encoder.pooling,
        )
        marks = model.answer_fields, model.categories, bool(model.aspect_category)
        traits |= {"their tokenizer": pieces, "their opinions or categories": marks}
        traits |= {"model.reads": model.per_sentence, "model.threshold": model.config.threshold}
    return dict(traits)


def ensemble_of(members: Sequence[Any], temperatures: Sequence[float]) -> Ensemble:
    first = _traits(members[0])
    for member in members[1:]:
        if other := [name for name, value in _traits(member).items() if first.get(name) != value]:
            raise UserError(f"These models cannot be averaged: they differ in {other[0]}.")
    return (FindingEnsemble if isinstance(members[0], Extractor) else Ensemble)(members, temperatures)
