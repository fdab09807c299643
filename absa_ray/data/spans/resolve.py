"""Locate each aspect in its text. Files, Python and HTTP all use this code, and docs/data.md has the rules."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

from pydantic import ValidationError

from absa_ray.data.problems import counted
from absa_ray.data.records import ROOT, Span, Tree
from absa_ray.data.schema import MAX_ASPECTS, MAX_OCCURRENCES, MAX_TERM, MAX_TEXT, NO_TARGET, AspectInput, RecordInput
from absa_ray.data.spans.cleaning import clean
from absa_ray.data.spans.matcher import TermMatcher
from absa_ray.errors import UserError, describe

INSIDE_A_WORD = "occurs only inside a word"  # the end of the warning about such a match
_MISSPELT = 0.7  # the least similarity of a misspelt term to the words at its offsets: 0.92 for "batery"


class BadRecord(UserError):
    """The record is invalid as a whole, so none of its aspects can be classified."""


@dataclass(frozen=True, slots=True)
class Match:
    """The place of one requested aspect. There are several spans if its term is ambiguous, and none on an error."""

    asked: AspectInput
    spans: tuple[Span, ...] = ()
    repair: str | None = None  # a warning, if the place is a best guess
    error: str | None = None
    rivals: Sequence[Span] = ()  # all whole-word occurrences, if some differ in case and could be meant instead
    no_target: bool = False  # the term is a stand-in such as NULL


@dataclass(frozen=True, slots=True)
class Resolved:
    record: RecordInput
    tree: Tree | None
    matches: tuple[Match, ...]


def resolve(values: Any) -> Resolved:
    """Validate a user's record and locate its aspects. Raise `BadRecord` if the record as a whole is invalid."""
    try:
        record = RecordInput.model_validate(values)
    except ValidationError as error:
        raise BadRecord(describe(error)) from None
    matcher = TermMatcher(record.text)
    if not matcher.clean.text:
        raise BadRecord("the text is empty")
    tree = None
    if record.tree:
        tree = Tree.from_record(record.tree.model_dump())
        _check_tree(tree, record.text)

    known: dict[object, Match] = {}
    matches, found, repeated = [], 0, 0
    for asked in record.aspects or ():
        if (key := (asked.term, asked.start, asked.end, asked.ordinal)) not in known:
            known[key] = _match(matcher, asked)
            if any(end - start > MAX_TERM for start, end in known[key].spans):
                known[key] = Match(asked, error=f"the aspect is longer than the limit of {MAX_TERM:,} characters")
        matches.append(match := known[key] if known[key].asked is asked else replace(known[key], asked=asked))
        found += len(match.spans)
        if found > MAX_ASPECTS:
            raise BadRecord(f"the terms occur more often than the limit of {MAX_ASPECTS:,} aspects per text")
        if matcher.found > MAX_OCCURRENCES:
            raise BadRecord(f"the terms occur more than {MAX_OCCURRENCES:,} times, counting those inside words")
        if len(match.spans) > 1 and asked.model_extra:
            repeated += len(str(asked.model_extra)) * (len(match.spans) - 1)
            if repeated > MAX_TEXT:
                raise BadRecord(f"an aspect's other keys, repeated for each occurrence, exceed {MAX_TEXT:,} characters")
    return Resolved(record, tree, tuple(matches))


def _check_tree(tree: Tree, text: str) -> None:
    """Refuse a tree that does not fit its text. Cycles pass: published parses have some, and distances still work."""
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


def _match(matcher: TermMatcher, asked: AspectInput) -> Match:
    term = clean(asked.term or "").text
    if term in NO_TARGET and (asked.start == asked.end == 0 or not matcher.search(term, any_case=False).whole):
        return Match(asked, error=f"{quote(term)} stands for an opinion without an aspect term", no_target=True)
    if asked.start is not None:
        return _by_offsets(matcher, asked, term, asked.start)
    if asked.end is not None:
        return Match(asked, error="the aspect has an end but no start")
    if not term:
        return Match(asked, error="the aspect has neither a term nor offsets")
    if not (spans := matcher.best(term)):
        return Match(asked, error=f"{quote(term)} is not in the text")
    if asked.ordinal is not None:
        return _by_ordinal(matcher, asked, term, asked.ordinal)
    if matcher.cuts_a_word(spans[0]):
        return Match(asked, tuple(spans), f"{quote(term)} {INSIDE_A_WORD}")
    rivals = matcher.search(term, any_case=True).whole
    if len(rivals) > len(spans) and not any(map(str.isupper, term[1:])):  # inner capitals, as in "IT", are deliberate
        other = next(rival for rival, own in zip_longest(rivals, spans) if rival != own)
        repair = f"{quote(term)} is ambiguous: it also occurs in another case, at offset {other[0]}"
        return Match(asked, tuple(spans), repair, rivals=rivals)
    return Match(asked, tuple(spans))


def _by_offsets(matcher: TermMatcher, asked: AspectInput, term: str, start: int) -> Match:
    def read(first: int, last: int | None) -> tuple[str, Span, bool]:
        """Return the words, their span, and whether they equal the term or, if there is none, are whole words."""
        there, span = matcher.between(first, first + len(asked.term or "") if last is None else last)
        return there, span, there == term if term else bool(there) and not matcher.cuts_a_word(span)

    there, span, fits = read(start, asked.end)
    end = start + len(asked.term or "") if asked.end is None else asked.end
    offsets = f"offsets {start}-{end}"
    if fits:
        spaced = not term and (matcher.text[start].isspace() or matcher.text[end - 1].isspace())
        return Match(
            asked, (span,), f"{offsets} start or end in a space, and select {quote(there)}" if spaced else None
        )
    for unit, first, last in matcher.recounted(start, asked.end):
        words, other, fits = read(first, last)
        if fits and (term or other == (first, last)):
            repair = f"{offsets} are read as {unit}, and select {quote(words)} at offset {other[0]}"
            return Match(asked, (other,), repair)
    if there and not term:
        return Match(asked, (span,), f"{offsets} cut a word, and select {quote(there)}; they are kept")
    if there and len(there) <= MAX_TERM and there.casefold() == term.casefold():
        return Match(asked, (span,), f"{offsets} select {quote(term)} in another case; they are kept")

    missed = f"{offsets} select {quote(there)}, not {quote(term)}"
    if term and (
        spans := matcher.search(term, any_case=True).whole or matcher.best(term) or matcher.spaced_otherwise(term)
    ):
        after = bisect_left(spans, (start, 0))
        nearest = min(spans[max(after - 1, 0) : after + 1], key=lambda span: abs(span[0] - start))
        inside = f"; it {INSIDE_A_WORD}" if matcher.cuts_a_word(nearest) else ""
        return Match(asked, (nearest,), f"{missed}; they are moved to {nearest[0]}-{nearest[1]}{inside}")
    if there and SequenceMatcher(None, there[:100].casefold(), term[:100].casefold()).ratio() >= _MISSPELT:
        return Match(asked, (span,), f"{missed}, which is taken for a misspelling; the offsets are kept")
    if there:
        return Match(asked, error=f"{missed}, which is not in the text; fix the term or the offsets")
    absent = f", and {quote(term)} is not in it" if term else ""
    return Match(asked, error=f"{offsets} select no word of the text{absent}")


def _by_ordinal(matcher: TermMatcher, asked: AspectInput, term: str, ordinal: int) -> Match:
    """Select the n-th occurrence. SetFit counts inside words too, and people do not. If both fit, SetFit's wins."""
    setfit, occurrences = matcher.search(term, any_case=False).anywhere[ordinal : ordinal + 1], matcher.best(term)
    chosen = setfit if setfit and not matcher.cuts_a_word(setfit[0]) else occurrences[ordinal : ordinal + 1] or setfit
    if not chosen:
        count = f"{quote(term)} occurs {counted(len(occurrences), 'time')}"
        return Match(asked, error=f"ordinal {ordinal} (counted from 0, in the term's own case) is too high: {count}")
    taken = f"ordinal {ordinal} is taken as {chosen[0][0]}-{chosen[0][1]}"
    if matcher.cuts_a_word(chosen[0]):
        return Match(asked, tuple(chosen), f"{taken}, where {quote(term)} {INSIDE_A_WORD}")
    if matcher.search(term, any_case=True).whole[ordinal : ordinal + 1] in ([], chosen):
        return Match(asked, tuple(chosen))
    return Match(asked, tuple(chosen), f"{quote(term)} also occurs inside a word or in another case; {taken}")
