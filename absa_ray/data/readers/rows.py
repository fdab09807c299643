"""What a reader yields, and how the names that users give their columns map onto a record."""

import logging
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from absa_ray.data.readers.nested import short_path
from absa_ray.data.records import USUAL_LABELS, LabelSet
from absa_ray.data.spans.cleaning import normalised
from absa_ray.errors import UserError

log = logging.getLogger(__name__)

NAMES = {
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
ASPECT_COLUMNS = {"aspects", "term", "start"}  # any of them says where a row's aspects are
# Only a model that finds aspects learns from these. To prediction they are columns like any other, and are passed on.
FURTHER = {
    "category": ("category", "aspectcategory"),
    "opinion": ("opinion", "opinions", "opinionterm", "opinionterms", "opinionwords"),
    "categories": ("categories",),
    "marks_all": ("marksall",),
    "checked": ("checked",),
}
_LAST_RESORTS = {"rawtext": ("text",), "aspectterms": ("aspects", "term", "start")}  # the first, if none of these
TEXT_NAMES = (  # a name counts only if the file has none of an earlier group
    NAMES["text"],
    ("rawtext",),
    ("content", "body", "comment", "reviewcontent", "reviewbody", "reviewcomment"),
    ("comments", "reviews", "feedback"),
)
ARGILLA_COLUMN = r"\.(responses|suggestion)(\.\w+)?$"
_LONGEST_NAME = 1000


@dataclass(frozen=True, slots=True)
class Row:
    """One record of a file, not yet validated."""

    line: int
    record: dict[str, Any] = field(default_factory=dict)
    extra: dict[str, Any] = field(default_factory=dict)  # columns that we only pass on
    aspect_extras: tuple[dict[str, Any], ...] = ()
    error: str | None = None
    partial: bool = False  # other rows may hold more aspects of the same text
    signed_labels: bool = False  # the format defines -1/0/1
    complete: frozenset[str] | None = None  # what the format marks completely, where it says
    sheet_row: int | None = None  # as a spreadsheet numbers it, where a cell's line breaks do not count
    untouched: bool = False  # a labelling tool's task that nobody has worked on
    text_columns: tuple[str, ...] = ()  # where the text is from, in a file that has columns
    term_column: str | None = None


@dataclass(frozen=True, slots=True)
class Remark:
    """Something in the file that is no record and was passed over."""

    line: int
    kind: str
    message: str


def plain_name(name: str) -> str:
    """Equal for the spellings of a column's name. Any cell may be tried as one."""
    return _plain(name[:_LONGEST_NAME])


@lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", normalised(name).text.casefold())


def _role(name: str) -> str | None:
    return next((role for role, names in (NAMES | FURTHER).items() if plain_name(name) in names), None)


def keys_named(name: str, keys: Iterable[str]) -> list[str]:
    """Among keys or dotted paths, those that a user means by `name`."""
    keys = list(keys)
    exact = [key for key in keys if key == name] or [key for key in keys if plain_name(key) == plain_name(name)]
    return exact or [key for key in keys if plain_name(short_path(key)) == plain_name(name)]


@dataclass(frozen=True)
class Columns:
    """Which column holds each field: the one given with --columns, else the one with a usual name."""

    given: Mapping[str, str] = field(default_factory=dict)
    raw: bool = False  # whether a text may come without aspects, to have them found
    label_set: LabelSet = USUAL_LABELS
    option: str = "--columns"  # the option or setting with which the user names columns, for messages

    @classmethod
    def parse(cls, value: str | None, option: str = "--columns") -> "Columns":
        given: dict[str, str] = {}
        items: list[str] = []
        for part in value.split(",") if value else ():  # a comma that no FIELD= follows is in a column's name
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
        """The keys that `text=` names, several with + between them. A name may have a + of its own."""
        keys, pieces, parts = list(keys), self.given.get("text", "").split("+"), list[str]()
        while pieces and pieces != [""]:
            tried = ((size, keys_named("+".join(pieces[:size]), keys)) for size in range(len(pieces), 0, -1))
            size, found = next((one for one in tried if one[1]), (1, []))
            if not found and all_of_them:
                return []
            parts, pieces = parts + found[:1], pieces[size:]
        return parts

    def candidates(self, header: Iterable[str]) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        header = list(header)
        for name in header:
            roles = [role for role, column in self.given.items() if plain_name(column) == plain_name(name)]
            usual = (role for role, names in NAMES.items() if role not in self.given and plain_name(name) in names)
            for role in roles or usual:
                if role in NAMES:
                    found.setdefault(role, []).append(name)
        if given := self.given.get("text"):
            if given in found.get("text", ()):  # exactly so spelt, which settles it between "Review" and "review"
                found["text"] = [name for name in found["text"] if name == given]
            elif "text" not in found and (self.text_parts(header) or given.partition(".")[0] in header):
                found["text"] = [given]  # `row_from_cells` makes this cell
        for name in header:
            rivals = _LAST_RESORTS.get(plain_name(name), ())
            named = any(name in names for names in found.values())
            if rivals and not named and not any(role in found or role in self.given for role in rivals):
                found[rivals[0]] = [name]
        if self.raw and not (found.keys() & {"aspects", "term"} or found.keys() >= {"start", "end"}):
            found = {role: names for role, names in found.items() if role not in ASPECT_FIELDS}  # "From" is a place
        return found

    def further(self, role: str, keys: Iterable[str]) -> list[str]:
        """The keys that may hold a field of FURTHER."""
        names = [plain_name(self.given[role])] if role in self.given else FURTHER[role]
        return [key for key in keys if key and plain_name(key) in names]

    def within(self, column: str | None) -> "Columns":
        """For the aspects that `column` lists. With term=THAT, their own keys have the usual names."""
        if not column or plain_name(self.given.get("term", "")) != plain_name(column):
            return self
        return replace(self, given={role: name for role, name in self.given.items() if role != "term"}, raw=False)

    def is_header(self, cells: Collection[str]) -> bool:
        found = self.candidates(cells)
        of_a_tool = "annotation_id" in cells or any(re.search(ARGILLA_COLUMN, cell[-40:]) for cell in cells)
        named = "text" not in self.given and any(
            plain_name(short_path(cell[:_LONGEST_NAME])) in names for cell in cells for names in TEXT_NAMES
        )
        return ("text" in found or named) and (bool(ASPECT_COLUMNS & found.keys()) or of_a_tool or self.raw)

    def assign(self, header: Iterable[str]) -> dict[str, str]:
        """Field to column. A column given with an empty name, as in `label=`, leaves that field unread."""
        found = self.candidates(name for name in header if name)
        for role, names in found.items():
            if len(names) > 1:
                raise UserError(
                    f"{' and '.join(map(repr, names))} could each be the {role}. "
                    f"Rename one, or choose with {self.option} {role}={names[0]}"
                )
        return {role: names[0] for role, names in found.items()}


def only_texts(value: str | None, option: str = "--columns") -> Columns:
    """For a file whose aspects, if it has any, are not wanted."""
    unread = dict.fromkeys(("term", "aspects", "start", "end", "tree"), "")
    return Columns(unread | dict(Columns.parse(value, option).given), raw=True, option=option)
