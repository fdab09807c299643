"""A trained model that answers in the record shape."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, Self

import numpy as np

from absa_ray.data.records import Aspect, Sentence
from absa_ray.data.resolve import BadRecord, Resolved, resolve
from absa_ray.errors import UserError
from absa_ray.inference.bundle import Bundle, StoredBundle, find_bundle, read_bundle
from absa_ray.inference.calibration import softmax
from absa_ray.inference.devices import open_device
from absa_ray.inference.forward import FeaturizedSentences
from absa_ray.inference.precision import check_precision, set_precision
from absa_ray.syntax.parsers import load_parser, with_trees

log = logging.getLogger(__name__)

CHUNK = 512  # records parsed, sorted by length and predicted together


class Predictor:
    def __init__(self, bundle: Bundle) -> None:
        self.manifest, self._model = bundle.manifest, bundle.model
        self.labels = self.manifest.labels
        self._parser_checked = False

    @classmethod
    def load(cls, location: str | os.PathLike[str], *, device: str = "cpu", precision: str = "float32") -> Self:
        return cls.of(read_bundle(find_bundle(location)), device=device, precision=precision)

    @classmethod
    def of(cls, stored: StoredBundle, *, device: str = "cpu", precision: str = "float32") -> Self:
        place = open_device(device)
        check_precision(precision, place)
        bundle = stored.load()
        set_precision(bundle.model.to(place), precision)
        return cls(bundle)

    def predict(
        self, text: str, aspects: Sequence[str | Mapping[str, Any]], *, explain: bool = False
    ) -> dict[str, Any]:
        """Classify the aspects of one text. What cannot be classified carries `error`."""
        if isinstance(aspects, str):
            raise UserError(f"aspects must be a list, as in predict(text, [{aspects!r}]).")
        return self.predict_batch([{"text": text, "aspects": aspects}], explain=explain)[0]

    def predict_batch(self, records: Iterable[Mapping[str, Any]], *, explain: bool = False) -> list[dict[str, Any]]:
        """One answer for each record, in order."""
        if isinstance(records, str | Mapping):
            raise UserError("predict_batch takes a list of records, each with text and aspects.")
        answers: list[dict[str, Any]] = []
        remaining = iter(records)
        while chunk := list(islice(remaining, CHUNK)):
            answers += [flatten(answer) for answer in self.predict_grouped(chunk, explain=explain)]
        return answers

    def predict_grouped(self, records: Sequence[Any], *, explain: bool = False) -> list[dict[str, Any]]:
        """Like `predict_batch`, but `aspects` holds a list of answers for each aspect that was asked about."""
        answers: list[dict[str, Any]] = []
        sentences, waiting = [], []
        for record in records:
            given = record if isinstance(record, Mapping) else {}
            answer = {key: given[key] for key in ("id", "text") if given.get(key) is not None}
            answers.append(answer)
            try:
                resolved = resolve(record)
            except BadRecord as error:
                answer.update(aspects=[], error=str(error))
                continue
            answer["aspects"] = _blank_answers(resolved)
            found = [item for group in answer["aspects"] for item in group if "error" not in item]
            if found:
                aspects = tuple(Aspect(item["term"], item["start"], item["end"]) for item in found)
                sentences.append(Sentence(resolved.record.text, aspects, resolved.tree))
                waiting += found

        outputs = FeaturizedSentences(self._model, self._parsed(sentences)).predict(explain=explain)
        for item, row in zip(waiting, softmax(outputs.logits / self.manifest.temperature)):
            item["label"] = self.labels[row.argmax()]
            item["scores"] = {label: round(float(value), 6) for label, value in zip(self.labels, row)}
        for item, explanation in zip(waiting, outputs.explanations):
            item["explanation"] = explanation
        return answers

    def calibrated_logits(self, sentences: Sequence[Sentence]) -> np.ndarray:
        """[aspects, labels], for the sentences of a data set: their trees are cached."""
        logits = FeaturizedSentences(self._model, self._parsed(sentences, cached=True)).predict().logits
        return logits / self.manifest.temperature

    def _parsed(self, sentences: Sequence[Sentence], *, cached: bool = False) -> list[Sentence]:
        name, trained_with = self.manifest.parser.name, self.manifest.parser.version
        parsed = with_trees(sentences, name, cached=cached)
        if not self._parser_checked and any(new is not old for new, old in zip(parsed, sentences)):
            self._parser_checked = True
            if (version := load_parser(name).version) != trained_with:
                log.warning(
                    "The model was trained on trees from %s %s, and now gets them from version %s.",
                    *(name, trained_with or "of an unknown version", version),
                )
        return parsed


def flatten(answer: dict[str, Any]) -> dict[str, Any]:
    return answer | {"aspects": [item for group in answer["aspects"] for item in group]}


def _blank_answers(resolved: Resolved) -> list[list[dict[str, Any]]]:
    groups = []
    for match in resolved.matches:
        if match.error:
            asked = match.asked.model_dump(include={"term", "start", "end"}, exclude_none=True)
            groups.append([asked | {"error": match.error}])
        else:
            warning = {"warning": match.repair} if match.repair else {}
            text = resolved.record.text
            groups.append([Aspect(text[start:end], start, end).to_record() | warning for start, end in match.spans])
    return groups
