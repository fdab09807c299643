"""Write a table in LaTeX, for pdfLaTeX and its successors alike. A user's text is escaped."""

import re
import textwrap
import unicodedata
from collections.abc import Sequence

from absa_ray.io.tables import Table

_ESCAPES = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "Δ": r"$\Delta$",
    "×": r"$\times$",
}
_TYPESET = set("–—‘’“”…€£°ßøØæÆœŒłŁ¿¡")
_ACCENTS = set("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327")  # those that LaTeX's default font encoding has
_NUMERIC = re.compile(r"(?=.*\d)[-+\d.,e ±/\[\]%]*")
_LONG = 40  # characters; a column with a longer cell wraps


def _character(character: str) -> str:
    """Escape a character. One that pdfLaTeX's fonts lack would stop it, so it is written as its code point."""
    base, *marks = list(unicodedata.normalize("NFD", character))
    if character in _ESCAPES:
        return _ESCAPES[character]
    accented = len(marks) == 1 and marks[0] in _ACCENTS and base.isascii() and ord(character) < 0x180
    return character if " " <= character <= "~" or character in _TYPESET or accented else f"U+{ord(character):04X}"


def _text(cell: str) -> str:
    escaped = "".join(map(_character, unicodedata.normalize("NFC", " ".join(cell.split()))))
    return re.sub(r"(?<![\de])-(?=\d)", "$-$", escaped) if _NUMERIC.fullmatch(cell) else escaped


def _alignment(cells: Sequence[str]) -> str:
    filled = list(filter(None, cells))
    if filled and all(map(_NUMERIC.fullmatch, filled)):
        return "r"
    return "p{7cm}" if any(len(cell) > _LONG for cell in filled) else "l"


def tabular(table: Table, rules: Sequence[str] = ("hline",) * 3) -> str:
    """Return a `tabular` environment. With the default rules it needs no package."""

    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(_text, cells)) + " \\\\\n"

    top, middle, bottom = (f"\\{rule}\n" for rule in rules)
    columns = "".join(_alignment([row[at] for row in table.cells]) for at in range(len(table.header))) or "l"
    body = top + line(table.header) + middle + "".join(map(line, table.cells)) + bottom
    return f"\\begin{{tabular}}{{{columns}}}\n{body}\\end{{tabular}}\n"


def for_a_paper(table: Table, name: str) -> str:
    """Return a `table` float with a caption and a label, below its note as a comment. It shrinks to fit the line."""
    caption = _text(table.caption or f"{table.title}.")
    note = "".join(f"% {line}\n" for line in textwrap.wrap(_text(table.note), 110))
    label = re.sub("[^a-z0-9-]", "", name)
    return (
        "% Needs \\usepackage{booktabs,graphicx}\n"
        f"{note}"
        "\\begin{table}[t]\n\\centering\n\\small\n"
        f"\\caption{{{caption}}}\n\\label{{tab:{label}}}\n"
        "\\resizebox{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}{!}{%\n"
        f"{tabular(table, ('toprule', 'midrule', 'bottomrule')).rstrip()}}}\n\\end{{table}}\n"
    )
