"""Group mentions into topics: by their terms' spellings and near-synonyms, and then by their context."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from absa_ray.bundle.manifest import TopicCorrection
from absa_ray.inference.topics import FITS, OTHER, Embed, Fit, MentionText, best_topic, fits, takes_verdicts
from absa_ray.insights.grouping import OVERALL, Grouping
from absa_ray.insights.product_names import ProductNames
from absa_ray.insights.spellings import keys_and_stems, same_spelling, spelling, spelling_key
from absa_ray.tasks.unnamed_opinions import FUNCTION_WORDS

SYNONYM = 0.63  # the least cosine similarity of two terms in one topic
ABOUT_A_TERM = 0.5  # the least cosine between an unnamed opinion and the name of a topic that is made of terms
WITH_A_TERM = 0.2  # likewise, if the opinion contains one of those terms
MOST_TOPICS = 200
_LEAST_SHARE = 0.0005  # to start a topic, a term needs this share of the mentions, and at least two
# A term that has only such words names no subject. "Works" says that the whole product does.
_NO_SUBJECT = FUNCTION_WORDS | {"up", "out", "off", "down", "back", "all", "everything", "made", "get", "got", "job"}
_NO_SUBJECT |= {"work", "works", "worked", "working"}


def place(
    mentions: pd.DataFrame,
    embed: Embed,
    grouping: Grouping | None,
    *,
    learnt: bool,
    products: ProductNames | None = None,
    corrections: Mapping[str, TopicCorrection] | None = None,
) -> pd.DataFrame:
    """Add each mention's `topic`, and `by_term`, which tells whether a list of terms decided that.

    The context of a mention is its `topic_vector` if `learnt`, and otherwise its `quote`.
    """
    named = mentions["term"] != ""
    by_term = assign(mentions["term"][named].tolist(), embed, grouping, products)
    topic = mentions["term"].map(by_term).astype(object)
    mentions = mentions.assign(by_term=topic.notna())
    if grouping:  # an unlisted term that spells a topic's name or description needs neither a synonym nor its context
        terms = set(mentions["term"][named])
        unlisted = terms - same_spelling(terms, grouping.terms).keys()
        spelt = same_spelling(unlisted, {text: one.name for one in grouping.described for text in one})
        mentions.loc[mentions["term"].isin(list(spelt)), "by_term"] = False
        topic = mentions["term"].map(by_term | spelt).astype(object)
    rest = mentions[topic.isna()]
    corrections = corrections if grouping and learnt else None
    grouping = grouping or Grouping({name: name for name in by_term.values()}, (OVERALL,))
    words = (term or next(iter(opinions), "") for term, opinions in zip(rest["term"], rest["words"]))
    texts = list(map(MentionText, words, rest["topic_vector"] if learnt else map(str, rest["quote"])))
    of_terms = {spelling_key(term): name for term, name in (grouping.terms | by_term).items() if name != OVERALL}
    evidence = (
        None if term else _topics_in(own.words or str(quote), of_terms)
        for term, own, quote in zip(rest["term"], texts, rest["quote"])
    )
    topic[rest.index] = list(
        _by_context(fits(texts, grouping.described, embed, learnt=learnt, corrections=corrections), evidence, grouping)
    )
    return mentions.assign(topic=topic).drop(columns="topic_vector")


def _topics_in(text: str, of_terms: dict[str, str]) -> set[str]:
    """Return the topics of the terms, of one or two words, that are in the text. `of_terms` is by `spelling_key`."""
    words = re.findall(r"\w+", text.casefold())
    return {of_terms[key] for key in (*words, *map("".join, pairwise(words))) if key in of_terms}


def _by_context(fitted: Iterable[Fit], evidence: Iterable[set[str] | None], grouping: Grouping) -> Iterator[str]:
    """Yield each mention's topic. `evidence` has None for an aspect, which may join only an open topic.

    For an unnamed opinion it has the topics whose terms the opinion contains, as "stopped working" contains "working".
    """
    topics = [topic.name for topic in grouping.described]
    is_open = np.array([topic in grouping.open_topics for topic in topics], bool)
    for_verdicts = is_open & np.array(list(map(takes_verdicts, grouping.described)), bool)
    of_aspects, of_opinions = np.where(is_open, FITS, np.inf), np.where(is_open, FITS, ABOUT_A_TERM)
    overall = next((one.name for one in grouping.described if OVERALL in map(str.casefold, one)), OTHER)
    for contained, fit in zip(evidence, fitted):
        near = [at for at in np.flatnonzero(fit.cosines >= WITH_A_TERM) if topics[at] in contained] if contained else []
        if near:
            yield topics[max(near, key=fit.cosines.__getitem__)]
        elif (best := best_topic(fit, of_aspects if contained is None else of_opinions, for_verdicts)) is not None:
            yield topics[best]
        else:
            yield OTHER if contained is None else overall


def assign(
    terms: Sequence[str], embed: Embed, grouping: Grouping | None = None, products: ProductNames | None = None
) -> dict[str, str]:
    """Return the topic of each term that needs no context, in time linear in the distinct terms.

    `terms` has an item for each mention. A `grouping` decides only the terms that it lists, and their synonyms.
    """
    counts = Counter(terms)
    _, stems = keys_and_stems(counts)
    spellings: dict[str, Counter[str]] = {}
    for term, count in counts.items():
        spellings.setdefault(stems[term], Counter())[spelling(term)] += count
    order = sorted(spellings, key=lambda stem: (-spellings[stem].total(), stem))
    names = {stem: min(spellings[stem].items(), key=lambda item: (-item[1], item[0]))[0] for stem in order}
    if grouping is None:
        whole = products or ProductNames()
        parts = [stem for stem in order if names[stem] not in whole and not set(names[stem].split()) <= _NO_SUBJECT]
        found = _discovered([names[stem] for stem in parts], [spellings[stem].total() for stem in parts], embed)
        topics = dict(zip(parts, found))
        return {term: topics.get(stems[term], OVERALL) for term in counts}

    anchors = {name: name for name in grouping.topics if name not in (OTHER, *grouping.open_topics)} | grouping.terms
    listed, nearest = same_spelling(counts, anchors), dict[str, str | None]()
    if anchors := {term: topic for term, topic in anchors.items() if topic not in (OTHER, OVERALL)}:
        unlisted = list(dict.fromkeys(stems[term] for term in counts if term not in listed))
        vectors = embed([names[stem] for stem in unlisted])
        nearest = dict(zip(unlisted, _closest(vectors, embed(list(anchors)), list(anchors.values()), SYNONYM)))
    return {term: topic for term in counts if (topic := listed.get(term) or nearest.get(stems[term]))}


def _discovered(names: list[str], counts: list[int], embed: Embed) -> list[str]:
    """Return each term's topic. From the commonest down, a term starts a topic unless a near-synonym has started one.

    A term is compared only with each topic's first term, so no chain leads from "screen" via "display" to "show".
    """
    vectors, heads, least = embed(names), list[int](), max(2, _LEAST_SHARE * sum(counts))
    for at, count in enumerate(counts):
        if count < least or len(heads) == MOST_TOPICS:
            break
        if not (vectors[heads] @ vectors[at] >= SYNONYM).any():
            heads.append(at)
    nearest = _closest(vectors, vectors[heads], [names[at] for at in heads], SYNONYM)
    commonest: dict[str | None, str] = {None: OTHER}
    return [commonest.setdefault(head, name) for head, name in zip(nearest, names)]


def _closest(vectors: np.ndarray, targets: np.ndarray, topics: Sequence[str], least: float) -> list[str | None]:
    if not topics:
        return [None] * len(vectors)
    blocks = (vectors[start : start + 1024] @ targets.T for start in range(0, len(vectors), 1024))
    return [topics[row.argmax()] if row.max() >= least else None for block in blocks for row in block]
