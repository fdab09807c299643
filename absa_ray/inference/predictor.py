"""A trained model that answers in the record shape."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np

from absa_ray.bundle.files import Bundle, StoredBundle, find_bundle, read_bundle
from absa_ray.data.placeholders import is_placeholder
from absa_ray.data.readers.tables import read_frame
from absa_ray.data.records import Aspect, Sentence
from absa_ray.data.schema import RecordInput, nesting_exceeded, passed_on
from absa_ray.data.spans.resolve import BadRecord, Resolved, resolve
from absa_ray.errors import UserError
from absa_ray.evaluation.calibration import scaled, softmax
from absa_ray.inference.devices import keep_few_kernels, open_device
from absa_ray.inference.finding import find
from absa_ray.inference.forward import FeaturizedSentences, with_details
from absa_ray.inference.precision import check_precision, set_precision
from absa_ray.inference.rows import CANNOT_FIND, record_size, rows_for
from absa_ray.models.extractor.model import Extractor
from absa_ray.text.parsers import load_parser, with_trees
from absa_ray.text.passages import in_groups

log = logging.getLogger(__name__)

Pause = Callable[[], None]
Count = Callable[[int], None]

_GROUP_SIZE = 60_000  # of the records that are parsed, sorted by length and predicted together
_FIELDS = set(RecordInput.model_fields)


class Predictor:
    def __init__(self, bundle: Bundle, *, device: str = "cpu", precision: str = "float32") -> None:
        """`device` and `precision` say what `bundle` is on. `load` and `of` put it there."""
        self.manifest, self.model = bundle.manifest, bundle.model
        self.device, self.precision = device, precision
        self.labels = self.manifest.labels
        self.finds_aspects = isinstance(self.model, Extractor)
        self.answer_fields = self.model.answer_fields if isinstance(self.model, Extractor) else ()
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
        place = open_device(device)
        check_precision(precision, place)
        bundle = stored.load()
        set_precision(bundle.model.to(place), precision)
        return cls(bundle, device=device, precision=precision)

    def stored(self) -> StoredBundle:
        """Its weights as they were saved, for another process, device or precision. They are read again."""
        cause = "it was loaded from no folder"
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
            "Load a model that is still saved, and give that."
        )

    def predict(
        self, text: str, aspects: Sequence[str | Mapping[str, Any]] | None = None, *, explain: bool = False
    ) -> dict[str, Any]:
        """Classify the aspects of one text; without any, find them. What cannot be classified carries `error`."""
        if aspects is None and not self.finds_aspects:
            raise UserError(f"Give predict(text, aspects): {CANNOT_FIND}.")
        if isinstance(aspects, str):
            raise UserError(f"aspects must be a list, as in predict(text, [{aspects!r}]).")
        return self.predict_batch([{"text": text, "aspects": aspects}], explain=explain)[0]

    def predict_batch(self, records: Iterable[Mapping[str, Any]], *, explain: bool = False) -> list[dict[str, Any]]:
        """One answer for each record, or for each row of a pandas DataFrame, in order."""
        if isinstance(records, str | Mapping):
            raise UserError("predict_batch takes a list of records, each with text and aspects, or a DataFrame.")
        if hasattr(records, "iloc") and hasattr(records, "columns"):
            chunks = rows_for(partial(read_frame, records), "the DataFrame", self.answer_fields).chunks(explain=explain)
            return [row for part in chunks for row in part.outputs(self.predict_grouped(part.records, explain=explain))]
        return list(map(flatten, self.predict_grouped(records, explain=explain)))

    def predict_grouped(
        self,
        records: Iterable[Any],
        *,
        explain: bool = False,
        pause: Pause = lambda: None,
        count: Count = lambda aspects: None,
    ) -> list[dict[str, Any]]:
        """Like `predict_batch`, but `aspects` holds a list of answers for each aspect that was asked about.

        Aspects that were found are one such list.
        `pause` is called between short stretches of work. It may use this predictor, or raise to end the work.
        `count` is given the number of aspects, named or found, that are about to be judged. It too may raise.
        """
        groups = in_groups(records, record_size, _GROUP_SIZE)
        return [answer for group in groups for answer in self._predict_group(group, explain, pause, count)]

    def _predict_group(self, records: Sequence[Any], explain: bool, pause: Pause, count: Count) -> list[dict[str, Any]]:
        answers: list[dict[str, Any]] = []
        named, raw = list[tuple[Sentence, list[dict[str, Any]]]](), list[tuple[Sentence, dict[str, Any]]]()
        for record in records:
            given = record if isinstance(record, Mapping) else {}
            answer = {key: given[key] for key in ("id", "text") if given.get(key) is not None}
            answers.append(answer)
            if isinstance(answer.get("id"), Integral) and not isinstance(answer["id"], int):  # NumPy's
                answer["id"] = int(answer["id"])
            others = _other_fields(given, self.answer_fields)
            try:
                resolved = resolve(record)
                if resolved.record.aspects is None and not self.finds_aspects:
                    raise BadRecord(f"aspects: none are given, and {CANNOT_FIND}")
            except BadRecord as error:
                answer.update(aspects=[], error=str(error), **others)
                continue
            answer.update(aspects=_blank_answers(resolved, self.answer_fields), **others)
            located = [item for group in answer["aspects"] for item in group if "error" not in item]
            aspects = tuple(Aspect(item["term"], item["start"], item["end"]) for item in located)
            if resolved.record.aspects is None and is_placeholder(resolved.record.text):
                answer |= {"aspects": [[]]} | ({"categories": []} if "categories" in self.answer_fields else {})
            elif resolved.record.aspects is None:
                raw.append((Sentence(resolved.record.text, (), resolved.tree), answer))
            elif aspects:
                named.append((Sentence(resolved.record.text, aspects, resolved.tree), located))
        count(sum(len(located) for _, located in named))
        self._judge(named, explain, pause)
        self._find(raw, explain, pause, count)
        return answers

    def _judge(self, named: Sequence[tuple[Sentence, list[dict[str, Any]]]], explain: bool, pause: Pause) -> None:
        sentences = self.parsed([sentence for sentence, _ in named], pause=pause)
        outputs = FeaturizedSentences(self.model, sentences).predict(explain=explain, pause=pause)
        waiting = [(one.text, aspect, item) for one, items in named for aspect, item in zip(one.aspects, items)]
        for (_, _, item), verdict in zip(waiting, self._verdicts(outputs.logits)):
            item |= verdict
        for (text, aspect, item), details in zip(waiting, outputs.details):
            item |= self._details(with_details(aspect, details, text))
        for (_, _, item), explanation in zip(waiting, outputs.explanations):
            item["explanation"] = explanation

    def _find(self, raw: Sequence[tuple[Sentence, dict[str, Any]]], explain: bool, pause: Pause, count: Count) -> None:
        if not isinstance(self.model, Extractor):
            return
        sentences = self.parsed([sentence for sentence, _ in raw], pause=pause)
        texts = find(self.model, sentences, explain=explain, pause=pause, count=count)
        every = [one for found in texts for one in found.aspects]
        verdicts = iter(self._verdicts(np.reshape([one.logits for one in every], (-1, len(self.labels)))))
        confidences = iter(scaled(np.array([one.aspect.confidence for one in every]), self.manifest.confidence))
        for (_, answer), found in zip(raw, texts):
            items = [
                Aspect(aspect.term, *aspect.span).to_record()
                | next(verdicts)
                | {"confidence": round(float(next(confidences)), 6)}
                | self._details(aspect)
                | ({"explanation": explanation} if explain else {})
                for aspect, _, explanation in found.aspects
            ]
            answer["aspects"] = [items]
            if self.model.categories:
                answer["categories"] = [category.to_record() for category in found.unnamed()]

    def _verdicts(self, logits: np.ndarray) -> list[dict[str, Any]]:
        return [
            {
                "label": self.labels[row.argmax()],
                "scores": {label: round(float(value), 6) for label, value in zip(self.labels, row)},
            }
            for row in softmax(logits / self.manifest.temperature)
        ]

    def _details(self, aspect: Aspect) -> dict[str, Any]:
        opinions = (
            {"opinions": [one.to_record() for one in aspect.opinions]} if "opinions" in self.answer_fields else {}
        )
        return opinions | ({"category": aspect.category} if aspect.category else {})

    def calibrated_logits(self, sentences: Sequence[Sentence]) -> np.ndarray:
        """[aspects, labels], for the sentences of a data set: their trees are cached."""
        logits = FeaturizedSentences(self.model, self.parsed(sentences, cached=True)).predict().logits
        return logits / self.manifest.temperature

    def parsed(
        self, sentences: Sequence[Sentence], *, cached: bool = False, pause: Pause = lambda: None
    ) -> list[Sentence]:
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


def flatten(answer: dict[str, Any]) -> dict[str, Any]:
    return answer | {"aspects": [item for group in answer["aspects"] for item in group]}


def _other_fields(record: Mapping[Any, Any], further: Sequence[str]) -> dict[str, Any]:
    others = {str(key): value for key, value in record.items() if key not in _FIELDS}
    return {} if not others or nesting_exceeded(others) else passed_on(others, further)


def _blank_answers(resolved: Resolved, further: Sequence[str]) -> list[list[dict[str, Any]]]:
    groups = []
    for match in resolved.matches:
        others = passed_on(match.asked.model_extra or {}, further)
        if match.error:
            asked = match.asked.model_dump(include={"term", "start", "end"}, exclude_none=True)
            groups.append([asked | {"error": match.error} | others])
        else:
            rest = ({"warning": match.repair} if match.repair else {}) | others
            text = resolved.record.text
            groups.append([Aspect(text[start:end], start, end).to_record() | rest for start, end in match.spans])
    return groups
