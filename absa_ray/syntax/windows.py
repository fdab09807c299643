"""What a model sees: the words around some aspects, with their trees."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace
from itertools import accumulate

from absa_ray.data.cleaning import clean
from absa_ray.data.records import ROOT, Sentence, Span

WINDOW_WORDS = 100  # a text up to this long is one window; every benchmark sentence is
_FRAGMENT_WORDS = 4  # a sentence this short, such as "The soup?", takes in the next one
_WINDOW_ASPECTS = 64  # attention between aspects is quadratic


@dataclass(frozen=True, slots=True)
class Window:
    words: tuple[str, ...]
    spans: tuple[Span, ...]  # each word's offsets in the user's text
    spaced: tuple[bool, ...]  # whether a space comes before the word
    heads: tuple[int, ...]
    relations: tuple[str, ...]
    targets: tuple[Span, ...]  # each aspect's words, end exclusive, in the order of the text
    labels: tuple[str | None, ...]
    aspects: tuple[int, ...]  # each target's index among the sentence's aspects

    def unlabelled(self) -> "Window":
        return replace(self, labels=(None,) * len(self.labels))

    def text_and_spans(self) -> tuple[str, list[Span]]:
        """The clean text, and each word's offsets in it."""
        parts = [" " * spaced + word for word, spaced in zip(self.words, self.spaced)]
        ends = accumulate(map(len, parts))
        return "".join(parts), [(end - len(word), end) for word, end in zip(self.words, ends)]


def windows(sentence: Sentence) -> list[Window]:
    """Put each aspect in exactly one window. An aspect takes every word that it overlaps."""
    tree, text = sentence.tree, sentence.text
    if tree is None:
        raise ValueError("the sentence has not been parsed")
    size = len(tree.spans)
    starts, ends = [start for start, _ in tree.spans], [end for _, end in tree.spans]
    breaks = _sentence_breaks(tree.heads) if size > WINDOW_WORDS else [0, size]

    groups: dict[Span, list[tuple[Span, int]]] = {}
    for index, aspect in enumerate(sentence.aspects):
        first = min(bisect_right(ends, aspect.start), size - 1)
        target = first, max(bisect_left(starts, aspect.end), first + 1)
        groups.setdefault(_context(target, breaks), []).append((target, index))

    result = []
    for (low, high), members in groups.items():
        members.sort()
        words = tuple(clean(text[start:end]).text for start, end in tree.spans[low:high])
        spaced = tuple(
            word > low and any(map(str.isspace, text[ends[word - 1] : starts[word]])) for word in range(low, high)
        )
        heads = tuple(head - low if low <= head < high else ROOT for head in tree.heads[low:high])
        for offset in range(0, len(members), _WINDOW_ASPECTS):
            part = members[offset : offset + _WINDOW_ASPECTS]
            result.append(
                Window(
                    words,
                    tree.spans[low:high],
                    spaced,
                    heads,
                    tree.relations[low:high],
                    targets=tuple((first - low, last - low) for (first, last), _ in part),
                    labels=tuple(sentence.aspects[index].label for _, index in part),
                    aspects=tuple(index for _, index in part),
                )
            )
    return result


def _sentence_breaks(heads: tuple[int, ...]) -> list[int]:
    """The positions that no arc crosses, 0 and the length included."""
    change = [0] * (len(heads) + 1)
    for word, head in enumerate(heads):
        if head != ROOT:
            change[min(word, head) + 1] += 1
            change[max(word, head) + 1] -= 1
    return [position for position, crossing in enumerate(accumulate(change)) if not crossing]


def _context(target: Span, breaks: list[int]) -> Span:
    """The sentences that hold the target or, where those run on too long, a stretch around it."""
    first, last = target
    low, after = breaks[bisect_right(breaks, first) - 1], bisect_left(breaks, last)
    if breaks[after] - low <= _FRAGMENT_WORDS:
        after = min(after + 1, len(breaks) - 1)
    high = breaks[after]
    if high - low <= WINDOW_WORDS:
        return low, high
    # Stretches start at fixed steps, so that neighbouring aspects share one and the work stays linear.
    margin = WINDOW_WORDS // 4
    start = max(low, first - first % (2 * margin) - margin)
    return start, min(high, max(start + WINDOW_WORDS, last + margin // 2))
