"""What every reader produces and every model learns from. Offsets count characters, end exclusive."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

LABELS = ("negative", "neutral", "positive")
CONFLICT = "conflict"  # such an aspect can be found, but has no label to learn unless the label set names it
ROOT = -1

# What a source may mark completely. Only there does the absence of a mark mean anything.
ASPECTS, WITH_OPINION, OPINIONS, CATEGORIES = MARKS = ("aspects", "aspects-with-opinion", "opinions", "categories")
USUAL_MARKS = frozenset([ASPECTS])

Span = tuple[int, int]


class LabelSet(NamedTuple):
    names: tuple[str, ...] = LABELS
    ordered: bool = False  # from worst to best

    @property
    def polarities(self) -> dict[str, float]:
        """From -1 to 1. Empty if neither an order nor the usual names tell."""
        if self.ordered:
            return {name: 2 * at / (len(self.names) - 1) - 1 for at, name in enumerate(self.names)}
        signs = {"negative": -1.0, "positive": 1.0}
        return {name: signs.get(name, 0) for name in self.names} if signs.keys() <= set(self.names) else {}

    def is_scored(self, label: str | None) -> bool:
        return label != CONFLICT or CONFLICT in self.names


USUAL_LABELS = LabelSet()


class SoftTag(NamedTuple):
    """A model's probabilities that a word opens an aspect, and that it goes on with one."""

    start: int
    end: int
    begin: float
    inside: float


@dataclass(frozen=True, slots=True)
class Aspect:
    """An opinion's words have this shape too."""

    term: str
    start: int
    end: int
    label: str | None = None
    opinions: tuple["Aspect", ...] = ()
    category: str | None = None
    confidence: float | None = None  # of one that a model has found
    scores: tuple[float, ...] = ()  # a teacher's probability of each name of the label set

    @property
    def span(self) -> Span:
        return self.start, self.end

    def to_record(self) -> dict[str, Any]:
        record = {"term": self.term, "start": self.start, "end": self.end, "label": self.label}
        record |= {"opinions": _records(self.opinions), "category": self.category, "confidence": self.confidence}
        return _without_none(record | {"scores": list(self.scores) or None})

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        values: dict[str, Any] = {**record, "opinions": tuple(map(cls.from_record, record.get("opinions", ())))}
        values["scores"] = tuple(record.get("scores", ()))
        return cls(**values)


@dataclass(frozen=True, slots=True)
class Category:
    """What a text is about, tied to none of its words. It has no name where only the sentiment is known."""

    name: str | None
    label: str | None = None

    def to_record(self) -> dict[str, Any]:
        return _without_none({"category": self.name, "label": self.label})


def _records(items: Iterable[Aspect | Category]) -> list[dict[str, Any]] | None:
    return [item.to_record() for item in items] or None


def _without_none(record: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if value is not None}


class Word(NamedTuple):
    start: int
    end: int
    head: int
    relation: str


@dataclass(frozen=True, slots=True)
class Tree:
    """The dependency trees of a text: for each word its offsets, its head's index or ROOT, and its relation."""

    parser: str
    spans: tuple[Span, ...]
    heads: tuple[int, ...]
    relations: tuple[str, ...]
    version: str | None = None

    def to_record(self) -> dict[str, Any]:
        return {
            "parser": self.parser,
            "version": self.version,
            "spans": [list(span) for span in self.spans],
            "heads": list(self.heads),
            "relations": list(self.relations),
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        spans = tuple((start, end) for start, end in record["spans"])
        heads, relations = tuple(record["heads"]), tuple(record["relations"])
        return cls(record["parser"], spans, heads, relations, record.get("version"))


@dataclass(frozen=True, slots=True)
class Sentence:
    """A text with all its aspects. `variant_of` names the source case of a robustness test such as ARTS."""

    text: str
    aspects: tuple[Aspect, ...]
    tree: Tree | None = None
    id: str | int | None = None
    variant_of: str | None = None
    source: str | None = None  # in a pool, the name of its data set
    categories: tuple[Category, ...] = ()  # beside those of its aspects
    opinions: tuple[Aspect, ...] = ()  # about no aspect that it names
    complete: frozenset[str] = USUAL_MARKS
    label_set: LabelSet = USUAL_LABELS
    soft_tags: tuple[SoftTag, ...] | None = None  # if a model labelled it. Words that surely are no aspect are left out

    def for_classification(self) -> "Sentence":
        """With its labelled aspects, and nothing that only finding them needs."""
        kept = (one for one in self.aspects if self.label_set.is_scored(one.label))
        aspects = tuple(Aspect(one.term, *one.span, one.label, scores=one.scores) for one in kept)
        return replace(self, aspects=aspects, categories=(), opinions=(), complete=USUAL_MARKS)

    @property
    def category_names(self) -> list[str]:
        names = [*(aspect.category for aspect in self.aspects), *(category.name for category in self.categories)]
        return [name for name in names if name]

    def to_record(self) -> dict[str, Any]:
        record = {
            "id": self.id,
            "text": self.text,
            "aspects": [aspect.to_record() for aspect in self.aspects],
            "categories": _records(self.categories),
            "opinions": _records(self.opinions),
            "marks_all": None if self.complete == USUAL_MARKS else sorted(self.complete),
            "label_set": None if self.label_set == USUAL_LABELS else self.label_set._asdict(),
            "taught": self.soft_tags,
            "variant_of": self.variant_of,
            "source": self.source,
            "tree": self.tree and self.tree.to_record(),
        }
        return _without_none(record)

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """Rebuild what `to_record` wrote. Users' records go through `resolve` instead."""
        own = record.get("label_set")
        return cls(
            record["text"],
            tuple(map(Aspect.from_record, record["aspects"])),
            Tree.from_record(record["tree"]) if "tree" in record else None,
            record.get("id"),
            record.get("variant_of"),
            record.get("source"),
            tuple(Category(item.get("category"), item.get("label")) for item in record.get("categories", ())),
            tuple(map(Aspect.from_record, record.get("opinions", ()))),
            frozenset(record.get("marks_all", USUAL_MARKS)),
            LabelSet(tuple(own["names"]), own["ordered"]) if own else USUAL_LABELS,
            tuple(SoftTag(*tag) for tag in record["taught"]) if "taught" in record else None,
        )


def gold_labels(sentences: Iterable[Sentence]) -> list[str]:
    return [a.label for one in sentences for a in one.aspects if a.label and one.label_set.is_scored(a.label)]
