"""Choose which reviews to label next: those with the most model uncertainty for each character to be read."""

import heapq
from collections import Counter
from collections.abc import Sequence

from absa_ray.data.records import Sentence

_REPEAT = 0.5  # a doubt's worth is multiplied by this for each chosen review that has the same doubt
_OVERHEAD = 75  # the effort of checking a review, in characters, beyond reading its text

Doubt = tuple[str, str]  # "span" with a word, "label" with a term, or "opinion" with its evidence


def doubts(sentence: Sentence) -> dict[Doubt, float]:
    """Return, for each word, term and opinion of a model-labelled text, the model's probability of being wrong."""
    every = [
        (("span", sentence.text[start:end].casefold()), 1 - max(begin, inside, 1 - begin - inside))
        for start, end, begin, inside in sentence.soft_tags or ()
    ]
    every += [(("label", aspect.term.casefold()), 1 - max(aspect.scores)) for aspect in sentence.aspects]
    every += [(("opinion", one.term.casefold()), 1 - (one.confidence or 1)) for one in sentence.opinions]
    return dict(sorted(every))  # sorted, so that the highest value for each doubt stays


def choose(sentences: Sequence[Sentence], count: int) -> list[Sentence]:
    """Choose greedily, the most useful first. A review's worth can only fall, so it is updated only when it leads."""
    own, met = list(map(doubts, sentences)), Counter[Doubt]()

    def entry(at: int) -> tuple[float, int]:
        worth = sum(chance * _REPEAT ** met[doubt] for doubt, chance in own[at].items())
        return -worth / (len(sentences[at].text) + _OVERHEAD), at

    waiting, chosen = sorted(map(entry, range(len(sentences)))), list[Sentence]()
    while waiting and len(chosen) < count:
        _, at = heapq.heappop(waiting)
        if waiting and (now := entry(at)) > waiting[0]:
            heapq.heappush(waiting, now)
        else:
            chosen.append(sentences[at])
            met.update(own[at].keys())
    return chosen
