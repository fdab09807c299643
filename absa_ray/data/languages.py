"""Which language a text seems to be in, as a code such as `en`."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

_SURE = 0.8  # a few words seldom reach it, and are then taken for no language
_CHARACTERS = 400
_SAMPLE, _LEAST_SHARE = 2000, 0.05


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def language_of(text: str) -> str | None:
    language, probability = _identifier().classify(text[:_CHARACTERS].lower())
    return str(language) if probability >= _SURE else None


def main_languages(texts: Sequence[str]) -> tuple[str, ...]:
    """Those of a twentieth of the texts or more, the commonest first."""
    counts = Counter(filter(None, map(language_of, texts[:: len(texts) // _SAMPLE + 1])))
    return tuple(name for name, count in counts.most_common() if count >= _LEAST_SHARE * counts.total())
