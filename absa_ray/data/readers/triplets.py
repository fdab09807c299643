"""Read ASTE and DMASTE, which have one text per line: `tokens####[([aspect's tokens], [opinion's tokens], 'POS')]`."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

from absa_ray.data.readers.lists import parse_cell
from absa_ray.data.readers.rows import Columns, Row
from absa_ray.data.readers.text_files import filled_lines
from absa_ray.data.records import OPINIONS, WITH_OPINION
from absa_ray.errors import UserError

SEPARATOR = "####"
_SHAPE = f"expected a text, {SEPARATOR}, and triplets such as [([1], [3, 4], 'POS')]"


def read_triplets(path: Path, columns: Columns) -> Iterator[Row]:
    for line, content in filled_lines(path):
        text, found, rest = content.rpartition(SEPARATOR + "[")
        listed, _, domain = rest.partition(SEPARATOR)
        try:
            if not found:
                raise UserError(_SHAPE)
            yield _row(line, text.split(), parse_cell("[" + listed), {"domain": domain} if domain else {})
        except UserError as error:
            yield Row(line, {"text": text or content}, error=str(error))


def _row(line: int, tokens: Sequence[str], triplets: Any, extra: dict[str, Any]) -> Row:
    text, starts = " ".join(tokens), [0, *accumulate(len(token) + 1 for token in tokens)]

    def words(places: list[Any]) -> dict[str, Any] | None:
        """Convert token numbers to a span. ASTE lists them all, DMASTE the first and last; -1 means implicit."""
        if places in ([-1], [-1, -1]):
            return None
        if not places or any(type(place) is not int for place in places):
            raise UserError(_SHAPE)
        first, last = places[0], places[-1]
        if not 0 <= first <= last < len(tokens) or places[1:-1] not in ([], list(range(first + 1, last))):
            raise UserError(f"{places} must be consecutive token numbers from 0 to {len(tokens) - 1:,}")
        start, end = starts[first], starts[last + 1] - 1
        return {"term": text[start:end], "start": start, "end": end}

    aspects: dict[object, tuple[dict[str, Any], list[dict[str, Any]]]] = {}
    for triplet in triplets if isinstance(triplets, list) else [None]:
        match triplet:
            case [list(target), list(places), str(label) | int(label)]:
                aspect, opinion = words(target), words(places)
            case _:
                raise UserError(_SHAPE)
        if aspect:
            opinions = aspects.setdefault((aspect["start"], aspect["end"], label), (aspect | {"label": label}, []))[1]
            opinions += [opinion] if opinion and opinion not in opinions else []
        else:
            extra.setdefault("opinions" if opinion else "categories", []).append((opinion or {}) | {"label": label})
    record = {"text": text, "aspects": [aspect for aspect, _ in aspects.values()]}
    extras = tuple({"opinions": opinions} for _, opinions in aspects.values())
    return Row(line, record, extra, extras, complete=frozenset([WITH_OPINION, OPINIONS]))
