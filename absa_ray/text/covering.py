"""Windows over all of a text, for finding its aspects, and what its labels say about each."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from absa_ray.data.annotations import category_key
from absa_ray.data.records import CATEGORIES, Aspect, Category, Sentence, Span
from absa_ray.text.windows import Marks, ParsedText, Window


def covering_windows(sentence: Sentence, per_sentence: bool = False) -> list[Window]:
    """Without targets. Each word is in the `own` part of exactly one, the one that would judge it as an aspect."""
    text = ParsedText(sentence, per_sentence)
    return [replace(text.window(low, high), own=(first - low, last - low)) for low, high, first, last in _parts(text)]


def _parts(text: ParsedText) -> Iterator[tuple[int, int, int, int]]:
    first = 0
    for context, words in groupby(text.contexts.of((word, word + 1)) for word in range(text.size)):
        last = first + len(list(words))
        yield *context, first, last
        first = last


def marked_windows(sentence: Sentence, categories: Collection[str], per_sentence: bool = False) -> list[Window]:
    """The same windows, with the aspects that start in their own parts. `categories`: the keys that its source uses."""
    text = ParsedText(sentence, per_sentence)
    aspects = sorted((text.words_of(aspect), index) for index, aspect in enumerate(sentence.aspects))
    places = [span for span, _ in aspects]
    links: dict[Span, list[Aspect]] = {}
    for span, index in aspects:  # rows that give one aspect may each have some of its opinions
        links.setdefault(span, []).extend(sentence.aspects[index].opinions)
    linked = [opinion for opinions in links.values() for opinion in opinions]
    opinions = sorted({text.words_of(opinion) for opinion in (*linked, *sentence.opinions)})
    named = set(map(category_key, sentence.category_names))
    absent = frozenset(categories) - named if CATEGORIES in sentence.complete else frozenset()

    soft = [(text.words_of(Aspect("", tag.start, tag.end)), tag) for tag in sentence.soft_tags or ()]
    soft_tags = [
        (word, tag.begin, tag.inside) if word == first else (word, 0.0, tag.begin + tag.inside)
        for (first, last), tag in soft  # the teacher's word may be several of the student's
        for word in range(first, last)
    ]

    parts, result = list(_parts(text)), []
    for low, high, first, last in parts:
        members = aspects[bisect_left(places, (first, 0)) : bisect_left(places, (last, 0))]
        own = [sentence.aspects[index] for _, index in members]
        # Of a long text's categories, a window is known to hold only those of its own aspects.
        present = [Category(one.category, one.label) for one in own] + list(sentence.categories) * (len(parts) == 1)
        taught = tuple((word - low, begin, inside) for word, begin, inside in soft_tags if first <= word < last)
        marks = Marks(
            complete=sentence.complete,
            aspects=_within(_starting(places, low, high), low, high),
            opinions=_within(_starting(opinions, low, high), low, high),
            links=tuple(_within(map(text.words_of, links[span]), low, high) for span, _ in members),
            categories=tuple(one.category for one in own),
            present=tuple(one for one in present if one.name) if CATEGORIES in sentence.complete else (),
            absent=absent,
            soft_tags=None if sentence.soft_tags is None else taught,
        )
        targets, indices = _within((span for span, _ in members), low, high), tuple(index for _, index in members)
        window = replace(text.window(low, high), targets=targets, aspects=indices, own=(first - low, last - low))
        result.append(text.labelled(replace(window, marks=marks)))
    return result


def _starting(spans: Sequence[Span], low: int, high: int) -> Sequence[Span]:
    return spans[bisect_left(spans, (low, 0)) : bisect_left(spans, (high, 0))]


def _within(spans: Iterable[Span], low: int, high: int) -> tuple[Span, ...]:
    return tuple((first - low, min(last, high) - low) for first, last in spans if low <= first < high)
