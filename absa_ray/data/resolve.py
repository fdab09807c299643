"""Find each aspect in its text: the one code path for files, Python and HTTP. docs/data.md has the rules."""

import re
from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from absa_ray.data.cleaning import clean
from absa_ray.data.records import ROOT, Span, Tree
from absa_ray.data.schema import MAX_ASPECTS, MAX_TERM, AspectInput, RecordInput
from absa_ray.errors import UserError, describe


class BadRecord(UserError):
    """No aspect of this record can be classified."""


@dataclass(frozen=True, slots=True)
class Match:
    """Where one requested aspect is. There are several spans if its term is ambiguous, and none on an error."""

    asked: AspectInput
    spans: tuple[Span, ...] = ()
    repair: str | None = None
    error: str | None = None


@dataclass(frozen=True, slots=True)
class Resolved:
    record: RecordInput
    tree: Tree | None
    matches: tuple[Match, ...]


def resolve(values: Any) -> Resolved:
    try:
        record = RecordInput.model_validate(values)
    except ValidationError as error:
        raise BadRecord(describe(error)) from None
    finder = _Finder(record.text)
    if not finder.clean.text:
        raise BadRecord("the text is empty")
    tree = None
    if record.tree:
        tree = Tree.from_record(record.tree.model_dump())
        _check_tree(tree, record.text)

    matches, found = [], 0
    for asked in record.aspects:
        match = finder.match(asked)
        if any(end - start > MAX_TERM for start, end in match.spans):
            match = Match(asked, error=f"the aspect is longer than the limit of {MAX_TERM:,} characters")
        matches.append(match)
        found += len(match.spans)
        if found > MAX_ASPECTS:
            raise BadRecord(f"the terms occur more often than the limit of {MAX_ASPECTS:,} aspects a text")
    return Resolved(record, tree, tuple(matches))


def _check_tree(tree: Tree, text: str) -> None:
    """Cycles pass: published parses have some, and distances are defined all the same."""
    size = len(tree.spans)
    if not size == len(tree.heads) == len(tree.relations):
        raise BadRecord("tree: each word needs one head and one relation")
    if any(not ROOT <= head < size for head in tree.heads):
        raise BadRecord("tree: a head is not one of the words")
    edges = [0, *(edge for span in tree.spans for edge in span), len(text)]
    if edges != sorted(edges) or any(start == end for start, end in tree.spans):
        raise BadRecord("tree: the words must lie in the text, in order, not empty and not overlapping")
    if clean("".join(text[start:end] for start, end in zip(edges[::2], edges[1::2]))).text:
        raise BadRecord("tree: the words do not cover the text")


def quote(term: str) -> str:
    return repr(term if len(term) <= 60 else term[:57] + "...")


class _Finder:
    def __init__(self, text: str) -> None:
        self.text = text
        self.clean = clean(text)
        self._searches: dict[tuple[str, int], tuple[list[Span], list[Span]]] = {}

    def match(self, asked: AspectInput) -> Match:
        term = clean(asked.term or "").text
        if asked.start is not None:
            return self._by_offsets(asked, term, asked.start)
        if asked.end is not None:
            return Match(asked, error="the aspect has an end but no start")
        if not term:
            return Match(asked, error="the aspect has neither a term nor offsets")
        spans, whole = self._occurrences(term)
        if not spans:
            return Match(asked, error=f"{quote(term)} is not in the text")
        if asked.ordinal is not None:
            return self._by_ordinal(asked, term, asked.ordinal)
        return Match(asked, tuple(spans), None if whole else f"{quote(term)} occurs only inside a word")

    def _by_offsets(self, asked: AspectInput, term: str, start: int) -> Match:
        end = start + len(asked.term or "") if asked.end is None else asked.end
        there = self.text[start:end] if end <= len(self.text) else ""
        if len(there) > MAX_TERM:  # refused by the caller, unless the term is found elsewhere
            given = None
        else:
            cleaned = clean(there)
            given = cleaned.original(0, len(cleaned.text)) if cleaned.text else None
            if given and (not term or cleaned.text.casefold() == term.casefold()):
                exact = not term or cleaned.text == term
                repair = None if exact else f"offsets {start}-{end} give {quote(term)} in another case; kept"
                return Match(asked, ((start + given[0], start + given[1]),), repair)

        missed = f"offsets {start}-{end} give {quote(there)}, not {quote(term)}"
        if term and (spans := self._search(term, re.IGNORECASE)[1] or self._occurrences(term)[0]):
            after = bisect_left(spans, (start, 0))
            nearest = min(spans[max(after - 1, 0) : after + 1], key=lambda span: abs(span[0] - start))
            return Match(asked, (nearest,), f"{missed}; moved to {nearest[0]}-{nearest[1]}")
        if given or len(there) > MAX_TERM:
            return Match(asked, ((start, end),), f"{missed}, which occurs nowhere; offsets kept")
        absent = f", and {quote(term)} is not in it" if term else ""
        return Match(asked, error=f"offsets {start}-{end} select no word of the text{absent}")

    def _by_ordinal(self, asked: AspectInput, term: str, ordinal: int) -> Match:
        """SetFit counts occurrences inside words too; people count whole words. Where both fit, SetFit's wins."""
        anywhere, whole = self._search(term, re.NOFLAG)
        setfit, counted = anywhere[ordinal : ordinal + 1], self._occurrences(term)[0]
        chosen = setfit if setfit and setfit[0] in whole else counted[ordinal : ordinal + 1] or setfit
        if not chosen:
            past = f"is past the {len(counted)} of {quote(term)} in the text"
            return Match(asked, error=f"ordinal {ordinal} (counted from 0, in the term's own case) {past}")
        if self._search(term, re.IGNORECASE)[1][ordinal : ordinal + 1] in ([], chosen):
            return Match(asked, tuple(chosen))
        taken = f"ordinal {ordinal} is taken as {chosen[0][0]}-{chosen[0][1]}"
        return Match(asked, tuple(chosen), f"{quote(term)} also occurs inside a word or in another case; {taken}")

    def _occurrences(self, term: str) -> tuple[list[Span], bool]:
        """The best kind of occurrence there is, and whether that kind is whole words."""
        exact, exact_whole = self._search(term, re.NOFLAG)
        if exact_whole:
            return exact_whole, True
        any_case, any_case_whole = self._search(term, re.IGNORECASE)
        return any_case_whole or exact or any_case, bool(any_case_whole)

    def _search(self, term: str, flags: int) -> tuple[list[Span], list[Span]]:
        """All occurrences, and those that are whole words, in the user's offsets."""
        if (term, flags) not in self._searches:
            text, anywhere, whole = self.clean.text, [], []
            for found in re.finditer(re.escape(term), text, flags):
                start, end = found.span()
                anywhere.append(self.clean.original(start, end))
                if not (_inside_word(text, start) or _inside_word(text, end)):
                    whole.append(anywhere[-1])
            self._searches[term, flags] = anywhere, whole
        return self._searches[term, flags]


def _inside_word(text: str, offset: int) -> bool:
    return 0 < offset < len(text) and text[offset - 1].isalnum() and text[offset].isalnum()
