"""The month of each cell of a date column."""

import re
from collections.abc import Sequence
from datetime import date, datetime

from dateutil import parser

from absa_ray.errors import UserError

DAY_FIRST, MONTH_FIRST, YEAR_FIRST = ORDERS = ("day-first", "month-first", "year-first")
_THREE_NUMBERS = re.compile(r"(?<!\d)(?<!\d[:/.-])(\d{1,2})[ ./-]+(\d{1,2})[ ,./-]+(\d{4}|\d{1,2}(?!:))(?!\d)")
_MONTH_NAME = re.compile(rf"\b({'|'.join(name for names in parser.parserinfo.MONTHS for name in names)})\b", re.I)
_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 1)  # the parser takes from these what a cell leaves out


def months(cells: Sequence[str], order: str | None) -> list[str | None]:
    """As 2026-03, in the cell's own time zone. None where it names no year and month, or one far ahead."""
    numbers = {cell: found.groups() for cell in cells if (found := _THREE_NUMBERS.search(cell))}
    order = _settle({cell: readings for cell, parts in numbers.items() if (readings := _readings(*parts))}, order)
    read = {cell: _month(cell, order if cell in numbers else None) for cell in set(cells)}
    return [read[cell] for cell in cells]


def _readings(first: str, second: str, third: str) -> dict[str, tuple[int, int]]:
    """The year and month under each order that makes a date of the numbers."""
    a, b, c = map(int, (first, second, third))
    tried = {DAY_FIRST: (c, b, a), MONTH_FIRST: (c, a, b)} if len(third) > 1 else {}
    if len(first) == 2 and len(third) < 4 and a <= date.today().year % 100:
        tried[YEAR_FIRST] = a, b, c
    return {order: (year, month) for order, (year, month, day) in tried.items() if 0 < month <= 12 and 0 < day <= 31}


def _settle(readings: dict[str, dict[str, tuple[int, int]]], order: str | None) -> str | None:
    against = {one: cell for cell, own in readings.items() for one in ORDERS if one not in own}
    if order in against:
        raise UserError(f"{against[order]!r} cannot be {order}, as --date-order says.")
    left = [order] if order else [one for one in ORDERS if one not in against]
    if not left:
        raise UserError(f"{against[MONTH_FIRST]!r} and {against[DAY_FIRST]!r} are in two orders. Write them alike.")
    for cell, own in readings.items():
        if len({own[one] for one in left}) > 1:
            raise UserError(f"{cell!r} could be {' or '.join(left)}. Say which, as in --date-order {left[0]}")
    return left[0]


def _month(cell: str, order: str | None) -> str | None:
    """Other words are passed over only beside a month's English name: "4. März 2026" would be read as April."""
    how = {"dayfirst": order == DAY_FIRST, "yearfirst": order == YEAR_FIRST, "fuzzy": bool(_MONTH_NAME.search(cell))}
    try:
        one, other = (parser.parse(cell, default=default, ignoretz=True, **how) for default in _DEFAULTS)
    except (ValueError, ArithmeticError):
        return None
    sure = (one.year, one.month) == (other.year, other.month) and not re.fullmatch(r"\d{6}", cell)  # 201203
    return f"{one:%Y-%m}" if sure and 1900 < one.year <= date.today().year + 1 else None
