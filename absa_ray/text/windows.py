"""Windows, the input of every model: the words around some aspects (the targets), with their dependency trees."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from absa_ray.data.records import ROOT, USUAL_LABELS, Aspect, Category, LabelSet, Sentence, Span
from absa_ray.data.spans.cleaning import clean
from absa_ray.data.spans.markup import rendered
from absa_ray.text.context import WINDOW_WORDS, Contexts
from absa_ray.text.passages import in_groups
from absa_ray.text.tokens import line_starts, sentence_starts

_WINDOW_ASPECTS = 64  # attention between aspects is quadratic
_WINDOW_CELLS = 2 * _WINDOW_ASPECTS * WINDOW_WORDS  # the limit on a window's breadth times its targets' words
_WORD_CHARACTERS = 5  # the length of a typical word


class Evidence(NamedTuple):
    """The words of a gold opinion in a window, with the opinion's label and category."""

    span: Span
    label: str | None
    category: str | None
    named: bool  # whether it is about a named aspect
    implicit: bool = False  # it is somewhere in `span`, which consists of whole sentences
    partial: bool = False  # it is implicit, and may be in another window instead
    topic_vector: str | None = None


@dataclass(frozen=True, slots=True)
class Marks:
    """An extractor's training labels for one window. Spans count the window's words."""

    complete: frozenset[str]  # the kinds of annotation that are marked completely
    aspects: tuple[Span, ...]
    evidence: tuple[Evidence, ...]
    links: tuple[tuple[Span, ...], ...]  # each target's opinions
    categories: tuple[str | None, ...]  # each target's category
    present: tuple[Category, ...]  # the categories known to be in the window's own words
    undecided: frozenset[str] | None  # the keys of the categories that are not known to be absent; None means all
    topic_vectors: tuple[str | None, ...] = ()  # each target's, from a teacher
    soft_tags: tuple[tuple[int, float, float], ...] | None = None  # a teacher's (word, begin, inside) probabilities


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
    own: Span | None = None  # in extraction, the words that this window tags; the rest are context
    marks: Marks | None = None
    lines: frozenset[int] = frozenset()  # the words that start a line
    label_set: LabelSet = USUAL_LABELS
    scores: tuple[tuple[float, ...], ...] | None = None  # in pseudo-labels, each target's label probabilities
    source: str | None = None  # in a pool, the name of the text's data set

    @property
    def own_words(self) -> Span:
        return self.own or (0, len(self.words))

    def sentence_starts(self) -> list[bool]:
        """Tell, for each word, whether it starts a sentence. Rules decide this, not the parser."""
        return [starts or at in self.lines for at, starts in enumerate(sentence_starts(self.words, self.spaced))]

    def own_sentences(self) -> list[Span]:
        """Return the sentences of its own words. A sentence that goes beyond those is cut short."""
        (first, last), starts = self.own_words, self.sentence_starts()
        return list(pairwise([first, *(at for at in range(first + 1, last) if starts[at]), last]))

    @property
    def complains(self) -> bool:
        """Whether any of its gold aspects or opinions is a complaint."""
        opinions = (one.label for one in self.marks.evidence) if self.marks else ()
        return any(map(self.label_set.is_complaint, {*self.labels, *opinions}))

    def unlabelled(self) -> "Window":
        return replace(self, labels=(None,) * len(self.labels), marks=None, scores=None)

    def text_and_spans(self) -> tuple[str, list[Span]]:
        """Return the clean text and each word's offsets in it. The words of a contraction, as in "du", share theirs."""
        parts, spans, size = [], list[Span](), 0
        for at, (word, spaced) in enumerate(zip(self.words, self.spaced)):
            if not (at and self.spans[at] == self.spans[at - 1]):
                parts.append(" " * spaced + word)
                size += len(parts[-1])
            spans.append((size - len(word), size))
        return "".join(parts), spans


class ParsedText:
    """A parsed sentence, from which windows are cut."""

    def __init__(self, sentence: Sentence, per_sentence: bool) -> None:
        if sentence.tree is None:
            raise ValueError("the sentence has not been parsed")
        self.text, self.tree, self.size = sentence.text, sentence.tree, len(sentence.tree.spans)
        self._starts, self._ends = [start for start, _ in self.tree.spans], [end for _, end in self.tree.spans]
        self._sentence = sentence
        self._lines = line_starts(self.text, self.tree.spans)
        self.contexts = Contexts(self.tree.heads, per_sentence)

    def words_of(self, aspect: Aspect, limit: int = WINDOW_WORDS) -> Span:
        """Return the range of words that an aspect overlaps, which is at most `limit` long."""
        first = min(bisect_right(self._ends, aspect.start), self.size - 1)
        return first, min(max(bisect_left(self._starts, aspect.end), first + 1), first + limit)

    def window(self, low: int, high: int) -> Window:
        """Return the window of the words from `low` to `high`, without targets."""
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
        return replace(window, labels=labels, scores=scores, source=sentence.source)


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
    """Yield copies of the window that share out `members`, each of which is a target and its aspect's index.

    The shares bound a model's memory, which grows with the window's breadth times its targets or their words.
    """
    words = breadth(window.words)
    for offset in range(0, len(members), _WINDOW_ASPECTS):
        some = members[offset : offset + _WINDOW_ASPECTS]
        for part in in_groups(some, lambda member: (member[0][1] - member[0][0]) * words, _WINDOW_CELLS):
            targets, aspects = zip(*part)
            yield replace(window, targets=targets, labels=(None,) * len(part), aspects=aspects)


def breadth(words: Sequence[str]) -> int:
    """Return the size in words of typical length. An encoder may cut a long word into one token per character."""
    return max(len(words), sum(map(len, words)) // _WORD_CHARACTERS)
