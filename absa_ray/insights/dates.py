"""The month of each cell of a date column."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta

from dateutil import parser

from absa_ray.errors import UserError

DAY_FIRST, MONTH_FIRST, YEAR_FIRST = ORDERS = ("day-first", "month-first", "year-first")
_THREE_NUMBERS = re.compile(r"(?<!\d)(?<!\d[:/.-])(\d{1,2})[ ./-]+(\d{1,2})[ ,./-]+(\d{4}|\d{1,2}(?!:))(?!\d)")
_MONTH_NAME = re.compile(rf"\b({'|'.join(name for names in parser.parserinfo.MONTHS for name in names)})\b", re.I)
_AROUND_A_NAME = re.compile(r"(\d\d)[ ./-][a-z]{3,9}[ ./-](\d\d)(?![\d:])", re.I)  # 26-Mar-04
_NAME_AND_YEAR = re.compile(r"([a-z]{3,9})(?:[/-]| ?')(\d\d)", re.I)  # Jan-26, as Excel shows a month
_YEAR_AND_NAME = re.compile(r"(\d\d)[ /-]([a-z]{3,9})", re.I)
_NUMBER = re.compile(r"\d{1,19}([.,]\d{1,15})?([eE]\+?\d\d?)?")
_UNIX, _EXCEL = datetime(1970, 1, 1, tzinfo=UTC), datetime(1899, 12, 30, tzinfo=UTC)
# Where a count starts, and its units in a day. Since 1995, no two of these counts have a number in common.
_COUNTS = [(_EXCEL, 1), *((_UNIX, 86400 * 1000**power) for power in range(4))]
_EARLIEST = datetime(1995, 1, 1, tzinfo=UTC)
_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 1)  # the parser takes from these what a cell leaves out


def months(cells: Sequence[str], order: str | None) -> list[str | None]:
    """As 2026-03, in the cell's own time zone. None where it names no year and month, or one far ahead."""
    numbers = {cell: found.groups() for cell in cells if (found := _THREE_NUMBERS.search(cell))}
    settled = _settle({cell: readings for cell, parts in numbers.items() if (readings := _readings(*parts))}, order)
    distinct = list(dict.fromkeys(cells))
    if order is None:
        _check_years_come_last(distinct)
    # Jan-26 is a day if the column also has one such as Jan-31, which is no year of a review.
    days = any(_is_only_a_day(found[2]) for found in map(_NAME_AND_YEAR.fullmatch, distinct) if found)

    def month(cell: str) -> str | None:
        if not days and (found := _NAME_AND_YEAR.fullmatch(cell)):
            return _month(f"1 {found[1]} {found[2]}", DAY_FIRST)
        if order == YEAR_FIRST and (found := _YEAR_AND_NAME.fullmatch(cell)):
            return _month(f"1 {found[2]} {found[1]}", DAY_FIRST)
        if order == YEAR_FIRST and _AROUND_A_NAME.match(cell):
            return _month(cell, YEAR_FIRST)
        return _counted(cell) or _month(cell, settled if cell in numbers else None)

    read = {cell: month(cell) for cell in distinct}
    return [read[cell] for cell in cells]


def _is_only_a_day(number: str) -> bool:
    return date.today().year % 100 + 1 < int(number) <= 31


def _check_years_come_last(cells: Sequence[str]) -> None:
    """04-Mar-26 is taken as day-first, unless the column speaks against it."""
    for cell in cells:
        if (found := _AROUND_A_NAME.match(cell)) and _is_only_a_day(found[2]) and not _is_only_a_day(found[1]):
            raise UserError(f"{cell!r} seems to open with its year. Say so with --date-order {YEAR_FIRST}, or mend it.")


def _counted(cell: str) -> str | None:
    """Excel counts days. Unix time, in UTC, counts seconds or their thousandths, millionths or billionths."""
    for start, per_day in _COUNTS if _NUMBER.fullmatch(cell) else ():
        days = float(cell.replace(",", ".")) / per_day
        if (_EARLIEST - start).days <= days < (datetime(date.today().year + 2, 1, 1, tzinfo=UTC) - start).days:
            return f"{start + timedelta(days):%Y-%m}"
    return None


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
