"""Guess the language of texts, as a code such as `en`."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

_MIN_PROBABILITY = 0.8  # very short texts seldom reach it, and then have no language
_CHARACTERS = 400
_SAMPLE, _MIN_SHARE = 2000, 0.05


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def language_of(text: str) -> str | None:
    language, probability = _identifier().classify(text[:_CHARACTERS].lower())
    return str(language) if probability >= _MIN_PROBABILITY else None


def main_languages(texts: Sequence[str]) -> tuple[str, ...]:
    """Return the languages of at least 5% of the texts whose language is clear, the commonest first."""
    counts = Counter(filter(None, map(language_of, texts[:: len(texts) // _SAMPLE + 1])))
    return tuple(name for name, count in counts.most_common() if count >= _MIN_SHARE * counts.total())
