"""What every reader produces and every model learns from. Offsets count characters, end exclusive."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

LABELS = ("negative", "neutral", "positive")
ROOT = -1

Span = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Aspect:
    term: str
    start: int
    end: int
    label: str | None = None

    def to_record(self) -> dict[str, Any]:
        record = {"term": self.term, "start": self.start, "end": self.end}
        return record if self.label is None else record | {"label": self.label}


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

    def to_record(self) -> dict[str, Any]:
        record = {
            "id": self.id,
            "text": self.text,
            "aspects": [aspect.to_record() for aspect in self.aspects],
            "variant_of": self.variant_of,
            "source": self.source,
            "tree": self.tree and self.tree.to_record(),
        }
        return {key: value for key, value in record.items() if value is not None}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """Rebuild what `to_record` wrote. Users' records go through `resolve` instead."""
        tree = Tree.from_record(record["tree"]) if "tree" in record else None
        aspects = tuple(Aspect(**aspect) for aspect in record["aspects"])
        return cls(record["text"], aspects, tree, record.get("id"), record.get("variant_of"), record.get("source"))


def gold_labels(sentences: Iterable[Sentence]) -> list[str]:
    return [aspect.label for sentence in sentences for aspect in sentence.aspects if aspect.label]
