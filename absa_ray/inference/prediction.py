"""`Prediction`: what a model says about one text.

The dict that Python returns, the JSON, the OpenAPI schema, a table's columns and the journal are all derived from the
fields below, so a field that is added here appears in each. A field that is None is left out.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cache
from typing import Annotated, Any, get_args

from pydantic import GetJsonSchemaHandler
from pydantic.json_schema import SkipJsonSchema

from absa_ray.data.records import Aspect, Category, LabelSet, Sentence, SoftTag
from absa_ray.tasks.explanations import AspectExplanation

Record = dict[str, Any]  # an input or an output as a dict, to which a caller may add any keys


class _ExtractorsOnly:
    """Marks a field that only some extractors fill in. With other models, a caller's own key may have its name."""

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> Any:
        return {"anyOf": [handler(schema), {"description": "From a model without this field: the caller's own value."}]}


EXTRACTORS_ONLY = _ExtractorsOnly()
INTERNAL: Any = SkipJsonSchema()  # marks a field that is in the journal, but in no output


@dataclass(frozen=True, slots=True)
class Opinion:
    """The words that express an opinion."""

    term: str
    start: int
    end: int


@dataclass(frozen=True, slots=True, kw_only=True)
class OpinionPrediction:
    """An opinion about no named aspect, such as "it stopped working". `term` is its evidence in the text."""

    term: str
    start: int
    end: int
    label: str
    scores: dict[str, float]
    confidence: float  # the calibrated probability that the evidence holds an opinion with this label
    category: str | None = None
    topic: str | None = None
    implicit: Annotated[bool, INTERNAL] = False  # no words stand out, so the evidence is the whole sentence
    topic_vector: Annotated[str | None, INTERNAL] = None

    def to_row(self) -> Record:
        """Return its cells in a table, in which `term` is for aspects alone."""
        evidence = _public(Opinion(self.term, self.start, self.end))
        return {**_public(self), "term": None, "opinions": [evidence]}


@dataclass(frozen=True, slots=True)
class CategoryPrediction:
    """A category that the text is about, but that is not the category of any of its aspects."""

    category: str
    label: str


@dataclass(frozen=True, slots=True, kw_only=True)
class AspectPrediction:
    """An aspect that was named or extracted. It has `label` and `scores`, or else an `error`."""

    term: str | None = None
    start: int | None = None
    end: int | None = None
    label: str | None = None
    scores: dict[str, float] | None = None  # each label's calibrated probability
    confidence: Annotated[float | None, EXTRACTORS_ONLY] = None  # the probability that the span is an aspect
    opinions: Annotated[list[Opinion] | None, EXTRACTORS_ONLY] = None
    category: Annotated[str | None, EXTRACTORS_ONLY] = None
    topic: Annotated[str | None, EXTRACTORS_ONLY] = None  # only if the caller gives topics to choose from
    warning: str | None = None
    error: str | None = None
    explanation: AspectExplanation | None = None
    request: Annotated[int | None, INTERNAL] = None  # index in the input's aspects, shared by a term's occurrences
    topic_vector: Annotated[str | None, INTERNAL] = None
    passed_on: Annotated[Record, INTERNAL] = field(default_factory=dict)  # the input aspect's extra keys


@dataclass(frozen=True, slots=True, kw_only=True)
class Prediction:
    """The result for one input. Any extra keys of the input are returned beside these fields."""

    id: str | int | None = None
    text: str
    aspects: list[AspectPrediction]
    opinions: Annotated[list[OpinionPrediction] | None, EXTRACTORS_ONLY] = None
    categories: Annotated[list[CategoryPrediction] | None, EXTRACTORS_ONLY] = None
    error: str | None = None
    soft_tags: Annotated[tuple[SoftTag, ...], INTERNAL] = ()  # a teacher's tag probabilities, for its student to learn
    marks: Annotated[tuple[str, ...], INTERNAL] = ()  # the kinds of annotation that a teacher marks completely
    passed_on: Annotated[Record, INTERNAL] = field(default_factory=dict)  # the input's extra keys

    def to_dict(self) -> Record:
        """Return the public form, which Python callers get and which is written as JSON."""
        record: Record = _public(self)
        return record

    def to_rows(self) -> Iterator[Record]:
        """Yield a table row for each aspect, unnamed opinion and further category, or a single row if there is none."""
        record, opinions = self.to_dict(), self.opinions or ()
        shown = {one.category for one in opinions}
        parts = [*record["aspects"], *(one.to_row() for one in opinions)]
        parts += [_public(one) for one in self.categories or () if one.category not in shown]
        if self.opinions is not None:
            del record["opinions"]  # the column of that name is for the words of a row's own opinions
        for part in parts or [{}]:
            yield record | part | {f"score_{label}": score for label, score in part.get("scores", {}).items()}

    def to_sentence(self, label_set: LabelSet) -> Sentence:
        """Return the text with this prediction as its pseudo-labels."""

        def labelled(one: AspectPrediction | OpinionPrediction) -> Aspect:
            assert one.scores and one.term and one.start is not None and one.end is not None
            scores = tuple(round(one.scores.get(name, 0.0), 4) for name in label_set.names)
            aspect = Aspect(one.term, one.start, one.end, one.label, (), one.category, one.confidence, scores)
            return replace(aspect, topic_vector=one.topic_vector)

        aspects = tuple(
            replace(labelled(one), opinions=tuple(Aspect(own.term, own.start, own.end) for own in one.opinions or ()))
            for one in self.aspects
            if one.scores
        )
        opinions = tuple(replace(labelled(one), implicit=one.implicit) for one in self.opinions or ())
        categories = tuple(Category(one.category, one.label) for one in self.categories or ())
        if self.opinions is not None and any(one.category for one in (*aspects, *opinions)):
            categories = ()  # in training data, they would count as further unnamed opinions
        sentence = Sentence(
            self.text, aspects, id=self.id, categories=categories, opinions=opinions, label_set=label_set
        )
        return replace(sentence, complete=frozenset(self.marks), soft_tags=self.soft_tags)


@cache
def _public_fields(kind: Any) -> dict[str, Any]:
    """Return the type of each field that is not INTERNAL, by name."""
    return {one.name: one.type for one in fields(kind) if INTERNAL not in getattr(one.type, "__metadata__", ())}


def _public(value: Any) -> Any:
    if type(value) is list:
        return list(map(_public, value))
    if not is_dataclass(value):
        return value
    kind: type = type(value)
    own = {name: _public(part) for name in _public_fields(kind) if (part := getattr(value, name)) is not None}
    return own | getattr(value, "passed_on", {})


def _fields_in_use(kind: type, model_fields: Collection[str]) -> dict[str, Any]:
    return {
        name: hint
        for name, hint in _public_fields(kind).items()
        if name in model_fields or EXTRACTORS_ONLY not in getattr(hint, "__metadata__", ())
    }


def table_columns(labels: Sequence[str], model_fields: Collection[str], *, explain: bool) -> dict[str, type]:
    """Return the columns of `Prediction.to_rows`, with their types. A nested value is written as JSON text."""
    columns: dict[str, type] = {"text": str}
    for name, hint in _fields_in_use(AspectPrediction, model_fields).items():
        if name == "scores":
            columns |= {f"score_{label}": float for label in labels}
        elif name != "explanation" or explain:
            kind = get_args(getattr(hint, "__origin__", hint))[0]  # the X of `X | None` or `Annotated[X | None, ...]`
            columns[name] = kind if kind in (int, float) else str
    return columns


@cache
def _reserved(model_fields: tuple[str, ...]) -> re.Pattern[str]:
    names = [name for kind in (Prediction, AspectPrediction) for name in _fields_in_use(kind, model_fields)]
    return re.compile(f"(input_)*({'|'.join(names)}|score_.*)")


def renamed(values: Mapping[str, Any], model_fields: tuple[str, ...]) -> Record:
    """Prefix `input_` to each of a caller's keys that would clash with a prediction's field or with a renamed key."""
    reserved = _reserved(model_fields)
    return {f"input_{name}" if reserved.fullmatch(name) else name: value for name, value in values.items()}
