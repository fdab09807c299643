"""Detect a file that should mark all its aspects, but seems to mark only some."""

import re
from collections import Counter
from collections.abc import Sequence

from absa_ray.data.records import ASPECTS, Sentence

# The highest tolerated share of unmarked occurrences of words that are aspects elsewhere. It is 19-30% in SemEval-2014
# and MAMS, and 45-71% there if only one aspect per text is kept.
_MAX_UNMARKED = 0.38
_MIN_OCCURRENCES = 20
_MIN_TEXTS = 100
_ADVICE = (
    "An extractor would learn to miss aspects. Mark the rest or, to use the file for sentiment alone, "
    "add a column marks_all with the value none"
)


def partly_labelled(sentences: Sequence[Sentence]) -> str | None:
    """Return a warning with the evidence and advice, or None if the file looks completely labelled."""
    sentences = [sentence for sentence in sentences if ASPECTS in sentence.complete]
    terms = [{aspect.term.casefold() for aspect in sentence.aspects} for sentence in sentences]
    texts, unmarked, seen = Counter(term for own in terms for term in own), Counter[str](), 0
    for sentence, own in zip(sentences, terms):
        inside = {place for aspect in sentence.aspects for place in range(*aspect.span)}
        for found in re.finditer(r"\w+", sentence.text):
            # The word is an aspect in at least two other texts.
            if texts[word := found[0].casefold()] - (word in own) >= 2:
                seen += 1
                unmarked[word] += found.start() not in inside
    several = sum(len(own) != 1 for own in terms)
    if seen >= _MIN_OCCURRENCES and unmarked.total() > _MAX_UNMARKED * seen:
        examples = ", ".join(repr(word) for word, count in unmarked.most_common(3) if count)
        sign = f"words that are aspects in other texts, such as {examples}, are unmarked {unmarked.total() / seen:.0%}"
        return f"the file looks partly labelled: {sign} of the time. {_ADVICE}"
    if len(sentences) >= _MIN_TEXTS and several < 0.01 * len(sentences):
        return f"the file looks partly labelled: nearly every text has exactly one aspect. {_ADVICE}"
    return None
