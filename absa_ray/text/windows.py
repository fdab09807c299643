"""What a model sees: the words around some aspects, with their trees."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from absa_ray.data.records import ROOT, USUAL_LABELS, Aspect, Category, LabelSet, Sentence, Span
from absa_ray.data.spans.cleaning import clean
from absa_ray.data.spans.markup import rendered
from absa_ray.text.context import WINDOW_WORDS, Contexts
from absa_ray.text.passages import in_groups
from absa_ray.text.tokens import line_starts, sentence_starts

_WINDOW_ASPECTS = 64  # attention between aspects is quadratic
_WINDOW_CELLS = 2 * _WINDOW_ASPECTS * WINDOW_WORDS
_WORD_CHARACTERS = 5


@dataclass(frozen=True, slots=True)
class Marks:
    """What a text's labels say about one of its windows, in that window's words."""

    complete: frozenset[str]
    aspects: tuple[Span, ...]
    opinions: tuple[Span, ...]
    links: tuple[tuple[Span, ...], ...]  # each target's opinions
    categories: tuple[str | None, ...]  # each target's
    present: tuple[Category, ...]  # known to be in its own words
    absent: frozenset[str]  # the keys of those that are known not to be
    soft_tags: tuple[tuple[int, float, float], ...] | None = None  # a teacher's: the word, to open and to go on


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
    own: Span | None = None  # in finding, the words that it answers for; the rest are context
    marks: Marks | None = None
    lines: frozenset[int] = frozenset()  # the words that open one
    label_set: LabelSet = USUAL_LABELS
    scores: tuple[tuple[float, ...], ...] | None = None  # if a teacher labelled it: each target's probabilities

    @property
    def own_words(self) -> Span:
        return self.own or (0, len(self.words))

    def sentence_starts(self) -> list[bool]:
        """By rule, whatever the parser thought."""
        return [starts or at in self.lines for at, starts in enumerate(sentence_starts(self.words, self.spaced))]

    def unlabelled(self) -> "Window":
        return replace(self, labels=(None,) * len(self.labels), marks=None, scores=None)

    def text_and_spans(self) -> tuple[str, list[Span]]:
        """The clean text, and each word's offsets in it. The words of one token, as in French "du", share theirs."""
        parts, spans, size = [], list[Span](), 0
        for at, (word, spaced) in enumerate(zip(self.words, self.spaced)):
            if not (at and self.spans[at] == self.spans[at - 1]):
                parts.append(" " * spaced + word)
                size += len(parts[-1])
            spans.append((size - len(word), size))
        return "".join(parts), spans


class ParsedText:
    def __init__(self, sentence: Sentence, per_sentence: bool) -> None:
        if sentence.tree is None:
            raise ValueError("the sentence has not been parsed")
        self.text, self.tree, self.size = sentence.text, sentence.tree, len(sentence.tree.spans)
        self._starts, self._ends = [start for start, _ in self.tree.spans], [end for _, end in self.tree.spans]
        self._sentence = sentence
        self._lines = line_starts(self.text, self.tree.spans)
        self.contexts = Contexts(self.tree.heads, per_sentence)

    def words_of(self, aspect: Aspect) -> Span:
        """Every word that it overlaps."""
        first = min(bisect_right(self._ends, aspect.start), self.size - 1)
        return first, min(max(bisect_left(self._starts, aspect.end), first + 1), first + WINDOW_WORDS)

    def window(self, low: int, high: int) -> Window:
        """Without targets."""
        text, tree, starts, ends = self.text, self.tree, self._starts, self._ends
        typed = [text[start:end] for start, end in tree.spans[low:high]]
        words = tuple([word if word.isascii() and word.isalnum() else clean(word).text for word in typed])
        gaps = [text[ends[word - 1] : starts[word]] if word > low else "" for word in range(low, high)]
        spaced = tuple([gap == " " or (gap != "" and any(map(str.isspace, rendered(f"a{gap}").text))) for gap in gaps])
        heads = tuple(head - low if low <= head < high else ROOT for head in tree.heads[low:high])
        lines = frozenset(word - low for word in self._lines.intersection(range(low, high)))
        syntax = tree.spans[low:high], spaced, heads, tree.relations[low:high]
        return Window(words, *syntax, (), (), (), lines=lines, label_set=self._sentence.label_set)

    def labelled(self, window: Window) -> Window:
        sentence = self._sentence
        own = [sentence.aspects[index] for index in window.aspects]
        labels = tuple(one.label if sentence.label_set.is_scored(one.label) else None for one in own)
        scores = None if sentence.soft_tags is None else tuple(one.scores for one in own)
        return replace(window, labels=labels, scores=scores)


def windows(sentence: Sentence, per_sentence: bool = False) -> list[Window]:
    """Put each aspect in exactly one window. With `per_sentence`, no window holds a neighbouring sentence."""
    text = ParsedText(sentence, per_sentence)
    groups: dict[Span, list[tuple[Span, int]]] = {}
    for index, aspect in enumerate(sentence.aspects):
        low, high = text.contexts.of(target := text.words_of(aspect))
        groups.setdefault((low, high), []).append(((target[0] - low, target[1] - low), index))
    return [
        text.labelled(part)
        for context, members in groups.items()
        for part in with_targets(text.window(*context), sorted(members))
    ]


def with_targets(window: Window, members: list[tuple[Span, int]]) -> Iterator[Window]:
    """As many copies as its targets need. Each member is a target and its aspect's index."""
    for part in _shares(members, breadth(window.words)):
        targets, aspects = zip(*part)
        yield replace(window, targets=targets, labels=(None,) * len(part), aspects=aspects)


def breadth(words: Sequence[str]) -> int:
    """In words of the usual length. An encoder may cut a long word into a piece for each character."""
    return max(len(words), sum(map(len, words)) // _WORD_CHARACTERS)


def _shares(members: list[tuple[Span, int]], words: int) -> Iterator[list[tuple[Span, int]]]:
    """A model's memory follows a window's breadth times its aspects, or times their words."""
    for offset in range(0, len(members), _WINDOW_ASPECTS):
        some = members[offset : offset + _WINDOW_ASPECTS]
        yield from in_groups(some, lambda member: (member[0][1] - member[0][0]) * words, _WINDOW_CELLS)
