"""The problems that reading a labelled file can find, and the sentences that count them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

# An error makes data unusable; data with a warning is still used; a note is routine.
Severity = Literal["error", "warning", "note"]

# Every kind of problem, by its name in `data check --json`, the gravest first. The parts of the clause that counts a
# kind are its singular subject, its plural subject, and their common ending.
KINDS = {
    "bad_record": ("row", "rows", "cannot be read"),
    "bad_label": ("aspect has", "aspects have", "a missing or unknown label"),
    "not_found": ("aspect", "aspects", "cannot be located in the text"),
    "ambiguous": ("aspect matches", "aspects match", "several places in the text"),
    "nothing_usable": ("file has", "files have", "no usable labelled aspect"),
    "repair": ("aspect or opinion is", "aspects or opinions are", "located by a best guess"),
    "duplicate": ("aspect is a duplicate", "aspects are duplicates", "with the same label"),
    "conflicting_labels": ("aspect is a duplicate", "aspects are duplicates", "with a different label"),
    "shared_text": ("text is", "texts are", "also in another split"),
    "only_categories": ("file labels", "files label", "only categories"),
    "partly_labelled": ("file seems", "files seem", "to mark only some aspects"),
    "unread_marks": ("file has", "files have", "a `checked` column that is ignored"),
    "unread_label": ("category or opinion has", "categories or opinions have", "an unknown label"),
    "unread_opinion": ("opinion", "opinions", "cannot be read"),
    "unread_category": ("category", "categories", "cannot be read"),
    "unread_categories": ("list of categories", "lists of categories", "cannot be read"),
    "unread_marks_all": ("value of `marks_all`", "values of `marks_all`", "cannot be read"),
    "no_aspects": ("text has", "texts have", "no aspect"),
    "no_target": ("opinion or category has", "opinions or categories have", "no aspect term"),
    "conflict_label": (
        "aspect labelled `conflict` is",
        "aspects labelled `conflict` are",
        "left out of classification",
    ),
    "unchecked": ("unchecked row is", "unchecked rows are", "left out"),
    "not_accepted": ("rejected or skipped row is", "rejected or skipped rows are", "left out"),
    "passed_over": ("row, sheet or key that holds no data is", "rows, sheets or keys that hold no data are", "ignored"),
}


@dataclass(frozen=True, slots=True)
class Problem:
    file: str
    line: int
    severity: Severity
    kind: str  # a key of KINDS
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


def counted(count: int, singular: str, plural: str | None = None) -> str:
    """Return "1 row" or "1,200 rows"."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def count_by_kind(problems: Iterable[Problem]) -> list[str]:
    """Return a clause for each kind that occurs, such as "1,935 texts have no aspect", the gravest first."""
    counts = Counter(problem.kind for problem in problems)
    kinds = sorted(counts, key=list(KINDS).index)
    return [f"{counted(counts[kind], *KINDS[kind][:2])} {KINDS[kind][2]}" for kind in kinds]
