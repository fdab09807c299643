"""Cover a whole text with windows for extraction, and give each window its training labels."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from absa_ray.data.annotations import category_key
from absa_ray.data.records import CATEGORIES, Aspect, Category, Sentence, Span
from absa_ray.text.windows import Marks, ParsedText, Window


def covering_windows(sentence: Sentence, per_sentence: bool = False) -> list[Window]:
    """Return windows without targets. Each word is in the `own` part of exactly one: the window of its context."""
    text = ParsedText(sentence, per_sentence)
    return [replace(text.window(low, high), own=(first - low, last - low)) for low, high, first, last in _parts(text)]


def _parts(text: ParsedText) -> Iterator[tuple[int, int, int, int]]:
    """Yield the bounds of each context, then the bounds of the run of words that have this context."""
    first = 0
    for context, words in groupby(text.contexts.of((word, word + 1)) for word in range(text.size)):
        last = first + len(list(words))
        yield *context, first, last
        first = last


def marked_windows(sentence: Sentence, categories: Collection[str], per_sentence: bool = False) -> list[Window]:
    """Return the covering windows with their labels. A window's targets are the aspects that start in its own part.

    `categories` has the keys of all categories in the sentence's data set.
    """
    text = ParsedText(sentence, per_sentence)
    aspects = sorted((text.words_of(aspect), index) for index, aspect in enumerate(sentence.aspects))
    places = [span for span, _ in aspects]
    links: dict[Span, list[Aspect]] = {}
    for span, index in aspects:  # several rows may give one aspect, each with some of its opinions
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
        # In a text of several windows, a category without an aspect cannot be assigned to any one window.
        present = [Category(one.category, one.label) for one in own] + list(sentence.categories) * (len(parts) == 1)
        own_tags = tuple((word - low, begin, inside) for word, begin, inside in soft_tags if first <= word < last)
        marks = Marks(
            complete=sentence.complete,
            aspects=_within(_starting(places, low, high), low, high),
            opinions=_within(_starting(opinions, low, high), low, high),
            links=tuple(_within(map(text.words_of, links[span]), low, high) for span, _ in members),
            categories=tuple(one.category for one in own),
            present=tuple(one for one in present if one.name) if CATEGORIES in sentence.complete else (),
            absent=absent,
            soft_tags=None if sentence.soft_tags is None else own_tags,
        )
        targets, indices = _within((span for span, _ in members), low, high), tuple(index for _, index in members)
        window = replace(text.window(low, high), targets=targets, aspects=indices, own=(first - low, last - low))
        result.append(text.labelled(replace(window, marks=marks)))
    return result


def _starting(spans: Sequence[Span], low: int, high: int) -> Sequence[Span]:
    return spans[bisect_left(spans, (low, 0)) : bisect_left(spans, (high, 0))]


def _within(spans: Iterable[Span], low: int, high: int) -> tuple[Span, ...]:
    return tuple((first - low, min(last, high) - low) for first, last in spans if low <= first < high)
