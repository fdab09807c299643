"""The records that readers produce and models learn from. Offsets count characters, and ends are exclusive."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

LABELS = ("negative", "neutral", "positive")
CONFLICT = "conflict"  # an aspect with this label is extracted, but classified only if the label set includes it
ROOT = -1  # the head of a tree's root

# The kinds of annotation. If a data set marks a kind completely, then whatever it leaves unmarked is not of that kind.
MARKS = ("aspects", "aspects-with-opinion", "opinions", "unnamed-opinions", "categories")
ASPECTS, WITH_OPINION, OPINIONS, UNNAMED, CATEGORIES = MARKS  # an unnamed opinion is about no named aspect
USUAL_MARKS = frozenset([ASPECTS])

Span = tuple[int, int]
JsonRecord = dict[str, Any]  # the stored form of one of the classes below


class LabelSet(NamedTuple):
    names: tuple[str, ...] = LABELS
    ordered: bool = False  # whether the names are grades, from worst to best

    @property
    def polarities(self) -> dict[str, float]:
        """Each label's polarity from -1 to 1. Empty unless the set is ordered or has negative and positive."""
        if self.ordered:
            return {name: 2 * at / (len(self.names) - 1) - 1 for at, name in enumerate(self.names)}
        signs = {"negative": -1.0, "positive": 1.0}
        return {name: signs.get(name, 0) for name in self.names} if signs.keys() <= set(self.names) else {}

    def is_complaint(self, label: str | None) -> bool:
        """Tell whether the label is negative, a grade below the middle, or `conflict`, which is partly negative."""
        return label == CONFLICT or self.polarities.get(label or "", 0) < 0

    def is_scored(self, label: str | None) -> bool:
        """Tell whether an aspect with this label is classified. All are, except `conflict` if it is not in `names`."""
        return label != CONFLICT or CONFLICT in self.names


USUAL_LABELS = LabelSet()


class SoftTag(NamedTuple):
    """A teacher's probabilities that the word at `start` to `end` begins an aspect, and that it continues one."""

    start: int
    end: int
    begin: float
    inside: float


@dataclass(frozen=True, slots=True)
class Aspect:
    """An aspect term with its place and label. The words of an opinion are stored in this class too."""

    term: str
    start: int
    end: int
    label: str | None = None
    opinions: tuple["Aspect", ...] = ()
    category: str | None = None
    confidence: float | None = None  # set if a model extracted the aspect
    scores: tuple[float, ...] = ()  # a teacher's probability for each label of the label set
    implicit: bool = False  # no particular words express this opinion, so its span is a whole sentence or text
    topic_vector: str | None = None  # a teacher's vector of what this is about, as `data.vectors` packs it
    columns: JsonRecord | None = field(default=None, compare=False)  # the other cells of its row in a user's file

    @property
    def span(self) -> Span:
        return self.start, self.end

    def to_record(self) -> JsonRecord:
        record = {"term": self.term, "start": self.start, "end": self.end, "label": self.label}
        record |= {"opinions": _records(self.opinions), "category": self.category, "confidence": self.confidence}
        record |= {"scores": list(self.scores) or None, "implicit": self.implicit or None}
        return _without_none(record | {"topic_vector": self.topic_vector})

    @classmethod
    def whole_text(cls, text: str) -> Self:
        start, end = len(text) - len(text.lstrip()), len(text.rstrip())
        return cls(text[start:end], start, end)

    @classmethod
    def from_record(cls, record: JsonRecord) -> Self:
        values: JsonRecord = {**record, "opinions": tuple(map(cls.from_record, record.get("opinions", ())))}
        values["scores"] = tuple(record.get("scores", ()))
        return cls(**values)


@dataclass(frozen=True, slots=True)
class Category:
    """A topic of a whole text, not tied to particular words. `name` is None if only the sentiment is known."""

    name: str | None
    label: str | None = None

    def to_record(self) -> JsonRecord:
        return _without_none({"category": self.name, "label": self.label})


def _records(items: Iterable[Aspect | Category]) -> list[JsonRecord] | None:
    return [item.to_record() for item in items] or None


def _without_none(record: JsonRecord) -> JsonRecord:
    return {key: value for key, value in record.items() if value is not None}


class Word(NamedTuple):
    """A word as a parser returns it: its offsets, its head's index or ROOT, and its relation to the head."""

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

    def to_record(self) -> JsonRecord:
        return {
            "parser": self.parser,
            "version": self.version,
            "spans": [list(span) for span in self.spans],
            "heads": list(self.heads),
            "relations": list(self.relations),
        }

    @classmethod
    def from_record(cls, record: JsonRecord) -> Self:
        spans = tuple((start, end) for start, end in record["spans"])
        heads, relations = tuple(record["heads"]), tuple(record["relations"])
        return cls(record["parser"], spans, heads, relations, record.get("version"))


@dataclass(frozen=True, slots=True)
class Sentence:
    """A text of one or more sentences, with all its annotations."""

    text: str
    aspects: tuple[Aspect, ...]
    tree: Tree | None = None
    id: str | int | None = None
    variant_of: str | None = None  # in a robustness test such as ARTS, the id of the original case
    source: str | None = None  # in a pool, the name of the data set that the text is from
    categories: tuple[Category, ...] = ()  # only those that are not attached to an aspect
    opinions: tuple[Aspect, ...] = ()  # likewise
    complete: frozenset[str] = USUAL_MARKS  # the kinds in MARKS of which every instance is marked
    label_set: LabelSet = USUAL_LABELS
    soft_tags: tuple[SoftTag, ...] | None = None  # only in pseudo-labels; omits words surely outside any aspect

    def for_classification(self) -> "Sentence":
        """Return the text with the aspects to classify, and without the annotations that only extraction needs."""
        kept = (one for one in self.aspects if self.label_set.is_scored(one.label))
        aspects = tuple(Aspect(one.term, *one.span, one.label, scores=one.scores, columns=one.columns) for one in kept)
        return replace(self, aspects=aspects, categories=(), opinions=(), complete=USUAL_MARKS)

    @property
    def category_names(self) -> list[str]:
        names = [*(one.category for one in (*self.aspects, *self.opinions)), *(one.name for one in self.categories)]
        return [name for name in names if name]

    @property
    def unnamed_opinions(self) -> list[Aspect]:
        """The labelled opinions about no named aspect. One that the data gives as a category spans the whole text.

        A category is known to be about no named aspect only if each aspect has a category of its own.
        """
        apart = UNNAMED in self.complete and all(aspect.category for aspect in self.aspects)
        implied = (
            replace(Aspect.whole_text(self.text), label=one.label, category=one.name, implicit=True)
            for one in self.categories
            if apart or one.name is None
        )
        return [one for one in (*self.opinions, *implied) if one.label]

    def to_record(self) -> JsonRecord:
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
    def from_record(cls, record: JsonRecord) -> Self:
        """Rebuild what `to_record` wrote, without validation. Users' records go through `resolve` instead."""
        label_set = record.get("label_set")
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
            LabelSet(tuple(label_set["names"]), label_set["ordered"]) if label_set else USUAL_LABELS,
            tuple(SoftTag(*tag) for tag in record["taught"]) if "taught" in record else None,
        )


def gold_labels(sentences: Iterable[Sentence]) -> list[str]:
    return [a.label for one in sentences for a in one.aspects if a.label and one.label_set.is_scored(a.label)]
