"""The rows that readers yield, and the mapping from a user's column names to the fields of a record."""

import logging
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from absa_ray.data.readers.nested import short_path
from absa_ray.data.records import USUAL_LABELS, LabelSet
from absa_ray.data.schema import MAX_TEXT
from absa_ray.data.spans.cleaning import clean, normalised
from absa_ray.errors import UserError

log = logging.getLogger(__name__)

Cells = Mapping[str, Any]  # a table's row by column name, or a JSON object

# The usual column names of each field, as `plain_name` spells them.
FIELD_NAMES = {
    "text": ("text", "sentence", "review", "reviewtext"),
    "term": ("aspect", "term", "target", "span", "aspectterm"),
    "label": ("label", "polarity", "sentiment"),
    "start": ("start", "from"),
    "end": ("end", "to"),
    "ordinal": ("ordinal",),
    "id": ("id",),
    "aspects": ("aspects",),
    "tree": ("tree",),
    "variant_of": ("variantof",),
}
ASPECT_FIELDS = ("term", "label", "start", "end", "ordinal")
ASPECT_COLUMNS = {"aspects", "term", "start"}  # fields that say where a row's aspects are
# Fields that only training reads. Prediction passes such columns on, like any other.
ANNOTATION_NAMES = {
    "category": ("category", "aspectcategory"),
    "opinion": ("opinion", "opinions", "opinionterm", "opinionterms", "opinionwords"),
    "categories": ("categories",),
    "marks_all": ("marksall",),
    "checked": ("checked",),
}
# A column of such a name fills the first of its fields, if no other column fills any of them.
_FALLBACK_NAMES = {"rawtext": ("text",), "aspectterms": ("aspects", "term", "start")}
TEXT_NAMES = (  # in order of preference: a name counts only if the file has none from a group above
    FIELD_NAMES["text"],
    ("rawtext",),
    ("content", "body", "comment", "reviewcontent", "reviewbody", "reviewcomment"),
    ("comments", "reviews", "feedback"),
)
TOPIC_COLUMN = re.compile(r"topic\s*:", re.IGNORECASE)  # how a column starts in a sheet from `suggest --topics`
ARGILLA_COLUMN = r"\.(responses|suggestion)(\.\w+)?$"
_LONGEST_NAME = 1000


@dataclass(frozen=True, slots=True)
class Row:
    """One record of a file, not yet validated."""

    line: int
    record: dict[str, Any] = field(default_factory=dict)
    extra: dict[str, Any] = field(default_factory=dict)  # columns that fill no field of the record
    aspect_extras: tuple[dict[str, Any], ...] = ()  # likewise, each aspect's other keys
    error: str | None = None
    partial: bool = False  # other rows may hold more aspects of the same text
    signed_labels: bool = False  # the format defines its labels as -1, 0 and 1
    complete: frozenset[str] | None = None  # the annotations that the format marks completely, if it says
    sheet_row: int | None = None  # the row number in a spreadsheet, which ignores line breaks inside cells
    untouched: bool = False  # a labelling tool's task that nobody has worked on
    text_columns: tuple[str, ...] = ()  # the columns that the text is read from
    term_column: str | None = None

    def clean_text(self) -> str:
        """Return the cleaned text, even of an invalid row, to tell which rows belong to one text."""
        return clean(str(self.record.get("text"))[:MAX_TEXT]).text


@dataclass(frozen=True, slots=True)
class Remark:
    """A note on a part of the file that is not a record, such as a title above the header."""

    line: int
    kind: str  # a key of `problems.KINDS`
    message: str  # a noun phrase that can follow "passed over"


def plain_name(name: str) -> str:
    """Return a column's name without case, spaces, `_` and `-`. A long one is cut, since any cell may be tried."""
    return _plain(name[:_LONGEST_NAME])


@lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", normalised(name).text.casefold())


def _role(name: str) -> str | None:
    return next((role for role, names in (FIELD_NAMES | ANNOTATION_NAMES).items() if plain_name(name) in names), None)


def is_reserved(name: str) -> bool:
    """Tell whether a column of this name is read as a field or an annotation."""
    return _role(name) is not None


def keys_named(name: str, keys: Iterable[str]) -> list[str]:
    """Return the keys or dotted paths that match `name`: exactly if any does, or else loosely."""
    keys = list(keys)
    exact = [key for key in keys if key == name] or [key for key in keys if plain_name(key) == plain_name(name)]
    return exact or [key for key in keys if plain_name(short_path(key)) == plain_name(name)]


@dataclass(frozen=True)
class Columns:
    """Maps each field of a record (a `role`) to the column that the user names, or else to one with a usual name."""

    given: Mapping[str, str] = field(default_factory=dict)  # field to column, as the user named them
    raw: bool = False  # whether a text may come without aspects, which an extractor then supplies
    label_set: LabelSet = USUAL_LABELS
    option: str = "--columns"  # the option or setting with which the user names columns, for messages

    @classmethod
    def parse(cls, value: str | None, option: str = "--columns") -> "Columns":
        given: dict[str, str] = {}
        items: list[str] = []
        for part in value.split(",") if value else ():  # a comma without FIELD= after it is part of a column's name
            opens = not items or ("=" in part and _role(part.partition("=")[0]))
            items.append(part if opens else f"{items.pop()},{part}")
        for item in items:
            name, equals, column = item.partition("=")
            column = re.sub(r'^"([^"]*)"$', r"\1", column)
            if not equals or (role := _role(name)) is None:
                raise UserError(
                    f"{option}: cannot read {item!r}. Write FIELD=COLUMN, as in text=Body,term=Topic; "
                    f"the fields are text, id, {', '.join(ASPECT_FIELDS)}, category, opinion, checked."
                )
            if given.get(role, column) != column:
                log.warning("%s names the %s twice; only %r is used.", option, role, column)
            given[role] = column
        return cls(given, option=option)

    def text_parts(self, keys: Iterable[str], *, all_of_them: bool = True) -> list[str]:
        """Return the keys that `text=` names. A + separates several, unless it is part of a key's name."""
        keys, names, parts = list(keys), self.given.get("text", "").split("+"), list[str]()
        while names and names != [""]:
            tried = ((size, keys_named("+".join(names[:size]), keys)) for size in range(len(names), 0, -1))
            size, found = next((one for one in tried if one[1]), (1, []))
            if not found and all_of_them:
                return []
            parts, names = parts + found[:1], names[size:]
        return parts

    def candidates(self, header: Iterable[str]) -> dict[str, list[str]]:
        """Return, for each field, the columns that could hold it."""
        found: dict[str, list[str]] = {}
        header = list(header)
        for name in header:
            roles = [role for role, column in self.given.items() if plain_name(column) == plain_name(name)]
            usual = (
                role for role, names in FIELD_NAMES.items() if role not in self.given and plain_name(name) in names
            )
            for role in roles or usual:
                if role in FIELD_NAMES:
                    found.setdefault(role, []).append(name)
        if given := self.given.get("text"):
            if given in found.get("text", ()):  # the exact spelling decides between "Review" and "review"
                found["text"] = [name for name in found["text"] if name == given]
            elif "text" not in found and (self.text_parts(header) or given.partition(".")[0] in header):
                found["text"] = [given]  # a joined or nested text: `row_from_cells` adds this cell
        for name in header:
            fields = _FALLBACK_NAMES.get(plain_name(name), ())
            named = any(name in names for names in found.values())
            if fields and not named and not any(role in found or role in self.given for role in fields):
                found[fields[0]] = [name]
        if self.raw and not (found.keys() & {"aspects", "term"} or found.keys() >= {"start", "end"}):
            found = {role: names for role, names in found.items() if role not in ASPECT_FIELDS}  # "From" is no offset
        return found

    def annotation_keys(self, role: str, keys: Iterable[str]) -> list[str]:
        """Return the keys that could hold `role`, a field of ANNOTATION_NAMES."""
        names = [plain_name(self.given[role])] if role in self.given else ANNOTATION_NAMES[role]
        return [key for key in keys if key and plain_name(key) in names]

    def within(self, column: str | None) -> "Columns":
        """Return the mapping for the aspects listed in `column`. If `term=` names it, their keys have usual names."""
        if not column or plain_name(self.given.get("term", "")) != plain_name(column):
            return self
        return replace(self, given={role: name for role, name in self.given.items() if role != "term"}, raw=False)

    def missing(self, role: str, keys: Iterable[str]) -> UserError:
        """Return the error for a record that has no key for its `text` or its `term`."""
        what = "aspect" if role == "term" else role
        return UserError(f"there is no {what} among the keys {', '.join(keys)}; name it with {self.option} {role}=KEY")

    def is_header(self, cells: Collection[str]) -> bool:
        found = self.candidates(cells)
        from_labelling_tool = "annotation_id" in cells or any(re.search(ARGILLA_COLUMN, cell[-40:]) for cell in cells)
        named = "text" not in self.given and any(
            plain_name(short_path(cell[:_LONGEST_NAME])) in names for cell in cells for names in TEXT_NAMES
        )
        return ("text" in found or named) and (bool(ASPECT_COLUMNS & found.keys()) or from_labelling_tool or self.raw)

    def assign(self, header: Iterable[str]) -> dict[str, str]:
        """Return each field's column. A field given an empty name, as in `label=`, is not read."""
        found = self.candidates(name for name in header if name)
        for role, names in found.items():
            if len(names) > 1:
                raise UserError(
                    f"{' and '.join(map(repr, names))} could each be the {role}. "
                    f"Rename one, or choose with {self.option} {role}={names[0]}"
                )
        return {role: names[0] for role, names in found.items()}


def only_texts(value: str | None, option: str = "--columns") -> Columns:
    """Return the mapping that reads a file's texts and ignores any aspects and trees."""
    unread = dict.fromkeys(("term", "aspects", "start", "end", "tree"), "")
    return Columns(unread | dict(Columns.parse(value, option).given), raw=True, option=option)
