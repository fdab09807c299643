"""The month of each cell of a date column."""

import re
from collections.abc import Sequence
from datetime import datetime

from dateutil import parser

from absa_ray.errors import UserError

DAY_FIRST, MONTH_FIRST = ORDERS = ("day-first", "month-first")
_THREE_NUMBERS = re.compile(r"(?<![\d:/.-])(\d{1,2})[ ./-]+(\d{1,2})[ ,./-]+(?:\d{4}|\d{2})(?![\d:])")
_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 1)  # the parser takes from these what a cell leaves out


def months(cells: Sequence[str], order: str | None) -> list[str | None]:
    """As 2026-03, in the cell's own time zone. None where it names no year and month."""
    pairs = {cell: (int(found[1]), int(found[2])) for cell in cells if (found := _THREE_NUMBERS.search(cell))}
    day_first = _settle(pairs, order) == DAY_FIRST
    read = {cell: _month(cell, day_first and cell in pairs) for cell in set(cells)}
    return [read[cell] for cell in cells]


def _settle(pairs: dict[str, tuple[int, int]], order: str | None) -> str | None:
    """`pairs`: the first two numbers of the cells that could be in either order."""
    shown = {
        DAY_FIRST if first > 12 else MONTH_FIRST: cell
        for cell, (first, second) in pairs.items()
        if min(first, second) <= 12 < max(first, second) <= 31
    }
    if len(shown) == 2:
        raise UserError(f"{shown[DAY_FIRST]!r} is day-first and {shown[MONTH_FIRST]!r} month-first. Write them alike.")
    if order and shown and order not in shown:
        raise UserError(f"{next(iter(shown.values()))!r} cannot be {order}, as --date-order says.")
    doubtful = [cell for cell, (first, second) in pairs.items() if 0 < min(first, second) < max(first, second) <= 12]
    if doubtful and not order and not shown:
        raise UserError(
            f"{doubtful[0]!r} could be day-first or month-first. "
            f"Say which with --date-order {DAY_FIRST} or --date-order {MONTH_FIRST}."
        )
    return order or next(iter(shown), None)


def _month(cell: str, day_first: bool) -> str | None:
    try:
        one, other = (
            f"{parser.parse(cell, default=default, dayfirst=day_first, fuzzy=True, ignoretz=True):%Y-%m}"
            for default in _DEFAULTS
        )
    except (ValueError, ArithmeticError):
        return None
    return one if one == other and "1900-01" <= one < "2200" and len(one) == 7 else None
