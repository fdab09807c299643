"""Build a `Row` from the triplets or quads of a text, in which the aspect or the opinion may be implicit."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from absa_ray.data.readers.rows import Row
from absa_ray.data.records import Span
from absa_ray.errors import UserError


class Quad(NamedTuple):
    """An aspect or an opinion that is None is implicit: no words of the text express it."""

    aspect: Span | None
    category: str | None
    opinion: Span | None
    label: str | int


class TokenizedText:
    def __init__(self, tokens: Sequence[str]) -> None:
        self.text, self.size = " ".join(tokens), len(tokens)
        self._starts = [0, *accumulate(len(token) + 1 for token in tokens)]

    def span(self, first: int, end: int) -> Span | None:
        """Return the offsets of the tokens from `first` to before `end`. The range -1,-1 and an empty one give None."""
        if first == end and -1 <= first <= self.size:
            return None
        if not 0 <= first < end <= self.size:
            raise UserError(f"{first},{end} is not a range of the text's {self.size:,} tokens")
        return self._starts[first], self._starts[end] - 1


def row_of(line: int, text: str, quads: Iterable[Quad], complete: frozenset[str]) -> Row:
    """Quads that differ only in their opinion's words become one aspect with several opinions."""

    def words(span: Span) -> dict[str, Any]:
        return {"term": text[slice(*span)], "start": span[0], "end": span[1]}

    aspects: dict[object, tuple[dict[str, Any], dict[str, Any]]] = {}
    extra: dict[str, Any] = {}
    for aspect, name, opinion, label in dict.fromkeys(quads):
        category = {"category": name} if name else {}
        if aspect:
            new = words(aspect) | {"label": label}, {"opinions": [], **category}
            _, annotations = aspects.setdefault((aspect, name, label, opinion is None), new)
            annotations["opinions"] += [words(opinion)] if opinion else []
        elif opinion:
            extra.setdefault("opinions", []).append(words(opinion) | {"label": label} | category)
        else:
            extra.setdefault("categories", []).append(category | {"label": label})
    record = {"text": text, "aspects": [aspect for aspect, _ in aspects.values()]}
    return Row(line, record, extra, tuple(own for _, own in aspects.values()), complete=complete)
