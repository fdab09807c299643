"""Hold out by sentence. A split depends on the texts and its own seed, not on row order or the training seed."""

import hashlib
import unicodedata
from collections.abc import Sequence

from absa_ray.config import digest
from absa_ray.data.cleaning import clean
from absa_ray.data.records import Sentence


def text_key(text: str) -> str:
    """Equal for texts that differ only in case and spacing, which must not land on two sides of a split."""
    return clean(text).text.casefold().replace(" ", "")


def text_hash(sentence: Sentence) -> str:
    return digest(text_key(sentence.text))


def without(sentences: Sequence[Sentence], held: Sequence[Sentence]) -> list[Sentence]:
    """Less the texts of `held`. Punctuation is ignored too: data sets differ in how they write it."""

    def letters(sentence: Sentence) -> str:
        key = text_key(sentence.text)
        return "".join(character for character in key if unicodedata.category(character)[0] != "P") or key

    taken = set(map(letters, held))
    return [sentence for sentence in sentences if letters(sentence) not in taken]


def _shuffled_keys(sentences: Sequence[Sentence], seed: int | str) -> tuple[list[str], list[str]]:
    keys = [sentence.variant_of or text_key(sentence.text) for sentence in sentences]
    return keys, sorted(set(keys), key=lambda key: hashlib.sha256(f"{seed} {key}".encode()).digest())


def _divide(
    sentences: Sequence[Sentence], keys: Sequence[str], held: set[str]
) -> tuple[list[Sentence], list[Sentence]]:
    return (
        [sentence for sentence, key in zip(sentences, keys) if key not in held],
        [sentence for sentence, key in zip(sentences, keys) if key in held],
    )


def hold_out(sentences: Sequence[Sentence], fraction: float, seed: int | str) -> tuple[list[Sentence], list[Sentence]]:
    """The rest, and the held-out part of at least one text."""
    keys, order = _shuffled_keys(sentences, seed)
    return _divide(sentences, keys, set(order[: max(1, round(fraction * len(order)))]))


def k_folds(sentences: Sequence[Sentence], k: int, seed: int) -> list[tuple[list[Sentence], list[Sentence]]]:
    """k pairs of the rest and a fold; each text is in exactly one fold."""
    keys, order = _shuffled_keys(sentences, seed)
    return [_divide(sentences, keys, set(order[fold::k])) for fold in range(k)]
