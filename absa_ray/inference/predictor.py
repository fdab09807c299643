"""A trained model that answers in the record shape."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np

from absa_ray.data.readers.tables import read_frame
from absa_ray.data.records import Aspect, Sentence
from absa_ray.data.resolve import BadRecord, Resolved, resolve
from absa_ray.data.schema import RecordInput, nesting_exceeded, passed_on
from absa_ray.errors import UserError
from absa_ray.inference.bundle import Bundle, StoredBundle, find_bundle, read_bundle
from absa_ray.inference.calibration import softmax
from absa_ray.inference.devices import keep_few_kernels, open_device
from absa_ray.inference.forward import FeaturizedSentences
from absa_ray.inference.precision import check_precision, set_precision
from absa_ray.inference.rows import Rows, record_size
from absa_ray.syntax.parsers import load_parser, with_trees
from absa_ray.syntax.passages import in_groups

log = logging.getLogger(__name__)

Pause = Callable[[], None]

_GROUP_SIZE = 60_000  # of the records that are parsed, sorted by length and predicted together
_FIELDS = set(RecordInput.model_fields)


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
        keep_few_kernels()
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
        """One answer for each record, or for each row of a pandas DataFrame, in order."""
        if isinstance(records, str | Mapping):
            raise UserError("predict_batch takes a list of records, each with text and aspects, or a DataFrame.")
        if hasattr(records, "iloc") and hasattr(records, "columns"):
            chunks = Rows(partial(read_frame, records), "the DataFrame").chunks(explain=explain)
            return [row for part in chunks for row in part.outputs(self.predict_grouped(part.records, explain=explain))]
        return list(map(flatten, self.predict_grouped(records, explain=explain)))

    def predict_grouped(
        self, records: Iterable[Any], *, explain: bool = False, pause: Pause = lambda: None
    ) -> list[dict[str, Any]]:
        """Like `predict_batch`, but `aspects` holds a list of answers for each aspect that was asked about.

        `pause` is called between short stretches of work. It may use this predictor, or raise to end the work.
        """
        groups = in_groups(records, record_size, _GROUP_SIZE)
        return [answer for group in groups for answer in self._predict_group(group, explain, pause)]

    def _predict_group(self, records: Sequence[Any], explain: bool, pause: Pause) -> list[dict[str, Any]]:
        answers: list[dict[str, Any]] = []
        sentences, waiting = [], []
        for record in records:
            given = record if isinstance(record, Mapping) else {}
            answer = {key: given[key] for key in ("id", "text") if given.get(key) is not None}
            answers.append(answer)
            if isinstance(answer.get("id"), Integral) and not isinstance(answer["id"], int):  # NumPy's
                answer["id"] = int(answer["id"])
            try:
                resolved = resolve(record)
            except BadRecord as error:
                answer.update(aspects=[], error=str(error), **_other_fields(given))
                continue
            answer.update(aspects=_blank_answers(resolved), **_other_fields(given))
            found = [item for group in answer["aspects"] for item in group if "error" not in item]
            if found:
                aspects = tuple(Aspect(item["term"], item["start"], item["end"]) for item in found)
                sentences.append(Sentence(resolved.record.text, aspects, resolved.tree))
                waiting += found

        outputs = FeaturizedSentences(self._model, self._parsed(sentences, pause=pause)).predict(
            explain=explain, pause=pause
        )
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

    def _parsed(
        self, sentences: Sequence[Sentence], *, cached: bool = False, pause: Pause = lambda: None
    ) -> list[Sentence]:
        name, trained_with = self.manifest.parser.name, self.manifest.parser.version
        device = str(self._model.device)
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


def _other_fields(record: Mapping[Any, Any]) -> dict[str, Any]:
    others = {str(key): value for key, value in record.items() if key not in _FIELDS}
    return {} if not others or nesting_exceeded(others) else passed_on(others)


def _blank_answers(resolved: Resolved) -> list[list[dict[str, Any]]]:
    groups = []
    for match in resolved.matches:
        others = passed_on(match.asked.model_extra or {})
        if match.error:
            asked = match.asked.model_dump(include={"term", "start", "end"}, exclude_none=True)
            groups.append([asked | {"error": match.error} | others])
        else:
            rest = ({"warning": match.repair} if match.repair else {}) | others
            text = resolved.record.text
            groups.append([Aspect(text[start:end], start, end).to_record() | rest for start, end in match.spans])
    return groups
