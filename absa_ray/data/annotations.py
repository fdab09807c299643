"""Read a labelled row's opinions and categories, and work out which kinds of annotation are marked completely.

Classifiers need none of this, and a column called `opinion` may hold anything. So an annotation that cannot be read is
only a warning, and its kind stops counting as completely marked in that text.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from absa_ray.data.labels import label_key
from absa_ray.data.problems import Severity
from absa_ray.data.readers.cells import blank
from absa_ray.data.readers.lists import parse_cell
from absa_ray.data.readers.rows import Cells, Columns, Row
from absa_ray.data.records import ASPECTS, CATEGORIES, MARKS, OPINIONS, UNNAMED, Aspect, Category, Sentence, gold_labels
from absa_ray.data.review_status import unmarked_in_sheet
from absa_ray.data.spans.cleaning import normalised
from absa_ray.data.spans.resolve import BadRecord, Match, quote, resolve
from absa_ray.errors import UserError

_KINDS_OF_FIELD = {
    "opinion": {OPINIONS, UNNAMED},
    "category": {CATEGORIES},
    "categories": {CATEGORIES, UNNAMED},
    "marks_all": {ASPECTS},
}
_LONGEST_NAME = 200


def category_key(name: str) -> str:
    """Return the key that all spellings of one category share."""
    return name.casefold()


@dataclass
class AnnotationReader:
    """Reads one row's annotations. In its methods, `at` is an aspect's index in the row."""

    row: Row
    columns: Columns
    label_map: Mapping[str, str]
    report: Callable[[Severity, str, str], None]  # records a problem of this row: its severity, kind and message
    incomplete: set[str] = field(default_factory=set)  # the kinds of annotation that the row does not mark completely

    def of_aspect(self, at: int, aspect: Aspect) -> Aspect:
        """Return the aspect with its opinions, its category and its row's other cells."""
        cells = self._cells(at)
        opinions, columns = tuple(self._opinions(cells, aspect)), {**self.row.extra, **cells} or None
        return replace(aspect, opinions=opinions, category=self._category(cells), columns=columns)

    def without_term(self, at: int, match: Match) -> tuple[list[Category], list[Aspect]] | None:
        """Return the categories and opinions of an entry whose term is NULL or missing. None for any other entry."""
        cells = self._cells(at)
        no_term = match.asked.term is None and (match.asked.start is None or self._is_evidence(cells, match))
        name = self._category(cells) if match.no_target or no_term else None
        if not (match.no_target or name):
            opinions = self._bare_label(cells, match.asked.label) if no_term else []
            return ([], opinions) if opinions else None
        label = self._label(match.asked.label)
        opinions = [replace(opinion, label=label, category=name) for opinion in self._opinions(cells)]
        return [] if opinions else [Category(name, label)], opinions

    def of_text(self) -> tuple[list[Category], list[Aspect]]:
        """Return the text's own categories and opinions. In a row that holds one aspect, they are the aspect's."""
        row, categories = self.row, []
        for item in self._items(row.extra, "categories"):
            values = item if isinstance(item, dict) else {"category": item}
            label = values.get(Columns().candidates(values).get("label", [""])[0])
            categories.append(Category(self._category(values, Columns()), self._label(label)))
        if row.partial and row.record["aspects"]:
            return categories, []
        if row.partial and (name := self._category(row.extra)):
            categories.append(Category(name))
        return categories, self._opinions(row.extra)

    def declared(self) -> frozenset[str] | None:
        """Return the kinds that the row's `marks_all`, or else its format, declares as completely marked."""
        if blank(cell := self._cell(self.row.extra, "marks_all")):
            self.incomplete |= unmarked_in_sheet(self.row, self.columns)
            return self.row.complete
        named = set(re.findall(r"[\w-]+", str(cell).lower())) - {"none"}
        if unknown := named - set(MARKS):
            self._drop("marks_all", f"marks_all has {quote(min(unknown))}; write none or any of {', '.join(MARKS)}")
        return frozenset(named - unknown)

    def _cells(self, at: int) -> Cells:
        extras = self.row.aspect_extras
        return extras[at] if extras else self.row.extra if self.row.partial else {}

    def _drop(self, role: str, message: str) -> None:
        self.report("warning", f"unread_{role}", message)
        self.incomplete |= _KINDS_OF_FIELD[role]

    def _cell(self, cells: Cells, role: str, columns: Columns | None = None) -> Any:
        keys = (columns or self.columns).annotation_keys(role, cells)
        if len(keys) > 1:
            names = " and ".join(map(repr, keys))
            self._drop(role, f"{names} could each be the {role}; choose with {self.columns.option} {role}={keys[0]}")
        return cells[keys[0]] if len(keys) == 1 else None

    def _items(self, cells: Cells, role: str) -> list[Any]:
        try:
            value = parse_cell(self._cell(cells, role))
        except UserError as error:
            self._drop(role, str(error))
            return []
        return [item for item in (value if isinstance(value, list) else [value]) if not blank(item)]

    def _is_evidence(self, cells: Cells, match: Match) -> bool:
        """Tell whether the row's offsets are its opinion's, as in the rows without a term that `predict` writes."""
        given = (match.asked.start, match.asked.end)
        items = self._items(cells, "opinion")
        return any(isinstance(one, dict) and (one.get("start"), one.get("end")) == given for one in items)

    def _bare_label(self, cells: Cells, given: Any) -> list[Aspect]:
        """Turn a label without a term into opinions, which span the whole text unless their words are given."""
        if given is None or (label := self.label_map.get(label_key(given))) is None:
            return []
        if not (words := self._opinions(cells)):
            words = [Aspect.whole_text(self.row.record["text"])]
            self.incomplete.add(OPINIONS)
        return [replace(opinion, label=label) for opinion in words]

    def _label(self, given: Any) -> str | None:
        if not blank(given) and label_key(given) not in self.label_map:
            self.report("warning", "unread_label", f"{quote(str(given))} is not a known label, so it is ignored")
        return self.label_map.get(label_key(given))

    def _category(self, cells: Cells, columns: Columns | None = None) -> str | None:
        value = self._cell(cells, "category", columns)
        if blank(value):
            return None
        name = str(int(value) if isinstance(value, float) and value.is_integer() else value)
        if isinstance(value, list | dict) or len(name) > _LONGEST_NAME or re.search("[\ud800-\udfff]", name):
            self._drop("category", f"the category {quote(name)} is left out: it must be one short name")
            return None
        return normalised(name).text or None

    def _opinions(self, cells: Cells, aspect: Aspect | None = None) -> list[Aspect]:
        """Locate the opinions in the text. Of several occurrences, the one nearest to the aspect is taken."""
        text, found = self.row.record["text"], []
        items = [item if isinstance(item, dict) else str(item) for item in self._items(cells, "opinion")]
        try:
            matches = resolve({"text": text, "aspects": items}).matches if items else ()
        except BadRecord as error:
            self._drop("opinion", f"this row's opinions are left out: {str(error).replace('aspects.', 'opinions.')}")
            return []
        for match in (match for match in matches if not match.no_target):
            spans = match.rivals or match.spans
            if match.error or (len(spans) > 1 and not aspect):
                cause = match.error or "its words occur more than once; give their start and end"
                self._drop("opinion", f"an opinion is left out: {cause}")
                continue
            start, end = min(spans, key=lambda span: abs(sum(span) - sum(aspect.span)) if aspect else 0)
            if len(spans) > 1 or match.repair:
                nearest = "it occurs more than once, so the occurrence nearest to its aspect is used"
                repair = nearest if len(spans) > 1 else match.repair
                self.report("warning", "repair", f"the opinion {quote(text[start:end])}: {repair}")
            opinion = Aspect(text[start:end], start, end)
            if not aspect:
                category = self._category(match.asked.model_extra or {}, Columns())
                opinion = replace(opinion, label=self._label(match.asked.label), category=category)
                opinion = replace(opinion, columns={**cells, **(match.asked.model_extra or {})})
            found.append(opinion)
        return found


def with_completeness(
    sentences: Sequence[Sentence], known: Sequence[tuple[frozenset[str] | None, set[str]]]
) -> list[Sentence]:
    """Set each sentence's `complete`, given in `known` the kinds that its rows declare complete and those with a gap.

    Without `marks_all`, assume that a file marks every instance of a kind if it marks any.
    """
    aspects_have_categories = any(aspect.category for one in sentences for aspect in one.aspects)
    implied = (own for one in sentences for own in one.categories if aspects_have_categories or own.name is None)
    has = {
        ASPECTS: bool(gold_labels(sentences)) or not any(one.category_names for one in sentences),
        OPINIONS: any(aspect.opinions for one in sentences for aspect in one.aspects),
        UNNAMED: any(own.label for one in sentences for own in one.opinions) or any(own.label for own in implied),
        CATEGORIES: any(one.category_names for one in sentences),
    }
    assumed = frozenset(kind for kind, found in has.items() if found)
    result = []
    for sentence, (declared, incomplete) in zip(sentences, known):
        marks = (assumed if declared is None else declared) - incomplete
        if declared is None and any(one.term == sentence.text.strip() for one in sentence.opinions):
            marks -= {OPINIONS}
        if not has[ASPECTS]:
            marks &= {CATEGORIES}
        if aspects_have_categories and not all(one.category for one in (*sentence.aspects, *sentence.opinions)):
            marks -= {CATEGORIES}
        result.append(replace(sentence, complete=marks))
    return result
