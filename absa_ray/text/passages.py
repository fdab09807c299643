"""Limit how much text a parser gets at once: tokenizers and parsers can take quadratic time on long inputs."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from absa_ray.data.records import Span

LONGEST_PASSAGE = 2000  # characters
LONGEST_RUN = 200  # characters without a space
CHARACTERS_AT_ONCE = 12_000

_TOO_LONG_A_RUN = re.compile(rf"(?<![^ ])[^ ]{{{LONGEST_RUN + 1}}}")
_PLACES_TO_CUT = [re.compile(f".*{end}") for end in (r"(?:[.!?…][\"')]? |[。！？])", "[,;:] ", "[ ，、]")]  # best first

T = TypeVar("T")


def passages(text: str) -> Iterator[Span]:
    """Cut a clean text into passages. Each ends at the end of a sentence, if its second half has one."""
    start = 0
    while start < len(text):
        ahead = text[start : start + LONGEST_PASSAGE + 1]
        run = _TOO_LONG_A_RUN.search(ahead)
        size = min(run.end() - 1 if run else len(ahead), LONGEST_PASSAGE)
        if size < len(ahead):
            earliest = run.start() + LONGEST_RUN // 2 if run and size < LONGEST_PASSAGE else size // 2
            cuts = (place.match(ahead, earliest, size) for place in _PLACES_TO_CUT)
            size = next((cut.end() for cut in cuts if cut), size)
        yield start, start + len(ahead[:size].rstrip(" "))
        start += size + (ahead[size : size + 1] == " ")


def in_groups(items: Iterable[T], size: Callable[[T], int], limit: int) -> Iterator[list[T]]:
    """Group consecutive items so that each group's total size is within `limit`. A larger item is a group alone."""
    group, total = list[T](), 0
    for item in items:
        if group and total + size(item) > limit:
            yield group
            group, total = [], 0
        group.append(item)
        total += size(item)
    if group:
        yield group
