"""The interface of a task, which the training loop, searches, reports and the Predictor use."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from absa_ray.data.pool import Data
from absa_ray.data.records import Aspect, Sentence, gold_labels
from absa_ray.evaluation.calibration import Calibration, Scale, fit_temperature, scaled
from absa_ray.evaluation.metrics import Metric, SplitResults
from absa_ray.tasks.forward import FeaturizedSentences
from absa_ray.tasks.outputs import Hooks, ModelOutput, Options, stacked_logits
from absa_ray.text.windows import Window


class SplitOutput(NamedTuple):
    """A model's output for the labelled sentences of a split."""

    logits: np.ndarray  # [gold aspects, labels]
    extracted: Sequence[Sentence] = ()  # from an extractor: each sentence with its predicted annotations

    def calibrated(self, calibration: Calibration) -> "SplitOutput":
        def rescaled(items: Sequence[Aspect], scale: Scale | None) -> tuple[Aspect, ...]:
            values = scaled(np.array([one.confidence for one in items]), scale).round(6)
            return tuple(replace(one, confidence=value) for one, value in zip(items, values.tolist()))

        def sentence(one: Sentence) -> Sentence:
            aspects = rescaled(one.aspects, calibration.confidence)
            return replace(one, aspects=aspects, opinions=rescaled(one.opinions, calibration.opinion_confidence))

        return SplitOutput(self.logits / calibration.temperature, list(map(sentence, self.extracted)))


class Task(ABC):
    """Every task classifies the aspects that a caller names. A `model` argument is always a model of this task."""

    name: str  # a verb phrase for messages, such as "extracts aspects"
    extracts: bool  # whether a text may come without aspects
    objective: Metric  # the metric by which epochs, trials and arms are chosen
    metrics: tuple[Metric, ...]

    @abstractmethod
    def select(self, data: Data) -> Data:
        """Return the sentences and annotations that a model learns from and is scored on."""

    @abstractmethod
    def check(self, name: str, train: Sequence[Sentence], dev: Sequence[Sentence]) -> None:
        """Raise if a model cannot learn from `train`, or be scored on `dev`. `name` is the data set's name."""

    @abstractmethod
    def windows(self, sentences: Sequence[Sentence], per_sentence: bool = False) -> list[Window]:
        """Cut parsed sentences into training windows."""

    @abstractmethod
    def weight(self, window: Window) -> int:
        """Return what the window adds to the loss's divisor, which counts aspects or windows."""

    @abstractmethod
    def extract(self, model: Any, sentences: Sequence[Sentence], options: Options, hooks: Hooks) -> list[ModelOutput]:
        """Extract the aspects of parsed sentences, and classify them."""

    def classify(self, model: Any, sentences: Sequence[Sentence], options: Options, hooks: Hooks) -> list[ModelOutput]:
        """Classify the named aspects of parsed sentences."""
        return FeaturizedSentences(model, sentences).classify(options, hooks)

    def evaluator(self, model: Any, sentences: Sequence[Sentence]) -> Callable[[], SplitOutput]:
        """Featurize labelled sentences once, and return a function that runs the model's current weights on them."""
        featurized = FeaturizedSentences(model, [one.for_classification() for one in sentences])
        return lambda: SplitOutput(stacked_logits(featurized.classify(), len(model.labels)))

    def calibrate(self, sentences: Sequence[Sentence], output: SplitOutput, labels: Sequence[str]) -> Calibration:
        gold = np.array([labels.index(label) for label in gold_labels(sentences)])
        return Calibration(fit_temperature(output.logits, gold) if len(gold) else 1.0)

    def predictions(self, sentences: Sequence[Sentence], output: SplitOutput, labels: Sequence[str]) -> SplitResults:
        """Pair the model's output with the gold labels, for the metrics."""
        return SplitResults.of([sentence.for_classification() for sentence in sentences], output.logits, labels)
