"""Choose the reviews that settle most of a model's doubts for the reading that they take."""

import heapq
from collections import Counter
from collections.abc import Sequence

from absa_ray.data.records import Sentence

_REPEAT = 0.5  # what is left of a doubt's worth each time that a chosen review has it too
_OVERHEAD = 75  # characters that a review costs beyond its own

Doubt = tuple[str, str]  # "span" with a word, or "label" with a term


def doubts(sentence: Sentence) -> dict[Doubt, float]:
    """By the model's own probabilities, the chance that it has each wrong."""
    every = [
        (("span", sentence.text[start:end].casefold()), 1 - max(begin, inside, 1 - begin - inside))
        for start, end, begin, inside in sentence.soft_tags or ()
    ]
    every += [(("label", aspect.term.casefold()), 1 - max(aspect.scores)) for aspect in sentence.aspects]
    return dict(sorted(every))  # the greatest of each


def choose(sentences: Sequence[Sentence], count: int) -> list[Sentence]:
    """Greedily, the most useful first. A review's worth only falls, so it is brought up to date only when it leads."""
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
