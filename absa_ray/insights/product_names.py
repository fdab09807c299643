"""Find the words with which reviewers name the product as a whole: "item", "hotel" or a brand. They name no part."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from absa_ray.data.vectors import unpacked
from absa_ray.inference.topics import FITS, Embed
from absa_ray.insights.spellings import spelling
from absa_ray.models.extractor.topics import GENERAL

_ANY_PRODUCT = re.compile(r"(product|item|thing|stuff|unit|device|purchase|buy|one|company|brand|experience)s?")
_SOFTWARE = ("app", "apps", "application")
_AS_A_NAME = 0.15  # the least mean cosine with GENERAL for a proper noun; other terms need FITS
_LEAST_MENTIONS, _SAMPLE = 5, 200  # of a term, to judge it by
_COMMON = 0.01  # of the texts
_TEXTS = 20_000  # that are read
_DETERMINERS = ("the", "this", "these")
_INSIDE_A_SENTENCE = re.compile(r"(?<=[a-z,] )\w+")


class ProductNames:
    def __init__(self, terms: Collection[str] = ()) -> None:
        self.terms = frozenset(terms)  # as `spelling` gives them

    def __contains__(self, term: str) -> bool:
        return (spelt := spelling(term)) in self.terms or bool(_ANY_PRODUCT.fullmatch(spelt))

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        names = [*map(re.escape, sorted(self.terms, key=lambda term: (-len(term), term))), "product|item|unit|device"]
        return re.compile(rf"\b(?:(?:the|an?|this|these|my|your|our) )?(?:{'|'.join(names)})s?\b", re.IGNORECASE)

    def masked(self, text: str) -> str:
        """Put "it" for each name, so that complaints are not alike merely for naming the same product."""
        return self._pattern.sub("it", text)


def product_names(mentions: pd.DataFrame, texts: pd.Series, groups: Iterable[str], embed: Embed) -> ProductNames:
    """Return the terms that reviewers point at with "this", and those whose mentions the model places near GENERAL.

    GENERAL is the topic that a model learns for the whole product. A proper noun, or a word of a group's name, needs
    to be less near it. A common proper noun is a name unless its mentions say otherwise, as those of "Bluetooth" do.
    """
    named, sample = mentions[mentions["term"] != ""], texts.sample(min(_TEXTS, len(texts)), random_state=0).tolist()
    proper = _proper_nouns(sample)
    hinted = {*proper, *(word for group in groups for word in (spelling(group), *spelling(group).split()))}
    spelt = named["term"].map({term: spelling(term) for term in set(named["term"])})
    [general], is_name = embed([GENERAL]), {word: share >= _COMMON for word, share in proper.items()}
    for term, vectors in named["topic_vector"].dropna().groupby(spelt):
        if len(vectors) >= _LEAST_MENTIONS:
            cosine = np.mean(unpacked(vectors.tolist()[:_SAMPLE]) @ general)
            is_name[term] = cosine >= (_AS_A_NAME if term in hinted else FITS)
    if spelt.mode().isin(_SOFTWARE).any():  # otherwise the app is a part, as that of headphones is
        is_name |= dict.fromkeys(_SOFTWARE, True)
    aspects = (spelt.value_counts() * len(sample) / max(len(texts), 1)).to_dict()
    return ProductNames({*filter(is_name.get, is_name), *_pointed_at(sample, aspects)})


def _pointed_at(texts: Sequence[str], aspects: Mapping[str, float]) -> Iterator[str]:
    """Yield the terms that often follow "this" in place of "the": "this hotel" is common, and "this room" rare.

    `aspects` has how often each term is an aspect in these texts.
    """
    uses, after = Counter[str](), Counter[tuple[str, str]]()
    for words in (re.findall(r"\w+|\S", text.casefold()) for text in texts):
        uses.update(words)
        # In "this Bluetooth headset", it is the headset that is pointed at.
        triples = zip(words, words[1:], [*words[2:], ""])
        after.update(
            one[:2] for one in triples if one[0] in _DETERMINERS and aspects.get(one[2], 0) < _LEAST_MENTIONS * 4
        )
    for term, count in aspects.items():
        pointed, plain = after["this", term] + after["these", term] * term.endswith("s"), after["the", term]
        # A verb, as in "this works", hardly ever follows "the". The "up" of "set this up" is hardly ever an aspect.
        if max(_LEAST_MENTIONS, plain / 2) <= pointed <= 6 * plain and count >= max(_LEAST_MENTIONS, uses[term] / 8):
            yield term


def _proper_nouns(texts: Sequence[str]) -> dict[str, float]:
    """Return the words that mostly have a capital inside a sentence, each with its share of the texts.

    Short words in capitals, such as PIN, are left out.
    """
    words = Counter(word for text in texts for word in set(_INSIDE_A_SENTENCE.findall(text)))
    return {
        word.casefold(): count / len(texts)
        for word, count in words.items()
        if word[0].isupper() and len(word) > (4 if word.isupper() else 2)
        if count >= _LEAST_MENTIONS and count > words[word.casefold()]
    }
