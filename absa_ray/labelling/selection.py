"""Choose which reviews to label next: those with the most model uncertainty for each character to be read."""

import heapq
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain, zip_longest

from absa_ray.data.records import Sentence
from absa_ray.data.splits import text_key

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


def choose(sentences: Sequence[Sentence], count: int, low_rated: Collection[str] = ()) -> list[Sentence]:
    """Choose in turn from the low-rated texts in which the model heard no complaint, and from all the others.

    Such a review probably has a complaint, and the model's doubts do not show what it misses with confidence.
    `low_rated` has the `text_key` of each.
    """
    unheard, others = list[Sentence](), list[Sentence]()
    for one in sentences:
        heard = any(one.label_set.is_complaint(own.label) for own in (*one.aspects, *one.opinions))
        (unheard if text_key(one.text) in low_rated and not heard else others).append(one)
    turns = zip_longest(_most_doubtful(unheard, count), _most_doubtful(others, count))
    return [one for one in chain.from_iterable(turns) if one][:count]


def _most_doubtful(sentences: Sequence[Sentence], count: int) -> list[Sentence]:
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
