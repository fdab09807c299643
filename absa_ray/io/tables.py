"""A table, and its CSV, Markdown and DataFrame forms. A user's text never becomes a formula or markup in them."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from itertools import pairwise
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


def spreadsheet_cell(value: Any) -> Any:
    """Put an apostrophe before any text that a spreadsheet would run as a formula. A signed number needs none."""
    if not isinstance(value, str) or re.fullmatch(r"[+-]?\d+([.,]\d+)?", value):
        return value
    return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) or value[:1] in ("\t", "\r") else value


class MarkedText(str):
    """A cell with parts that an HTML page highlights, each given with its CSS classes. Elsewhere it is plain text."""

    parts: Sequence[tuple[str, str]]

    def __new__(cls, parts: Sequence[tuple[str, str]]) -> "MarkedText":
        text = super().__new__(cls, "".join(part for part, _ in parts))
        text.parts = parts
        return text


class Figures(str):
    """A cell that shows several numbers, such as "72.10 ± 1.33". In CSV, each gets a column with its suffix."""

    numbers: Mapping[str, float | None]

    def __new__(cls, text: str, numbers: Mapping[str, float | None]) -> "Figures":
        cell = super().__new__(cls, text)
        cell.numbers = numbers
        return cell


def _split(name: str, cells: Sequence[Any]) -> list[list[Any]]:
    """Return a column, headed by its name, as one column for each of the numbers that its cells show."""
    parts = [
        {key: value and round(value, 2) for key, value in cell.numbers.items()}
        if isinstance(cell, Figures)
        else {"": cell}
        for cell in cells
    ]
    suffixes = dict.fromkeys(key for part in parts for key, value in part.items() if value not in (None, "")) or [""]
    return [[f"{name} {suffix}" if suffix else name, *(part.get(suffix) for part in parts)] for suffix in suffixes]


def marked_text(text: str, spans: Sequence[tuple[str, tuple[int, int]]], around: int) -> MarkedText:
    """Mark `spans`, each given with its CSS class, and cut the text to `around` characters on either side of them."""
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
    caption: str = ""  # a short one for a paper; by default the title

    @classmethod
    def of(cls, title: str, records: Sequence[Mapping[str, object]], note: str = "", caption: str = "") -> "Table":
        """Make a table with a row for each record. Columns that are empty throughout are left out."""
        names = dict.fromkeys(name for record in records for name in record)
        header = [name for name in names if any(record.get(name) not in (None, "") for record in records)]
        return cls(title, header, [[record.get(name) for name in header] for record in records], note, caption)

    @property
    def cells(self) -> list[list[str]]:
        def formatted(value: Any) -> str:
            if isinstance(value, str):
                return value
            return "" if value is None else f"{value:.3g}" if isinstance(value, float) else str(value)

        return [[formatted(value) for value in row] for row in self.rows]

    def csv(self) -> str:
        text = io.StringIO()
        columns = (part for at, name in enumerate(self.header) for part in _split(name, [row[at] for row in self.rows]))
        csv.writer(text).writerows(map(spreadsheet_cell, row) for row in zip(*columns))
        return text.getvalue()

    def markdown(self) -> str:
        def line(cells: Sequence[str]) -> str:
            escaped = (re.sub(r"([\\|`*_<>&\[\]])", r"\\\1", " ".join(cell.split())) for cell in cells)
            return f"| {' | '.join(escaped)} |\n"

        return line(self.header) + "|---" * len(self.header) + "|\n" + "".join(map(line, self.cells))

    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(
            [[str(cell) if isinstance(cell, str) else cell for cell in row] for row in self.rows],
            columns=list(self.header),
        )


class TabularResult:
    """A result of a function in `absa_ray.api`. A notebook displays it as the tables that its command prints."""

    summary: Sequence[Table]

    @property
    def tables(self) -> dict[str, "pd.DataFrame"]:
        """The printed tables as DataFrames, by title."""
        return {table.title: table.frame() for table in self.summary}

    def __repr__(self) -> str:
        return "\n".join(f"{table.title}\n{table.markdown()}{table.note}" for table in self.summary)

    def _repr_html_(self) -> str:
        return "".join(
            f"<h4>{escape(table.title)}</h4>{table.frame().to_html(index=False, na_rep='')}<p>{escape(table.note)}</p>"
            for table in self.summary
        )
