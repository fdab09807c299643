"""Name a problem with a few words from one of its complaints."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain, count

import numpy as np
import pandas as pd

from absa_ray.inference.topics import Embed
from absa_ray.insights.complaints import ComplaintEmbedder
from absa_ray.tasks.unnamed_opinions import FUNCTION_WORDS

MOST_WORDS, _MOST_CHARACTERS = 8, 60
_COMPLAINTS, _EXCERPTED = 30, 3  # how many of the most typical complaints offer a name, and an excerpt
_OPENING = re.compile(
    r"^(?:\W|(?:(?:so|by) far|honestly|but|however|and|also|so|now|then|plus|that|because|since|unfortunately|"
    r"i|we|it|they|this|these|the|an?|my|its|is|are|was|were|am|just)(?:'[sm]|'re)?\s)+",
    re.IGNORECASE,
)
_PHRASE_END = re.compile(r"[,;:()!?\"]|\.(?!\d)| (?:but|so|because|which|when|as) ", re.IGNORECASE)
# What a name loses, in cosine. A part of a clause may have left the complaint's point behind.
_UNSURE, _PART, _EXCERPT, _ONE_WORD, _LONG_WORD, _PRODUCT = 0.3, 0.08, 0.2, 0.15, 0.015, 0.15
_FRIENDLY, _NEGATIVE = 0.6, 0.15  # for each unit by which its negativity is below _NEGATIVE
_RARE_WORD, _COMMON = 0.05, 0.05  # a word is rare if a smaller share of the problem's complaints has it


def name_of(
    complaints: pd.DataFrame, centre: np.ndarray, vectors: Embed, embed: ComplaintEmbedder, taken: Collection[str]
) -> str:
    """Return the short phrase that is nearest to `centre`. `complaints` has the most typical first."""
    penalties: dict[str, float] = {}
    uses = Counter(stem for clause in complaints["clause"] for stem in _stems(clause))
    common = {stem for stem, count in uses.items() if count >= max(2, _COMMON * len(complaints))}
    for rank, one in enumerate(complaints.head(_COMPLAINTS).itertuples()):
        for phrase, penalty in _phrases(one.clause, one.core, excerpts=rank < _EXCERPTED):
            words = len(phrase.split())
            if 0 < words <= MOST_WORDS and len(phrase) <= _MOST_CHARACTERS:
                penalty += _UNSURE * (1 - one.sure) + _ONE_WORD * (words == 1) + _LONG_WORD * max(words - 5, 0)
                penalty += _PRODUCT * (embed.names.masked(phrase) != phrase)
                penalty += _RARE_WORD * len(_stems(phrase) - common)
                penalties[phrase] = min(penalty, penalties.get(phrase, np.inf))
    penalties = penalties or {complaints["clause"].iloc[0][:_MOST_CHARACTERS].strip() or "?": 0}
    phrases = list(penalties)
    friendly = (_NEGATIVE - embed.negativity(phrases)).clip(0)  # a model takes some praise for a complaint
    ranked = [
        phrases[at] for at in np.argsort(list(penalties.values()) + _FRIENDLY * friendly - vectors(phrases) @ centre)
    ]
    numbered = (f"{ranked[0]} ({number})" for number in count(2))
    return next(name for name in chain(ranked, numbered) if name.casefold() not in taken)


def _stems(text: str) -> set[str]:
    return {word[:4] for word in re.findall(r"\w+", text.lower()) if word not in FUNCTION_WORDS}


def _phrases(clause: str, core: str, *, excerpts: bool) -> Iterator[tuple[str, float]]:
    yield from ((_trimmed(text), 0) for text in (clause, core) if not _PHRASE_END.search(text))
    for part in map(_trimmed, _PHRASE_END.split(clause)):
        yield part, _PART
        words = part.split()
        for start in range(0, len(words) - MOST_WORDS + 1, 2) if excerpts else ():
            yield _trimmed(" ".join(words[start : start + MOST_WORDS - 1]), at_the_end=True), _EXCERPT


def _trimmed(phrase: str, *, at_the_end: bool = False) -> str:
    """Drop the words that only lead in, and the capitals of a sentence's start or of shouting."""
    words = _OPENING.sub("", phrase.lower() if phrase.isupper() else phrase).split()
    while at_the_end and words and words[-1].lower() in FUNCTION_WORDS:
        words.pop()
    return " ".join(
        word.lower()
        if word[1:].islower() or word in ("NOT", "NO") or (len(word) > 3 and word.isalpha() and word.isupper())
        else word
        for word in words
    )
