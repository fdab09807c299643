"""Group mentions into topics: first the spellings of a term, then terms that mean nearly the same."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from absa_ray.data.spans.cleaning import normalised

OTHER = "other"
SYNONYM = 0.63  # the least cosine similarity of two terms in one topic
RELATED = 0.3  # the least cosine similarity between a term and the name of a user's open topic
MOST_TOPICS = 200
_LEAST_SHARE = 0.0005  # to start a topic, a term needs this share of the mentions, and at least two
_ARTICLE = re.compile(r"^(the|an?|this|these|my|its|their) (?=\S)")
_PLURALS = (("ies$", "y"), ("s$", ""), ("(?<=[sxzho])es$", ""))

Embed = Callable[[Sequence[str]], np.ndarray]


@dataclass(frozen=True)
class Grouping:
    """The user's own topics. Each takes the terms listed for it, and their near-synonyms.

    An open topic is one that has a row without a term. It also takes any term related to its name.
    """

    terms: dict[str, str]  # each term as the user wrote it, with its topic
    open_topics: tuple[str, ...] = ()

    @property
    def topics(self) -> list[str]:
        return list(dict.fromkeys([*self.open_topics, *self.terms.values()]))


def spelling(term: str) -> str:
    return _ARTICLE.sub("", normalised(term).text.casefold())


def spelling_key(term: str) -> str:
    """Return a key that is the same for "set up", "Set-up" and "setup"."""
    return re.sub(r"[\s'’-]", "", spelling(term)) or term


def _stem(key: str, known: set[str]) -> str:
    """Return a plural's singular if that is `known` too. Otherwise the word stays as it is, as "lens" must."""
    singulars = (re.sub(ending, rest, key) for ending, rest in _PLURALS)
    return next((_stem(one, known) for one in singulars if one != key and one in known and len(one) > 1), key)


def assign(terms: Sequence[str], embed: Embed, grouping: Grouping | None = None) -> dict[str, str]:
    """Return each term's topic, in time linear in the distinct terms. `terms` has an item for each mention."""
    counts, listed = Counter(terms), grouping.terms if grouping else {}
    named = {name: name for name in (grouping.topics if grouping else ()) if name != OTHER}
    keys = {term: spelling_key(term) for term in (*counts, *listed, *named)}
    known = set(keys.values())
    stems = {term: _stem(key, known) for term, key in keys.items()}
    spellings: dict[str, Counter[str]] = {}
    for term, count in counts.items():
        spellings.setdefault(stems[term], Counter())[spelling(term)] += count
    order = sorted(spellings, key=lambda stem: (-spellings[stem].total(), stem))
    names = [min(spellings[stem].items(), key=lambda item: (-item[1], item[0]))[0] for stem in order]
    if grouping is None:
        topics = dict(zip(order, _discovered(names, [spellings[stem].total() for stem in order], embed)))
        return {term: topics[stems[term]] for term in counts}

    # The user's grouping comes first: for the term's own spelling, then for its singular or plural.
    anchors = named | listed
    by_key, by_stem = ({form[term]: topic for term, topic in anchors.items()} for form in (keys, stems))
    unlisted = {stem: name for stem, name in zip(order, names) if stem not in by_stem}
    by_stem |= dict(zip(unlisted, _nearest(list(unlisted.values()), anchors, grouping.open_topics, embed)))
    return {term: by_key.get(keys[term]) or by_stem[stems[term]] for term in counts}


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


def _nearest(names: list[str], anchors: dict[str, str], open_topics: Sequence[str], embed: Embed) -> list[str]:
    vectors, anchors = embed(names), {term: topic for term, topic in anchors.items() if topic != OTHER}
    synonyms = _closest(vectors, embed(list(anchors)), list(anchors.values()), SYNONYM)
    open_topics = [topic for topic in open_topics if topic != OTHER]
    related = _closest(vectors, embed(open_topics), open_topics, RELATED)
    return [first or second or OTHER for first, second in zip(synonyms, related)]


def _closest(vectors: np.ndarray, targets: np.ndarray, topics: Sequence[str], least: float) -> list[str | None]:
    if not topics:
        return [None] * len(vectors)
    blocks = (vectors[start : start + 1024] @ targets.T for start in range(0, len(vectors), 1024))
    return [topics[row.argmax()] if row.max() >= least else None for block in blocks for row in block]
