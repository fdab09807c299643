"""Hold out by sentence. A split depends on the texts and its own seed, not on row order or the training seed."""

import hashlib
import unicodedata
from collections.abc import Sequence

from absa_ray.config import digest
from absa_ray.data.records import Sentence
from absa_ray.data.spans.cleaning import normalised
from absa_ray.data.spans.markup import rendered


def text_key(text: str) -> str:
    """Equal for texts that differ only in case and spacing, which must not land on two sides of a split.

    Bundles store hashes of it, so it must not change.
    """
    return normalised(text).text.casefold().replace(" ", "")


def text_hash(sentence: Sentence) -> str:
    return digest(text_key(sentence.text))


def without(sentences: Sequence[Sentence], held: Sequence[Sentence]) -> list[Sentence]:
    """Less the texts of `held`. Punctuation and markup are ignored too: data sets differ in how they write them."""

    def letters(sentence: Sentence) -> str:
        key = text_key(rendered(sentence.text).text)
        return "".join(character for character in key if unicodedata.category(character)[0] != "P") or key

    taken = set(map(letters, held))
    return [sentence for sentence in sentences if letters(sentence) not in taken]


def _shuffled_keys(sentences: Sequence[Sentence], seed: int | str) -> tuple[list[str], list[str], list[str]]:
    """Each sentence's key; then, shuffled, those of the texts with an aspect to judge, and those of the rest.

    The two are split apart, so that a model that finds aspects is scored on the same ones as a model that does not.
    """
    keys = [sentence.variant_of or text_key(sentence.text) for sentence in sentences]
    judged = {key for key, one in zip(keys, sentences) if any(one.label_set.is_scored(a.label) for a in one.aspects)}
    order = sorted(set(keys), key=lambda key: hashlib.sha256(f"{seed} {key}".encode()).digest())
    return keys, [key for key in order if key in judged], [key for key in order if key not in judged]


def _divide(
    sentences: Sequence[Sentence], keys: Sequence[str], held: set[str]
) -> tuple[list[Sentence], list[Sentence]]:
    return (
        [sentence for sentence, key in zip(sentences, keys) if key not in held],
        [sentence for sentence, key in zip(sentences, keys) if key in held],
    )


def hold_out(sentences: Sequence[Sentence], fraction: float, seed: int | str) -> tuple[list[Sentence], list[Sentence]]:
    """The rest, and the held-out part of at least one text."""
    keys, judged, rest = _shuffled_keys(sentences, seed)
    held = judged[: max(1, round(fraction * len(judged)))] + rest[: max(not judged, round(fraction * len(rest)))]
    return _divide(sentences, keys, set(held))


def k_folds(sentences: Sequence[Sentence], k: int, seed: int) -> list[tuple[list[Sentence], list[Sentence]]]:
    """k pairs of the rest and a fold; each text is in exactly one fold."""
    keys, judged, rest = _shuffled_keys(sentences, seed)
    return [_divide(sentences, keys, {*judged[fold::k], *rest[fold::k]}) for fold in range(k)]
