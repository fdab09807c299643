"""Divide a split's gold aspects into slices: by the length of their text, or by a column of the user's file."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from absa_ray.data.readers.cells import blank
from absa_ray.data.readers.rows import keys_named
from absa_ray.data.records import Aspect, Sentence
from absa_ray.errors import UserError

Slices = dict[str, np.ndarray]  # by name, whether each gold aspect is in the slice

_WORDS = (0, 10, 20, 40)  # the bounds between slices
_MOST_VALUES, _MOST_NUMBERS = 20, 10
_BLANK, _OTHERS = "(blank)", "(all others)"


def gold_aspects(sentences: Sequence[Sentence]) -> list[tuple[Sentence, Aspect]]:
    """Return the aspects that are classified, in the order of a split's predictions."""
    return [(one, aspect) for one in sentences for aspect in one.aspects if one.label_set.is_scored(aspect.label)]


def by_length(sentences: Sequence[Sentence]) -> Slices:
    words = np.array([len(one.text.split()) for one, _ in gold_aspects(sentences)])
    slices = {f"{low + 1}_to_{high}_words": (low < words) & (words <= high) for low, high in pairwise(_WORDS)}
    slices[f"over_{_WORDS[-1]}_words"] = words > _WORDS[-1]
    return {name: members for name, members in slices.items() if members.any()}


def own_columns(aspect: Aspect) -> dict[str, object]:
    """Return the aspect's cells that hold one value, which leaves out lists and nested objects."""
    cells = (aspect.columns or {}).items()
    return {name: cell for name, cell in cells if not (blank(cell) or isinstance(cell, list | dict))}


def by_column(sentences: Sequence[Sentence], column: str) -> Slices:
    """Make a slice of each value. Many numbers are cut into quarters, and rare texts share one slice."""
    rows = [own_columns(aspect) for _, aspect in gold_aspects(sentences)]
    known = list(dict.fromkeys(name for row in rows for name in row))
    if not (names := keys_named(column, known)):
        others = f"Its columns: {', '.join(known)}." if known else "It has none beside its texts, aspects and labels."
        raise UserError(f"--by {column}: the scored data has no such column. {others}")
    values = np.array([_shown(next((row[name] for name in names if name in row), _BLANK)) for row in rows], object)
    counts = Counter(values[values != _BLANK].tolist())
    try:
        numbers = np.array([np.nan if value == _BLANK else float(value) for value in values])
    except ValueError:
        common = [value for value, _ in counts.most_common(_MOST_VALUES)]
        slices = {value: values == value for value in common} | {_OTHERS: ~np.isin(values, [*common, _BLANK])}
    else:
        few = len(counts) <= _MOST_NUMBERS
        slices = {value: values == value for value in sorted(counts, key=float)} if few else _quarters(numbers)
    slices[_BLANK] = values == _BLANK
    return {name: members for name, members in slices.items() if members.any()}


def _shown(cell: object) -> str:
    """Spell a cell alike whether it is from a workbook or from text."""
    return " ".join(str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).split())


def _quarters(numbers: np.ndarray) -> Slices:
    bounds = [-np.inf, *np.unique(np.nanquantile(numbers, [0.25, 0.5, 0.75, 1], method="lower"))]
    parts = [(low < numbers) & (numbers <= high) for low, high in pairwise(bounds)]
    return {f"{numbers[part].min():g} to {numbers[part].max():g}": part for part in parts if part.any()}
