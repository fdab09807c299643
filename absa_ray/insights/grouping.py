"""The user's own topics and problems, as the file of --topics gives them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from absa_ray.inference.topics import OTHER
from absa_ray.tasks.outputs import Topic

OVERALL = "overall"  # the topic and the problem of verdicts, which say nothing about any part


class Problem(NamedTuple):
    """A complaint belongs to the problem whose examples it is most like. Problems that share a name count as one."""

    name: str
    examples: tuple[str, ...]


@dataclass(frozen=True)
class Grouping:
    """The user's own topics. Each takes the terms listed for it, and their near-synonyms.

    An open topic is one that has a row without a term. It also takes any mention that fits its name or, if it has any,
    one of its descriptions.
    """

    terms: dict[str, str]  # each term as the user wrote it, with its topic
    open_topics: tuple[str, ...] = ()
    descriptions: tuple[Topic, ...] = ()
    problems: tuple[Problem, ...] = ()

    @property
    def topics(self) -> list[str]:
        return list(dict.fromkeys([*self.open_topics, *self.terms.values()]))

    @cached_property
    def described(self) -> list[Topic]:
        """Each description, and each other topic as its own description. `other` needs none."""
        has_description = {one.name for one in self.descriptions}
        undescribed = [name for name in self.topics if name not in has_description]
        return [one for one in (*self.descriptions, *map(Topic, undescribed, undescribed)) if one.name != OTHER]
