"""Cover a whole text with windows for extraction, and give each window its training labels."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from absa_ray.data.annotations import category_key
from absa_ray.data.records import CATEGORIES, OPINIONS, Aspect, Category, Sentence, Span
from absa_ray.text.windows import Evidence, Marks, ParsedText, Window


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


def marked_windows(sentence: Sentence, undecided: Collection[str] | None, per_sentence: bool = False) -> list[Window]:
    """Return the covering windows with their labels. A window's targets are the aspects that start in its own part.

    The text has no category but its own and, possibly, those with the keys `undecided`. None means possibly any.
    """
    text = ParsedText(sentence, per_sentence)
    aspects = sorted((text.words_of(aspect), index) for index, aspect in enumerate(sentence.aspects))
    places = [span for span, _ in aspects]
    links: dict[Span, list[Aspect]] = {}
    for span, index in aspects:  # several rows may give one aspect, each with some of its opinions
        links.setdefault(span, []).extend(sentence.aspects[index].opinions)
    evidence = sorted(_evidence(sentence, text), key=lambda one: one.span)
    worded, implicit = [one for one in evidence if not one.implicit], [one for one in evidence if one.implicit]
    starts = [one.span[0] for one in worded]
    undecided = None if undecided is None else frozenset([*undecided, *map(category_key, sentence.category_names)])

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
        nearby = worded[bisect_left(starts, low) : bisect_left(starts, high)]
        opinions = [one._replace(span=_within([one.span], low, high)[0]) for one in nearby]
        opinions += _implicit_within(implicit, low, first, last)
        present = [Category(one.category, one.label) for one in own]
        present += [
            Category(one.category, one.label)
            for one in opinions
            if not (one.named or one.partial) and first <= low + one.span[0] < last
        ]
        # In a text of several windows, a category without words cannot be assigned to any one window.
        present += sentence.categories * (len(parts) == 1)
        own_tags = tuple((word - low, begin, inside) for word, begin, inside in soft_tags if first <= word < last)
        marks = Marks(
            complete=sentence.complete,
            aspects=_within(_starting(places, low, high), low, high),
            evidence=tuple(opinions),
            links=tuple(_within(map(text.words_of, links[span]), low, high) for span, _ in members),
            categories=tuple(one.category for one in own),
            present=tuple(one for one in dict.fromkeys(present) if one.name) if CATEGORIES in sentence.complete else (),
            undecided=undecided,
            topic_vectors=tuple(one.topic_vector for one in own),
            soft_tags=None if sentence.soft_tags is None else own_tags,
        )
        targets, indices = _within((span for span, _ in members), low, high), tuple(index for _, index in members)
        window = replace(text.window(low, high), targets=targets, aspects=indices, own=(first - low, last - low))
        result.append(text.labelled(replace(window, marks=marks)))
    return result


def _evidence(sentence: Sentence, text: ParsedText) -> Iterator[Evidence]:
    """Yield every opinion of the text. Spans count the text's words."""
    for aspect in sentence.aspects:
        for one in aspect.opinions:
            yield Evidence(text.words_of(one), aspect.label, aspect.category, named=True)
    unnamed = [*sentence.unnamed_opinions, *(one for one in sentence.opinions if not one.label)]
    # Unless the data marks every opinion's words, an opinion that covers whole sentences has no known words.
    picked = not unnamed or OPINIONS in sentence.complete
    edges = set() if picked else {edge for span in text.window(0, text.size).own_sentences() for edge in span}
    for one in unnamed:
        span = text.words_of(one, limit=text.size)
        implicit = one.implicit or edges.issuperset(span)
        yield Evidence(span, one.label, one.category, False, implicit, topic_vector=one.topic_vector)


def _implicit_within(opinions: Iterable[Evidence], low: int, first: int, last: int) -> Iterator[Evidence]:
    """Yield the implicit opinions that overlap the words `first` to `last`, cut to those and counted from `low`."""
    for one in opinions:
        start, end = max(one.span[0], first), min(one.span[1], last)
        if start < end:
            yield one._replace(span=(start - low, end - low), partial=(start, end) != one.span)


def _starting(spans: Sequence[Span], low: int, high: int) -> Sequence[Span]:
    return spans[bisect_left(spans, (low, 0)) : bisect_left(spans, (high, 0))]


def _within(spans: Iterable[Span], low: int, high: int) -> tuple[Span, ...]:
    return tuple((first - low, min(last, high) - low) for first, last in spans if low <= first < high)
