"""Cut each complaint from its quote, and embed what went wrong, with less weight on which part it was."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from absa_ray.data.spans.cleaning import normalised
from absa_ray.data.vectors import unit
from absa_ray.inference.topics import Embed, remembering
from absa_ray.insights.product_names import ProductNames
from absa_ray.insights.verdicts import CAUSES, PRAISE, VERDICTS
from absa_ray.io.tables import MarkedText

SEPARATOR = "|"  # between the examples in a cell of grouping.csv, so no clause has it
_CONTRAST = r"\b(?:but|however|although|though|except|unfortunately|otherwise)\b|;|…|\.{2,}| -+ "
_BREAK = re.compile(rf"({_CONTRAST})|, |: | (?:and|so|because)\b", re.IGNORECASE)
_TURN = re.compile(r"\b(?:but|however|except|unfortunately)\b(?=(?:\W+\w+){3})", re.IGNORECASE)
_ASKS = re.compile(
    r"\?$|\b(?:how (?:do|can) i|help me|can you|could you|i(?: would|'d)? (?:like|want|wanted|need) to)\b",
    re.IGNORECASE,
)
_SPLIT_OFF = re.compile(r" (?=n't\b|'(?:s|m|re|ve|ll|d)\b|[,.!?])")  # as in tokenized text
_LEAST_WORDS, _MOST_CHARACTERS = 5, 300  # a shorter clause takes in its neighbours, up to a contrast
# Short texts that share these words are alike to an embedder, whatever else they say.
_FILLER = re.compile(
    r"\b(?:i|we|it|they|these|this|that|those|the|an?|my|our|its|their|is|are|was|were|am|be|been|but|however|and|"
    r"also|so|very|really|just|quite|a bit|a little|rather|extremely)\b(?:'[sm]|'[rv]e)?(?!')"
)
# An embedder takes these for death, or for leaving a job. A battery that dies has only run out.
_FAILED = re.compile(
    r"(?<!battery )(?<!batteries )\b(?:die[ds]|went dead|(?:gave|crapped) out|(?:quits?|stops) working)\b"
)
_POINTED_AT = re.compile(r"\bth(?:is|ese) (\w+)")  # "this card" is the product, although "my card" is not
_NOUN_DISCOUNT = 0.25  # the share of its nouns' direction that is taken out of a complaint's embedding
_LEAST_NOUNS = 5  # mentions that make a word a noun
_REMEMBERED = 20_000  # texts; the first ones come again as examples and as names
_VERDICT = 0.6  # the least cosine with an example of a verdict


class Complaint(NamedTuple):
    clause: str
    core: str  # from its first marked word to its last, such as "staff were rude"; empty if no opinion is marked
    asks: bool  # whether it is a question or a request for help, which a model tends to hear as a complaint


def complaint(quote: MarkedText) -> Complaint:
    """Cut the clause around the quote's marked words. With no words to go by, take what follows a "but"."""
    edges = accumulate((len(part) for part, _ in quote.parts), initial=0)
    marked = [span for span, (_, kind) in zip(pairwise(edges), quote.parts) if kind.strip()]
    turn = _TURN.search(quote)
    low, high = (marked[0][0], marked[-1][1]) if marked else (turn.end() if turn else 0, len(quote))
    has_opinion = any("opinion" in kind for _, kind in quote.parts)
    breaks = [one for one in _BREAK.finditer(quote) if has_opinion or one[1]]
    # Each possible start and end, the nearest first, with whether the clause may reach no further.
    starts = [*((one.end(), bool(one[1])) for one in reversed(breaks) if one.end() <= low), (0, True)]
    ends = [*((one.start(), bool(one[1])) for one in breaks if one.start() >= high), (len(quote), True)]
    while len(quote[starts[0][0] : ends[0][0]].split()) < _LEAST_WORDS and not (starts[0][1] and ends[0][1]):
        (starts if ends[0][1] else ends).pop(0)
    clause, core = _tidy(quote[starts[0][0] : ends[0][0]]), _tidy(quote[low:high]) if has_opinion else ""
    return Complaint(clause, core, not has_opinion and bool(_ASKS.search(clause)))


def _tidy(text: str) -> str:
    text = normalised(text[:_MOST_CHARACTERS].replace("…", " ")).text.replace(SEPARATOR, "/").replace("’", "'")
    return _SPLIT_OFF.sub("", " ".join(text.split())).strip(" ,.!")


def common_nouns(mentions: pd.DataFrame) -> set[str]:
    """Return the words that are often an aspect's whole term and, unlike "works", seldom part of an opinion."""
    in_opinions = Counter(word for own in mentions["words"] for words in own for word in words.split())
    terms = Counter(map(str.casefold, mentions["term"]))
    return {term for term, count in terms.items() if count >= max(_LEAST_NOUNS, 5 * in_opinions[term] + 1)}


class Embedded(NamedTuple):
    plain: np.ndarray  # [texts, width]: the embeddings of the texts without product names and fillers
    gists: np.ndarray  # the same, with less weight on the nouns


class ComplaintEmbedder:
    def __init__(self, embed: Embed, names: ProductNames, nouns: Collection[str]) -> None:
        self._embed, self.names, self._nouns = remembering(embed, _REMEMBERED), names, nouns

    def __call__(self, texts: Sequence[str]) -> Embedded:
        masked = [_FAILED.sub("stopped working", self.names.masked(text).casefold()) for text in texts]
        masked = [_POINTED_AT.sub(lambda one: "it" if one[1] in self._nouns else one[0], text) for text in masked]
        said = [" ".join(_FILLER.sub(" ", text).split()) or text for text in masked]
        nouns = [" ".join(dict.fromkeys(filter(self._nouns.__contains__, re.findall(r"\w+", one)))) for one in said]
        plain = self._embed(said)
        about = self._embed(nouns) * np.array(list(map(bool, nouns)))[:, None]
        return Embedded(plain, unit(plain - _NOUN_DISCOUNT * (plain * about).sum(1, keepdims=True) * about))

    @cached_property
    def _examples(self) -> np.ndarray:
        return self([*VERDICTS, *CAUSES]).plain

    def are_verdicts(self, plain: np.ndarray) -> np.ndarray:
        """Tell which embeddings are close to an example of a verdict, and closer to it than to any cause."""
        cosines = plain @ self._examples.T
        return np.asarray((cosines.max(1) >= _VERDICT) & (cosines.argmax(1) < len(VERDICTS)))

    def negativity(self, texts: Sequence[str]) -> np.ndarray:
        """Return each text's cosine with the direction from praise to verdicts."""
        direction = unit(self._examples[: len(VERDICTS)].mean(0) - self(PRAISE).plain.mean(0))
        return np.asarray(self(texts).plain @ direction)
