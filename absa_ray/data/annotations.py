"""What a labelled row says beyond its aspects and their labels: opinions, categories, and what it marks completely.

Sentiment models need none of it, and a column called `opinion` may hold anything. So what cannot be read here is a
warning, and its text no longer counts as completely marked.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from absa_ray.data.labels import spelling
from absa_ray.data.readers.cells import blank
from absa_ray.data.readers.lists import parsed
from absa_ray.data.readers.rows import Columns, Row
from absa_ray.data.records import ASPECTS, CATEGORIES, MARKS, OPINIONS, Aspect, Category, Sentence, gold_labels
from absa_ray.data.spans.cleaning import normalised
from absa_ray.data.spans.resolve import BadRecord, Match, quote, resolve
from absa_ray.errors import UserError

_LOSES = {"opinion": OPINIONS, "category": CATEGORIES, "categories": CATEGORIES, "marks_all": ASPECTS}
_LONGEST_NAME = 200


def category_key(name: str) -> str:
    """Equal for the spellings of one category."""
    return name.casefold()


def _whole(text: str) -> Aspect:
    start, end = len(text) - len(text.lstrip()), len(text.rstrip())
    return Aspect(text[start:end], start, end)


def _marks_words(sentence: Sentence) -> list[bool]:
    """For each of its opinions, whether words are marked for it rather than the whole text."""
    linked = [True for aspect in sentence.aspects for _ in aspect.opinions]
    return linked + [one.term != sentence.text.strip() for one in sentence.opinions]


class Further:
    def __init__(
        self, row: Row, columns: Columns, meanings: Mapping[str, str], warn: Callable[[str, str], None]
    ) -> None:
        self.row, self.columns, self.meanings, self.warn = row, columns, meanings, warn
        self.lost: set[str] = set()

    def of_aspect(self, at: int, aspect: Aspect) -> Aspect:
        cells = self._cells(at)
        return replace(aspect, opinions=tuple(self._opinions(cells, aspect)), category=self._category(cells))

    def unnamed(self, at: int, match: Match) -> tuple[list[Category], list[Aspect]] | None:
        """For an aspect that stands for no words: its term is NULL, or it has only a category or a label."""
        cells = self._cells(at)
        no_term = match.asked.term is None and match.asked.start is None
        name = self._category(cells) if match.no_target or no_term else None
        if not (match.no_target or name):
            opinions = self._of_a_label_alone(cells, match.asked.label) if no_term else []
            return ([], opinions) if opinions else None
        label = self._label(match.asked.label)
        opinions = [replace(opinion, label=label) for opinion in self._opinions(cells)]
        return [Category(name, label)] if name or not opinions else [], opinions

    def of_text(self) -> tuple[list[Category], list[Aspect]]:
        """In a table with a row an aspect, `category` and `opinion` are the aspect's, unless the row has none."""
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
        if not self.columns.further("marks_all", self.row.extra) or blank(self._cell(self.row.extra, "marks_all")):
            return self.row.complete
        named = set(re.findall(r"[\w-]+", str(self._cell(self.row.extra, "marks_all")).lower())) - {"none"}
        if unknown := named - set(MARKS):
            self._lose("marks_all", f"marks_all has {quote(min(unknown))}; write none or any of {', '.join(MARKS)}")
        return frozenset(named - unknown)

    def _cells(self, at: int) -> Mapping[str, Any]:
        extras = self.row.aspect_extras
        return extras[at] if extras else self.row.extra if self.row.partial else {}

    def _lose(self, role: str, message: str) -> None:
        self.warn(f"unread_{role}", message)
        self.lost.add(_LOSES[role])

    def _cell(self, cells: Mapping[str, Any], role: str, columns: Columns | None = None) -> Any:
        keys = (columns or self.columns).further(role, cells)
        if len(keys) > 1:
            rivals = " and ".join(map(repr, keys))
            self._lose(role, f"{rivals} could each be the {role}; choose with {self.columns.option} {role}={keys[0]}")
        return cells[keys[0]] if len(keys) == 1 else None

    def _items(self, cells: Mapping[str, Any], role: str) -> list[Any]:
        try:
            value = parsed(self._cell(cells, role))
        except UserError as error:
            self._lose(role, str(error))
            return []
        return [item for item in (value if isinstance(value, list) else [value]) if not blank(item)]

    def _of_a_label_alone(self, cells: Mapping[str, Any], given: Any) -> list[Aspect]:
        """Opinions, whose evidence is the whole text unless their words are given. Empty if `given` is no label."""
        if given is None or (label := self.meanings.get(spelling(given))) is None:
            return []
        if not (words := self._opinions(cells)):
            words = [_whole(self.row.record["text"])]
            self.lost.add(OPINIONS)
        return [replace(opinion, label=label) for opinion in words]

    def _label(self, given: Any) -> str | None:
        if not blank(given) and spelling(given) not in self.meanings:
            self.warn("unread_label", f"{quote(str(given))} is not a known label, so it is ignored")
        return self.meanings.get(spelling(given))

    def _category(self, cells: Mapping[str, Any], columns: Columns | None = None) -> str | None:
        value = self._cell(cells, "category", columns)
        if blank(value):
            return None
        name = str(int(value) if isinstance(value, float) and value.is_integer() else value)
        if isinstance(value, list | dict) or len(name) > _LONGEST_NAME or re.search("[\ud800-\udfff]", name):
            self._lose("category", f"the category {quote(name)} is left out: it must be one short name")
            return None
        return normalised(name).text or None

    def _opinions(self, cells: Mapping[str, Any], aspect: Aspect | None = None) -> list[Aspect]:
        """Words that occur twice are taken where they are nearest to their aspect."""
        text, found = self.row.record["text"], []
        items = [item if isinstance(item, dict) else str(item) for item in self._items(cells, "opinion")]
        try:
            matches = resolve({"text": text, "aspects": items}).matches if items else ()
        except BadRecord as error:
            self._lose("opinion", f"this row's opinions are left out: {str(error).replace('aspects.', 'opinions.')}")
            return []
        for match in (match for match in matches if not match.no_target):
            spans = match.rivals or match.spans
            if match.error or (len(spans) > 1 and not aspect):
                cause = match.error or "its words occur more than once; give their start and end"
                self._lose("opinion", f"an opinion is left out: {cause}")
                continue
            start, end = min(spans, key=lambda span: abs(sum(span) - sum(aspect.span)) if aspect else 0)
            if len(spans) > 1 or match.repair:
                nearest = "it occurs more than once, so the occurrence nearest to its aspect is used"
                self.warn("repair", f"the opinion {quote(text[start:end])}: {nearest if spans[1:] else match.repair}")
            found.append(Aspect(text[start:end], start, end, None if aspect else self._label(match.asked.label)))
        return found


def with_what_is_marked(
    sentences: Sequence[Sentence], known: Sequence[tuple[frozenset[str] | None, set[str]]]
) -> list[Sentence]:
    """`known`: what each one's rows declare, and what they lost. A silent file marks all of each kind that it has."""
    has = {
        ASPECTS: bool(gold_labels(sentences)) or not any(one.category_names for one in sentences),
        OPINIONS: any(any(_marks_words(one)) for one in sentences),
        CATEGORIES: any(one.category_names for one in sentences),
    }
    of_file = frozenset(kind for kind, found in has.items() if found)
    of_aspects = any(aspect.category for one in sentences for aspect in one.aspects)
    result = []
    for sentence, (declared, lost) in zip(sentences, known):
        marks = (of_file if declared is None else declared) - lost
        if declared is None and not all(_marks_words(sentence)):
            marks -= {OPINIONS}
        if not has[ASPECTS]:
            marks &= {CATEGORIES}
        if of_aspects and not all(aspect.category for aspect in sentence.aspects):  # one is still to be filled in
            marks -= {CATEGORIES}
        result.append(replace(sentence, complete=marks))
    return result
