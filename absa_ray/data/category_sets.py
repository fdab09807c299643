"""In a pool, each data set has its own set of categories, and a text has none from another data set's."""

from collections.abc import Sequence

from absa_ray.data.annotations import category_key
from absa_ray.data.records import CATEGORIES, Sentence
from absa_ray.data.splits import letters


def undecided_categories(sentences: Sequence[Sentence]) -> list[frozenset[str] | None]:
    """Return, for each text, the keys of the categories that it may have although they are not marked.

    A category is undecided if the text's data set marks its categories only partly, or if a data set with that category
    has the same text. If no data set has categories, all get None: nothing is then known of a parent model's either.
    """
    sets: dict[str | None, set[str]] = {}
    for one in sentences:
        sets.setdefault(one.source, set()).update(map(category_key, one.category_names))
    if not any(sets.values()):
        return [None] * len(sentences)
    keys = [letters(one.text) if len(sets) > 1 else "" for one in sentences]
    sources: dict[str, set[str | None]] = {}
    for key, one in zip(keys, sentences):
        sources.setdefault(key, set()).add(one.source)
    unsure = (
        sources[key] - ({one.source} if CATEGORIES in one.complete else set()) for key, one in zip(keys, sentences)
    )
    return [frozenset().union(*(sets[source] for source in own)) for own in unsure]
