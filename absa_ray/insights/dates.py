"""Read each cell of a column of dates."""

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
# Numeric timestamps: each kind's epoch, and its units per day. For dates since 1995, their ranges do not overlap.
_TIMESTAMPS = [(_EXCEL, 1), *((_UNIX, 86400 * 1000**power) for power in range(4))]
_EARLIEST = datetime(1995, 1, 1, tzinfo=UTC)
_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 2)  # they differ, which shows if the parser filled in a part


def dates(cells: Sequence[str], order: str | None) -> list[str | None]:
    """Return each cell as 2026-03-04 or 2026-03, in its own time zone, or None if it has no plausible month."""
    numbers = {cell: match.groups() for cell in cells if (match := _THREE_NUMBERS.search(cell))}
    readings = {cell: own for cell, parts in numbers.items() if (own := _readings(*parts))}
    settled = _column_order(readings, order)
    distinct = list(dict.fromkeys(cells))
    if order is None:
        _check_years_come_last(distinct)
    # Jan-26 means a day, not a year, if the column also has a cell such as Jan-31, since 2031 is in the future.
    days = any(_is_only_a_day(match[2]) for match in map(_NAME_AND_YEAR.fullmatch, distinct) if match)

    def read_one(cell: str) -> str | None:
        if not days and (match := _NAME_AND_YEAR.fullmatch(cell)):
            return _month_of(match[1], match[2])
        if order == YEAR_FIRST and (match := _YEAR_AND_NAME.fullmatch(cell)):
            return _month_of(match[2], match[1])
        if order == YEAR_FIRST and _AROUND_A_NAME.match(cell):
            return _date(cell, YEAR_FIRST)
        return _timestamp(cell) or _date(cell, settled if cell in numbers else None)

    read = {cell: read_one(cell) for cell in distinct}
    return [read[cell] for cell in cells]


def _is_only_a_day(number: str) -> bool:
    return date.today().year % 100 + 1 < int(number) <= 31


def _check_years_come_last(cells: Sequence[str]) -> None:
    """Refuse a column in which a date such as 04-Mar-26, by default read day-first, seems to start with its year."""
    for cell in cells:
        if (match := _AROUND_A_NAME.match(cell)) and _is_only_a_day(match[2]) and not _is_only_a_day(match[1]):
            raise UserError(f"{cell!r} seems to start with its year. Pass --date-order {YEAR_FIRST}, or correct it.")


def _timestamp(cell: str) -> str | None:
    """Return the date of an Excel day number, or of Unix time (UTC) in seconds, milli-, micro- or nanoseconds."""
    for start, per_day in _TIMESTAMPS if _NUMBER.fullmatch(cell) else ():
        days = float(cell.replace(",", ".")) / per_day
        if (_EARLIEST - start).days <= days < (datetime(date.today().year + 2, 1, 1, tzinfo=UTC) - start).days:
            return f"{start + timedelta(days):%Y-%m-%d}"
    return None


def _readings(first: str, second: str, third: str) -> dict[str, tuple[int, int]]:
    """Return the year and month under each order in which the three numbers make a date."""
    a, b, c = map(int, (first, second, third))
    tried = {DAY_FIRST: (c, b, a), MONTH_FIRST: (c, a, b)} if len(third) > 1 else {}
    if len(first) == 2 and len(third) < 4 and a <= date.today().year % 100:
        tried[YEAR_FIRST] = a, b, c
    return {order: (year, month) for order, (year, month, day) in tried.items() if 0 < month <= 12 and 0 < day <= 31}


def _column_order(readings: dict[str, dict[str, tuple[int, int]]], order: str | None) -> str | None:
    against = {one: cell for cell, own in readings.items() for one in ORDERS if one not in own}
    if order in against:
        raise UserError(f"{against[order]!r} cannot be {order}, as --date-order says.")
    left = [order] if order else [one for one in ORDERS if one not in against]
    if not left:
        raise UserError(
            f"{against[MONTH_FIRST]!r} and {against[DAY_FIRST]!r} order day and month differently. Write them alike."
        )
    for cell, own in readings.items():
        if len({own[one] for one in left}) > 1:
            raise UserError(f"{cell!r} could be {' or '.join(left)}. Say which, as in --date-order {left[0]}")
    return left[0]


def _month_of(name: str, year: str) -> str | None:
    return (first := _date(f"1 {name} {year}", DAY_FIRST)) and first[:7]


def _date(cell: str, order: str | None) -> str | None:
    """Parse a date. Unknown words are ignored only beside an English month name, or "4. März 2026" would be April."""
    how = {"dayfirst": order == DAY_FIRST, "yearfirst": order == YEAR_FIRST, "fuzzy": bool(_MONTH_NAME.search(cell))}
    try:
        one, other = (parser.parse(cell, default=default, ignoretz=True, **how) for default in _DEFAULTS)
    except (ValueError, ArithmeticError):
        return None
    ambiguous = re.fullmatch(r"\d{6}", cell)  # such as 201203
    sure = (one.year, one.month) == (other.year, other.month) and not ambiguous
    form = "%Y-%m-%d" if one.day == other.day else "%Y-%m"
    return one.strftime(form) if sure and 1900 < one.year <= date.today().year + 1 else None
