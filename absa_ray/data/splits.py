"""Hold out whole texts. A split depends on the texts and its own seed, not on row order or the training seed."""

import hashlib
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress

from absa_ray.config import digest
from absa_ray.data.records import Sentence
from absa_ray.data.spans.cleaning import normalised
from absa_ray.data.spans.markup import rendered

Division = tuple[list[Sentence], list[Sentence]]  # the sentences to train on, and the held-out ones


def text_key(text: str) -> str:
    """Return the key shared by texts that differ only in case and spacing, and so belong on one side of a split.

    Bundles store hashes of this key, so it must not change.
    """
    return normalised(text).text.casefold().replace(" ", "")


def text_hash(sentence: Sentence) -> str:
    return digest(text_key(sentence.text))


@lru_cache(maxsize=2**17)
def letters(text: str) -> str:
    """Return a key that ignores punctuation and markup too, since data sets write them differently."""
    key = text_key(rendered(text).text)
    return "".join(character for character in key if unicodedata.category(character)[0] != "P") or key


def without(sentences: Sequence[Sentence], held: Sequence[Sentence]) -> list[Sentence]:
    """Remove the texts that have the same `letters` as one of `held`."""
    taken = {letters(sentence.text) for sentence in held}
    return [sentence for sentence in sentences if letters(sentence.text) not in taken]


def _shuffled_keys(sentences: Sequence[Sentence], seed: int | str) -> tuple[list[str], list[str], list[str]]:
    """Return each sentence's key, the shuffled keys of texts with an aspect to classify, and those of the rest.

    The two groups are split separately, so that an extractor is scored on the same aspects as a classifier.
    """
    keys = [sentence.variant_of or text_key(sentence.text) for sentence in sentences]
    scored = (any(one.label_set.is_scored(aspect.label) for aspect in one.aspects) for one in sentences)
    classified = set(compress(keys, scored))
    order = sorted(set(keys), key=lambda key: hashlib.sha256(f"{seed} {key}".encode()).digest())
    return keys, [key for key in order if key in classified], [key for key in order if key not in classified]


def _divide(sentences: Sequence[Sentence], keys: Sequence[str], held: set[str]) -> Division:
    rest = [sentence for sentence, key in zip(sentences, keys) if key not in held]
    return rest, [sentence for sentence, key in zip(sentences, keys) if key in held]


def hold_out(sentences: Sequence[Sentence], fraction: float, seed: int | str) -> Division:
    """Hold out a fraction of the texts, and at least one."""
    keys, classified, rest = _shuffled_keys(sentences, seed)
    held = classified[: max(1, round(fraction * len(classified)))]
    held += rest[: max(not classified, round(fraction * len(rest)))]
    return _divide(sentences, keys, set(held))


def k_folds(sentences: Sequence[Sentence], k: int, seed: int) -> list[Division]:
    """Return k pairs of train and dev. Each text is in exactly one dev."""
    keys, classified, rest = _shuffled_keys(sentences, seed)
    return [_divide(sentences, keys, {*classified[fold::k], *rest[fold::k]}) for fold in range(k)]
