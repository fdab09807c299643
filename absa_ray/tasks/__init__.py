"""What is particular to a kind of answer. The loop, searches, grids and reports know only `Task`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from absa_ray.data.labelled import ONLY_CATEGORIES
from absa_ray.data.pool import Data
from absa_ray.data.records import Sentence, gold_labels
from absa_ray.errors import UserError
from absa_ray.evaluation import metrics
from absa_ray.evaluation.calibration import Calibration, fit_scale, fit_temperature, scaled
from absa_ray.evaluation.metrics import Metric, SplitResults
from absa_ray.evaluation.span_matching import SpanMatches, categories_by_source, confidences, marks_spans
from absa_ray.inference.finding import as_labelled, find
from absa_ray.inference.forward import FeaturizedSentences
from absa_ray.models.base import Model
from absa_ray.models.extractor.model import Extractor
from absa_ray.models.registry import finds_aspects
from absa_ray.text.covering import marked_windows
from absa_ray.text.windows import Window, windows
from absa_ray.training.ranks import all_gather, all_sum, rank_and_workers


class SplitOutput(NamedTuple):
    """What a model says about some labelled sentences."""

    logits: np.ndarray  # of their gold aspects
    found: Sequence[Sentence] = ()

    def calibrated(self, calibration: Calibration) -> "SplitOutput":
        def sentence(one: Sentence) -> Sentence:
            values = scaled(np.array([aspect.confidence for aspect in one.aspects]), calibration.confidence).round(6)
            return replace(one, aspects=tuple(replace(a, confidence=c) for a, c in zip(one.aspects, values.tolist())))

        return SplitOutput(self.logits / calibration.temperature, list(map(sentence, self.found)))


class Task:
    """Judging named aspects."""

    name = "judges named aspects"
    objective: Metric = metrics.MACRO_F1  # the figure that chooses
    metrics: tuple[Metric, ...] = (metrics.ACCURACY, metrics.MACRO_F1)

    def select(self, data: Data) -> Data:
        """The sentences that it learns from and is scored on."""
        return data.for_classification()

    def check(self, name: str, train: Sequence[Sentence], dev: Sequence[Sentence]) -> None:
        """Raise if a fold cannot teach it, or cannot choose."""

    def windows(self, sentences: Sequence[Sentence], per_sentence: bool = False) -> list[Window]:
        return [window for sentence in sentences for window in windows(sentence, per_sentence)]

    def weight(self, window: Window) -> int:
        """How much of what the loss is a mean over it holds."""
        return len(window.targets)

    def evaluator(
        self, model: Model[Any, Any, Any], sentences: Sequence[Sentence], *, shared: bool = False
    ) -> Callable[[], SplitOutput]:
        """To be called once, or in every epoch. If `shared`, all workers call it and each does a part."""
        featurized = FeaturizedSentences(model, [sentence.for_classification() for sentence in sentences])
        rank, workers = rank_and_workers() if shared else (0, 1)

        def ask() -> SplitOutput:
            logits = torch.from_numpy(featurized.predict(rank=rank, workers=workers).logits)
            return SplitOutput((all_sum(logits.to(model.device)).cpu() if shared and len(logits) else logits).numpy())

        return ask

    def calibrate(self, sentences: Sequence[Sentence], answers: SplitOutput, labels: Sequence[str]) -> Calibration:
        gold = np.array([labels.index(label) for label in gold_labels(sentences)])
        return Calibration(fit_temperature(answers.logits, gold) if len(gold) else 1.0)

    def predictions(self, sentences: Sequence[Sentence], answers: SplitOutput, labels: Sequence[str]) -> SplitResults:
        return SplitResults.of([sentence.for_classification() for sentence in sentences], answers.logits, labels)


class Finding(Task):
    """Finding aspects. Such a model also judges named ones, and is scored on both."""

    name = "finds aspects"
    objective = metrics.LABELLED_F1
    metrics = (*metrics.EXTRACTION_METRICS, *Task.metrics)

    def select(self, data: Data) -> Data:
        return data

    def check(self, name: str, train: Sequence[Sentence], dev: Sequence[Sentence]) -> None:
        if not gold_labels(train) and any(sentence.category_names for sentence in train):
            raise UserError(f"{name}: {ONLY_CATEGORIES}.")
        for split, sentences in (("training", train), ("dev", dev)):
            if sentences and not gold_labels(filter(marks_spans, sentences)):
                raise UserError(
                    f"{name} marks only some aspects of its {split} texts, which cannot show where there is none. "
                    "Pool it with data that marks them all, or train `gdd`, which judges named aspects."
                )

    def windows(self, sentences: Sequence[Sentence], per_sentence: bool = False) -> list[Window]:
        used = categories_by_source(sentences)
        return [
            window for sentence in sentences for window in marked_windows(sentence, used[sentence.source], per_sentence)
        ]

    def weight(self, window: Window) -> int:
        return 1

    def evaluator(
        self, model: Model[Any, Any, Any], sentences: Sequence[Sentence], *, shared: bool = False
    ) -> Callable[[], SplitOutput]:
        assert isinstance(model, Extractor)
        judge = super().evaluator(model, sentences, shared=shared)
        rank, workers = rank_and_workers() if shared else (0, 1)

        def ask() -> SplitOutput:
            own = sentences[rank::workers]
            found = [as_labelled(model, *pair) for pair in zip(own, find(model, own))]
            parts = all_gather(found) if workers > 1 else [found]
            return SplitOutput(judge().logits, [parts[at % workers][at // workers] for at in range(len(sentences))])

        return ask

    def calibrate(self, sentences: Sequence[Sentence], answers: SplitOutput, labels: Sequence[str]) -> Calibration:
        scale = fit_scale(*confidences(sentences, answers.found))
        return super().calibrate(sentences, answers, labels)._replace(confidence=scale)

    def predictions(self, sentences: Sequence[Sentence], answers: SplitOutput, labels: Sequence[str]) -> SplitResults:
        return replace(
            super().predictions(sentences, answers, labels), span_matches=SpanMatches.of(sentences, answers.found)
        )


CLASSIFICATION, EXTRACTION = Task(), Finding()


def task_of(model: str) -> Task:
    return EXTRACTION if finds_aspects(model) else CLASSIFICATION
