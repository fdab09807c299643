"""Tell which spellings are of one term: they differ in case, spaces, hyphens, an article or a plural ending."""

import re
from collections.abc import Collection, Iterable

from absa_ray.data.spans.cleaning import normalised

_ARTICLE = re.compile(r"^(the|an?|this|these|my|its|their) (?=\S)")
_ENDINGS = (("ies$", "y"), ("s$", ""), ("(?<=[sxzho])es$", ""), ("quality$", ""))


def spelling(term: str) -> str:
    return _ARTICLE.sub("", normalised(term).text.casefold())


def spelling_key(term: str) -> str:
    """Return a key that is the same for "set up", "Set-up" and "setup"."""
    return re.sub(r"[\s'’-]", "", spelling(term)) or term


def _stem(key: str, known: set[str]) -> str:
    """Return "sound" for "sounds" or "sound quality", if it is `known` too. Otherwise a word stays, as "lens" must."""
    shorter = (re.sub(ending, rest, key) for ending, rest in _ENDINGS)
    return next((_stem(one, known) for one in shorter if one != key and one in known and len(one) > 1), key)


def keys_and_stems(terms: Iterable[str]) -> tuple[dict[str, str], dict[str, str]]:
    keys = {term: spelling_key(term) for term in terms}
    known = set(keys.values())
    return keys, {term: _stem(key, known) for term, key in keys.items()}


def same_spelling(terms: Collection[str], topics: dict[str, str]) -> dict[str, str]:
    """Return the topic of each term that is spelt as a key of `topics` or, failing that, has the same stem."""
    keys, stems = keys_and_stems((*terms, *topics))
    by_key, by_stem = ({form[term]: topic for term, topic in topics.items()} for form in (keys, stems))
    return {term: topic for term in terms if (topic := by_key.get(keys[term]) or by_stem.get(stems[term]))}
