"""What a model sees: the words around some aspects, with their trees."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from absa_ray.data.cleaning import clean
from absa_ray.data.records import ROOT, Sentence, Span
from absa_ray.syntax.context import WINDOW_WORDS, Contexts
from absa_ray.syntax.passages import in_groups

_WINDOW_ASPECTS = 64  # attention between aspects is quadratic
_WINDOW_CELLS = 2 * _WINDOW_ASPECTS * WINDOW_WORDS
_WORD_CHARACTERS = 5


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
        """The clean text, and each word's offsets in it. The words of one token, as in French "du", share theirs."""
        parts, spans, size = [], list[Span](), 0
        for at, (word, spaced) in enumerate(zip(self.words, self.spaced)):
            if not (at and self.spans[at] == self.spans[at - 1]):
                parts.append(" " * spaced + word)
                size += len(parts[-1])
            spans.append((size - len(word), size))
        return "".join(parts), spans


def windows(sentence: Sentence) -> list[Window]:
    """Put each aspect in exactly one window. An aspect takes every word that it overlaps."""
    tree, text = sentence.tree, sentence.text
    if tree is None:
        raise ValueError("the sentence has not been parsed")
    size = len(tree.spans)
    starts, ends = [start for start, _ in tree.spans], [end for _, end in tree.spans]
    contexts = Contexts(tree.heads)

    groups: dict[Span, list[tuple[Span, int]]] = {}
    for index, aspect in enumerate(sentence.aspects):
        first = min(bisect_right(ends, aspect.start), size - 1)
        target = first, min(max(bisect_left(starts, aspect.end), first + 1), first + WINDOW_WORDS)
        groups.setdefault(contexts.of(target), []).append((target, index))

    result = []
    for (low, high), members in groups.items():
        members.sort()
        words = tuple(clean(text[start:end]).text for start, end in tree.spans[low:high])
        spaced = tuple(
            word > low and any(map(str.isspace, text[ends[word - 1] : starts[word]])) for word in range(low, high)
        )
        heads = tuple(head - low if low <= head < high else ROOT for head in tree.heads[low:high])
        for part in _shares(members, breadth(words)):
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


def breadth(words: Sequence[str]) -> int:
    """In words of the usual length. An encoder may cut a long word into a piece for each character."""
    return max(len(words), sum(map(len, words)) // _WORD_CHARACTERS)


def _shares(members: list[tuple[Span, int]], words: int) -> Iterator[list[tuple[Span, int]]]:
    """A model's memory follows a window's breadth times its aspects, or times their words."""
    for offset in range(0, len(members), _WINDOW_ASPECTS):
        some = members[offset : offset + _WINDOW_ASPECTS]
        yield from in_groups(some, lambda member: (member[0][1] - member[0][0]) * words, _WINDOW_CELLS)
