"""`Predictor` loads a saved model and predicts with it. The commands, the server and the Python API all use it."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from numbers import Integral
from typing import Any, Self

import numpy as np

from absa_ray.bundle.files import Bundle, StoredBundle, find_bundle, read_bundle
from absa_ray.data.placeholders import is_placeholder
from absa_ray.data.readers.tables import read_frame
from absa_ray.data.records import OPINIONS, UNNAMED, Aspect, Sentence
from absa_ray.data.schema import RecordInput, nesting_exceeded
from absa_ray.data.spans.resolve import BadRecord, Resolved, resolve
from absa_ray.errors import UserError
from absa_ray.evaluation.calibration import Scale, scaled, softmax
from absa_ray.inference.devices import keep_few_kernels, open_device
from absa_ray.inference.precision import check_precision, set_precision
from absa_ray.inference.prediction import (
    AspectPrediction,
    CategoryPrediction,
    Opinion,
    OpinionPrediction,
    Prediction,
    Record,
    renamed,
)
from absa_ray.inference.rows import record_size, rows_for
from absa_ray.inference.topics import NO_TOPICS, Topics, checked_topics, with_topics
from absa_ray.models.encoders.embedder import Embedder
from absa_ray.tasks import TASKS
from absa_ray.tasks.classification import CANNOT_EXTRACT
from absa_ray.tasks.outputs import NO_HOOKS, PLAIN, AspectOutput, Hooks, ModelOutput, Options, stacked_logits
from absa_ray.text.parsers import load_parser, with_trees
from absa_ray.text.passages import in_groups

log = logging.getLogger(__name__)

_GROUP_SIZE = 60_000  # in characters. A group of records is parsed, sorted by length and predicted together
_INPUT_KEYS = set(RecordInput.model_fields)


class Predictor:
    def __init__(self, bundle: Bundle, *, device: str = "cpu", precision: str = "float32") -> None:
        """Use `load` or `of` instead. This expects a model that is already on `device` and in `precision`."""
        self.manifest, self.model = bundle.manifest, bundle.model
        self.device, self.precision = device, precision
        self.labels, self.task = self.manifest.labels, TASKS[self.model.task]
        self.finds_aspects, self.fields = self.task.extracts, self.model.prediction_fields
        self._marks = self.model.marks
        self.location: str | None = None  # where it was loaded from
        self._parser_checked = False

    @classmethod
    def load(cls, location: str | os.PathLike[str], *, device: str = "cpu", precision: str = "float32") -> Self:
        predictor = cls.of(read_bundle(folder := find_bundle(location)), device=device, precision=precision)
        predictor.location = folder.location
        return predictor

    @classmethod
    def of(cls, stored: StoredBundle, *, device: str = "cpu", precision: str = "float32") -> Self:
        keep_few_kernels()
        torch_device = open_device(device)
        check_precision(precision, torch_device)
        bundle = stored.load()
        set_precision(bundle.model.to(torch_device), precision)
        return cls(bundle, device=device, precision=precision)

    def stored(self) -> StoredBundle:
        """Read the model's saved weights again, for another process, device or precision."""
        cause = "it was not loaded from a folder"
        if self.location is not None:
            try:
                bundle = read_bundle(find_bundle(self.location))
                if bundle.manifest.id == self.manifest.id:
                    return bundle
                cause = f"{bundle.origin} now holds the model {bundle.manifest.id}"
            except UserError as error:
                cause = str(error).rstrip(".")
        raise UserError(
            f"The saved weights of the model {self.manifest.id} are needed, but {cause}. "
            "Load a model that is still saved, and use that instead."
        )

    def predict(
        self,
        text: str,
        aspects: Sequence[str | Mapping[str, Any]] | None = None,
        *,
        explain: bool = False,
        topics: Topics | None = None,
    ) -> Record:
        """Classify one text's `aspects` or, if they are None, extract them. A bad text or aspect gets an `error`.

        With `topics`, which are names or a dict of names and descriptions, each aspect and opinion gets a `topic`.
        """
        if aspects is None and not self.finds_aspects:
            raise UserError(f"Give predict(text, aspects): {CANNOT_EXTRACT}.")
        if isinstance(aspects, str):
            raise UserError(f"aspects must be a list, as in predict(text, [{aspects!r}]).")
        return self.predict_batch([{"text": text, "aspects": aspects}], explain=explain, topics=topics)[0]

    def predict_batch(
        self, records: Iterable[Mapping[str, Any]], *, explain: bool = False, topics: Topics | None = None
    ) -> list[Record]:
        """Return a prediction for each record, or for each row of a pandas DataFrame, in order."""
        options = Options(explain=explain, topics=checked_topics(topics))
        if isinstance(records, str | Mapping):
            raise UserError("predict_batch takes a list of records, each with text and aspects, or a DataFrame.")
        if hasattr(records, "iloc") and hasattr(records, "columns"):
            chunks = rows_for(partial(read_frame, records), "the DataFrame", self.fields_with(options)).chunks(
                explain=explain
            )
            return [
                one.to_dict() for chunk in chunks for one in chunk.outputs(self.predictions(chunk.records, options))
            ]
        return [one.to_dict() for one in self.predictions(records, options)]

    def predictions(
        self, records: Iterable[Any], options: Options = PLAIN, hooks: Hooks = NO_HOOKS
    ) -> list[Prediction]:
        """Return a `Prediction` for each record, in order. An invalid record gets one with an `error`."""
        groups = in_groups(records, record_size, _GROUP_SIZE)
        predictions = list[Prediction]()
        for group in groups:
            predicted = list(self._predict_group(group, options, hooks))
            if options.topics:
                predicted = with_topics(predicted, options.topics, self.embedder, self.manifest.topics)
            predictions += predicted
        return predictions

    def fields_with(self, options: Options) -> tuple[str, ...]:
        """Return the extractor-only fields of its predictions under these options."""
        if options.topics and not self.model.topic_embedder:
            raise UserError(f"Topics are given, but {NO_TOPICS}.")
        return (*self.fields, "topic") if options.topics else self.fields

    @cached_property
    def embedder(self) -> Embedder:
        return Embedder(str(self.model.topic_embedder))

    def _predict_group(self, records: Sequence[Any], options: Options, hooks: Hooks) -> Iterator[Prediction]:
        fields, resolved = self.fields_with(options), list(map(self._resolve, records))
        valid = {at: one for at, one in enumerate(resolved) if isinstance(one, Resolved)}
        outputs = self._run(valid, options, hooks)
        in_order = [outputs[at] for at in sorted(outputs)]
        aspects = self._aspects([aspect for output in in_order for aspect in output.aspects])
        opinions = self._opinions([opinion for output in in_order for opinion in output.opinions])
        for at, (record, one) in enumerate(zip(records, resolved)):
            echo = self._echo(record if isinstance(record, Mapping) else {}, fields)
            if isinstance(one, BadRecord):
                yield Prediction(aspects=[], error=str(one), **echo)
            elif one.record.aspects is not None:
                yield Prediction(aspects=list(self._per_occurrence(one, aspects, fields)), **echo)
            else:
                output = outputs.get(at, ModelOutput())
                categories = [CategoryPrediction(str(own.name), str(own.label)) for own in output.categories]
                yield Prediction(
                    aspects=[next(aspects) for _ in output.aspects],
                    opinions=[next(opinions) for _ in output.opinions] if UNNAMED in self._marks else None,
                    categories=categories if "categories" in self.fields else None,
                    soft_tags=output.soft_tags,
                    marks=tuple(sorted(self._marks)) if options.soft_tags else (),
                    **echo,
                )

    def _resolve(self, record: Any) -> Resolved | BadRecord:
        try:
            resolved = resolve(record)
        except BadRecord as error:
            return error
        if resolved.record.aspects is None and not self.finds_aspects:
            return BadRecord(f"aspects: none are given, and {CANNOT_EXTRACT}")
        return resolved

    def _run(self, records: Mapping[int, Resolved], options: Options, hooks: Hooks) -> dict[int, ModelOutput]:
        """Run the model, skipping records with nothing to classify or extract. The result has the keys of `records`."""
        to_classify, to_extract = dict[int, Sentence](), dict[int, Sentence]()
        for at, one in records.items():
            text = one.record.text
            if one.record.aspects is None and not is_placeholder(text):
                to_extract[at] = Sentence(text, (), one.tree)
            elif spans := [span for match in one.matches for span in match.spans]:
                aspects = tuple(Aspect(text[start:end], start, end) for start, end in spans)
                to_classify[at] = Sentence(text, aspects, one.tree)
        hooks.count(sum(len(sentence.aspects) for sentence in to_classify.values()))
        outputs: dict[int, ModelOutput] = {}
        for sentences, run in ((to_classify, self.task.classify), (to_extract, self.task.extract)):
            if sentences:
                parsed = self.parsed(list(sentences.values()), pause=hooks.pause)
                outputs |= zip(sentences, run(self.model, parsed, options, hooks))
        return outputs

    def _calibrated(self, outputs: Sequence[AspectOutput], temperature: float, scale: Scale | None) -> Iterator[Record]:
        """Yield the fields that the predictions of aspects and of unnamed opinions share."""
        logits = stacked_logits([ModelOutput(outputs)], len(self.labels))
        confidences = scaled(np.array([one.aspect.confidence or 0.0 for one in outputs]), scale)
        rows = zip(outputs, softmax(logits / temperature).tolist(), confidences.tolist())
        for (aspect, _, _), scores, confidence in rows:
            yield {
                "term": aspect.term,
                "start": aspect.start,
                "end": aspect.end,
                "label": self.labels[scores.index(max(scores))],
                "scores": {label: round(score, 6) for label, score in zip(self.labels, scores)},
                "confidence": None if aspect.confidence is None else round(confidence, 6),
                "category": aspect.category,
                "topic_vector": aspect.topic_vector,
            }

    def _aspects(self, outputs: Sequence[AspectOutput]) -> Iterator[AspectPrediction]:
        calibrated = self._calibrated(outputs, self.manifest.temperature, self.manifest.confidence)
        for (aspect, _, explanation), shared in zip(outputs, calibrated):
            opinions = [Opinion(one.term, one.start, one.end) for one in aspect.opinions]
            yield AspectPrediction(
                opinions=opinions if OPINIONS in self._marks else None, explanation=explanation, **shared
            )

    def _opinions(self, outputs: Sequence[AspectOutput]) -> Iterator[OpinionPrediction]:
        for output, shared in zip(outputs, self._calibrated(outputs, 1.0, self.manifest.opinion_confidence)):
            yield OpinionPrediction(implicit=output.aspect.implicit, **shared)

    def _per_occurrence(
        self, resolved: Resolved, classified: Iterator[AspectPrediction], fields: tuple[str, ...]
    ) -> Iterator[AspectPrediction]:
        """For each named aspect, yield its error, or one prediction from `classified` for each of its occurrences."""
        for request, match in enumerate(resolved.matches):
            asked, passed_on = match.asked, renamed(match.asked.model_extra or {}, fields)
            if match.error:
                given = asked.model_dump(include={"term", "start", "end"})
                yield AspectPrediction(error=match.error, request=request, passed_on=passed_on, **given)
            for _ in match.spans:
                yield replace(next(classified), warning=match.repair, request=request, passed_on=passed_on)

    def _echo(self, record: Mapping[Any, Any], fields: tuple[str, ...]) -> Record:
        """Return the fields of a `Prediction` that are copied from its input. The input need not be valid."""
        id, others = record.get("id"), {str(key): value for key, value in record.items() if key not in _INPUT_KEYS}
        return {
            "id": int(id) if isinstance(id, Integral) and not isinstance(id, int) else id,  # JSON refuses NumPy ints
            "text": record.get("text"),
            "passed_on": {} if not others or nesting_exceeded(others) else renamed(others, fields),
        }

    def parsed(
        self, sentences: Sequence[Sentence], *, cached: bool = False, pause: Callable[[], None] = NO_HOOKS.pause
    ) -> list[Sentence]:
        """Parse the sentences that have no tree, with the parser that the model was trained with."""
        name, trained_with = self.manifest.parser.name, self.manifest.parser.version
        device = str(self.model.device)
        parsed = with_trees(sentences, name, cached=cached, device=device, pause=pause)
        if not self._parser_checked and any(new is not old for new, old in zip(parsed, sentences)):
            self._parser_checked = True
            if (version := load_parser(name, device).version) != trained_with:
                log.warning(
                    "The model was trained on trees from %s %s, and now gets them from version %s.",
                    *(name, trained_with or "of an unknown version", version),
                )
        return parsed
