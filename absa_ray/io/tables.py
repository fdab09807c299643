"""A table, and its CSV, Markdown and DataFrame forms. In each of them a user's text stays text."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from itertools import pairwise
from typing import Any


def spreadsheet_cell(value: Any) -> Any:
    """Lead with an apostrophe whatever a spreadsheet would run as a formula. A number is none."""
    if not isinstance(value, str) or re.fullmatch(r"[+-]?\d+([.,]\d+)?", value):
        return value
    return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) or value[:1] in ("\t", "\r") else value


class MarkedText(str):
    """A cell whose parts the HTML page marks, each with its CSS classes. Anywhere else it is plain text."""

    parts: Sequence[tuple[str, str]]

    def __new__(cls, parts: Sequence[tuple[str, str]]) -> "MarkedText":
        text = super().__new__(cls, "".join(part for part, _ in parts))
        text.parts = parts
        return text


def marked_text(text: str, spans: Sequence[tuple[str, tuple[int, int]]], around: int) -> MarkedText:
    """`spans`, each with its class, and `around` characters on either side of them."""
    edges = sorted({edge for _, span in spans for edge in span})
    low, high = max(edges[0] - around, 0), edges[-1] + around
    parts = [
        (text[start:end], " ".join(kind for kind, span in spans if span[0] <= start < span[1]))
        for start, end in pairwise([low, *edges, high])
    ]
    return MarkedText([("…" * (low > 0), ""), *parts, ("…" * (high < len(text)), "")])


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    note: str = ""

    @classmethod
    def of(cls, title: str, records: Sequence[dict[str, Any]], note: str = "") -> "Table":
        """Columns that are empty throughout are left out."""
        names = dict.fromkeys(name for record in records for name in record)
        header = [name for name in names if any(record.get(name) not in (None, "") for record in records)]
        return cls(title, header, [[record.get(name) for name in header] for record in records], note)

    @property
    def cells(self) -> list[list[str]]:
        def shown(value: Any) -> str:
            if isinstance(value, str):
                return value
            return "" if value is None else f"{value:.3g}" if isinstance(value, float) else str(value)

        return [[shown(value) for value in row] for row in self.rows]

    def csv(self) -> str:
        text = io.StringIO()
        csv.writer(text).writerows(map(spreadsheet_cell, row) for row in (self.header, *self.rows))
        return text.getvalue()

    def markdown(self) -> str:
        def line(cells: Sequence[str]) -> str:
            escaped = (re.sub(r"([\\|`*_<>&\[\]])", r"\\\1", " ".join(cell.split())) for cell in cells)
            return f"| {' | '.join(escaped)} |\n"

        return line(self.header) + "|---" * len(self.header) + "|\n" + "".join(map(line, self.cells))

    def frame(self) -> Any:
        import pandas as pd

        return pd.DataFrame(
            [[str(cell) if isinstance(cell, str) else cell for cell in row] for row in self.rows],
            columns=list(self.header),
        )


class TabularResult:
    """A result of the Python functions, which shows what its command prints."""

    summary: Sequence[Table]

    @property
    def tables(self) -> dict[str, Any]:
        """DataFrames, by their titles."""
        return {table.title: table.frame() for table in self.summary}

    def __repr__(self) -> str:
        return "\n".join(f"{table.title}\n{table.markdown()}{table.note}" for table in self.summary)

    def _repr_html_(self) -> str:
        return "".join(
            f"<h4>{escape(table.title)}</h4>{table.frame().to_html(index=False, na_rep='')}<p>{escape(table.note)}</p>"
            for table in self.summary
        )
