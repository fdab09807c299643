"""Search one text for terms, and convert offsets that were counted in UTF-16 units or UTF-8 bytes."""

import re
from bisect import bisect_left
from functools import cache, cached_property
from itertools import accumulate
from typing import NamedTuple

from absa_ray.data.records import Span
from absa_ray.data.spans.cleaning import clean

# Thai, Lao, Myanmar, Khmer, kana and Han, which put no spaces between words.
UNSPACED = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]"
_UNITS = {"UTF-16 units": ("utf-16-le", 2), "UTF-8 bytes": ("utf-8", 1)}


class Occurrences(NamedTuple):
    anywhere: list[Span]
    whole: list[Span]  # those that are whole words


@cache
def _lower(character: str) -> str:
    return (upper if len(upper := character.upper()) == 1 else character).lower()[0]


def _folded(text: str) -> str:
    """Fold the case without changing the text's length."""
    return text.lower() if text.isascii() else "".join(map(_lower, text))


def _inside_word(text: str, offset: int) -> bool:
    pair = text[offset - 1 : offset + 1] if offset else ""
    return len(pair) == 2 and pair.isalnum() and not re.search(UNSPACED, pair)


class TermMatcher:
    """Searches a text for terms, which must be cleaned already. The spans that it returns index the user's text."""

    def __init__(self, text: str) -> None:
        self.text, self.clean = text, clean(text)
        self._searches: dict[tuple[str, bool], Occurrences] = {}
        self.found = 0  # the number of occurrences in all searches so far

    @cached_property
    def _folded_text(self) -> str:
        return _folded(self.clean.text)

    def search(self, term: str, *, any_case: bool) -> Occurrences:
        """Return the term's occurrences. `str.find` is linear, where a regular expression may be quadratic."""
        text, term = (self._folded_text, _folded(term)) if any_case else (self.clean.text, term)
        if (term, any_case) not in self._searches:
            found = self._searches[term, any_case] = Occurrences([], [])
            end = 0
            while (start := text.find(term, end)) >= 0:
                end = start + len(term)
                found.anywhere.append(self.clean.original(start, end))
                if not (_inside_word(text, start) or _inside_word(text, end)):
                    found.whole.append(found.anywhere[-1])
            self.found += len(found.anywhere)
        return self._searches[term, any_case]

    def best(self, term: str) -> list[Span]:
        """Return the best kind of occurrence: whole words before parts of words, and then the term's own case."""
        own, other = self.search(term, any_case=False), self.search(term, any_case=True)
        return own.whole or other.whole or own.anywhere or other.anywhere

    @cached_property
    def _unspaced(self) -> tuple[str, list[int]]:
        """The text without its spaces, and each remaining character's place in the clean text."""
        return self._folded_text.replace(" ", ""), [at for at, one in enumerate(self.clean.text) if one != " "]

    def spaced_otherwise(self, term: str) -> list[Span]:
        """Return the whole words that differ from the term only in spaces and case: "quad - core" for "quad-core"."""
        (text, places), term = self._unspaced, _folded(term).replace(" ", "")
        spans, end = [], 0
        while (start := text.find(term, end)) >= 0:
            end = start + len(term)
            spans.append(self.clean.original(places[start], places[end - 1] + 1))
        self.found += len(spans)
        return [span for span in spans if not self.cuts_a_word(span)]

    def between(self, start: int, end: int) -> tuple[str, Span]:
        """Return the clean text between two offsets and its span, both without surrounding spaces."""
        first, last = (bisect_left(self.clean.starts, edge) for edge in (start, end))
        first += self.clean.text.startswith(" ", first)
        words = self.clean.text[first:last].removesuffix(" ") if end <= len(self.text) else ""
        return words, self.clean.original(first, first + len(words)) if words else (start, start)

    def cuts_a_word(self, span: Span) -> bool:
        return any(_inside_word(self.clean.text, bisect_left(self.clean.starts, edge)) for edge in span)

    @cached_property
    def _counts(self) -> dict[str, list[int]]:
        return {
            unit: [0, *accumulate(len(character.encode(encoding)) // width for character in self.text)]
            for unit, (encoding, width) in ({} if self.text.isascii() else _UNITS).items()
        }

    def recounted(self, start: int, end: int | None) -> list[tuple[str, int, int | None]]:
        """Convert the offsets to characters from each unit that fits: UTF-16 as in JavaScript, or bytes as in Go."""
        found = []
        for unit, counts in self._counts.items():
            places = {edge: bisect_left(counts, edge) for edge in (start, end or start)}
            if all(counts[place : place + 1] == [edge] for edge, place in places.items()):
                found.append((unit, places[start], None if end is None else places[end or start]))
        return found
