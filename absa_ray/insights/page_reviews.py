"""The reviews behind the page's numbers: which ones each number stands for, and which of them the page can hold."""

import json
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from absa_ray.data.spans.markup import rendered
from absa_ray.insights.findings import Findings

FIRST_REVIEWS = 50  # of a list; reviews.js shows that many at a time
_LONG = 5000  # characters; longer reviews are the last to get a place


class Query(NamedTuple):
    """The reviews that a number counts. `matches` in reviews.js must agree with `PageReviews.select`."""

    problem: str | None = None
    topic: str | None = None
    label: str | None = None
    word: str | None = None  # among a mention's opinions
    unheard: bool | None = None  # only low-rated reviews without a complaint
    group: str | None = None
    beyond: int | None = None  # only the groups after this many largest ones
    first: str | None = None  # a month
    last: str | None = None
    row: int | None = None


class PageReviews:
    def __init__(self, findings: Findings) -> None:
        self._findings, reviews = findings, findings.reviews
        self.groups: list[str] = reviews["group"].value_counts().index.tolist() if "group" in reviews else []
        self._group_codes = {name: at for at, name in enumerate(self.groups)}
        self._group = reviews["group"].map(self._group_codes).to_numpy() if self.groups else np.zeros(len(reviews), int)
        self._month = reviews.get("month", pd.Series("", reviews.index)).fillna("").to_numpy("U7")
        self._problems = {one.name: one for one in findings.ranking.with_rest}
        self._by_topic = dict(iter(findings.mentions[["review", "topic", "label", "words"]].groupby("topic")))
        self._subjects: dict[Query, np.ndarray] = {}
        self._turn = np.full(len(reviews), np.inf)  # each review's best place in any list that the page links to
        self._words: set[str] = set()

    def _of_subject(self, query: Query) -> np.ndarray:
        findings, index = self._findings, self._findings.reviews.index
        if query.unheard:
            return np.flatnonzero(findings.export.low_rated[index] & ~findings.complaining)
        if query.problem is None and query.topic is None and query.label is None:
            return np.arange(len(index))
        mentions = findings.mentions if query.topic is None else self._by_topic.get(query.topic, findings.mentions[:0])
        mentions = mentions if query.problem is None else self._problems[query.problem].mentions
        mentions = mentions[mentions["label"] == query.label] if query.label else mentions
        mentions = mentions.loc[[query.word in words for words in mentions["words"]]] if query.word else mentions
        return np.asarray(index.get_indexer(mentions["review"].unique()))

    def select(self, query: Query) -> np.ndarray:
        """Return the positions of the query's reviews, the best first."""
        if query.row is not None:
            return np.array([self._findings.reviews["row"].searchsorted(query.row)])
        if (subject := Query(*query[:5])) not in self._subjects:
            self._subjects[subject] = self._of_subject(subject)
        found = self._subjects[subject]
        if query.group is not None:
            found = found[self._group[found] == self._group_codes[query.group]]
        if query.beyond is not None:
            found = found[self._group[found] >= query.beyond]
        if query.first or query.last:
            found = found[(self._month[found] >= (query.first or "0")) & (self._month[found] <= (query.last or "9"))]
        return found

    def link(self, query: Query) -> int:
        """Return the number of the query's reviews, and note that the page should hold the first of them."""
        found = self.select(query)
        first, narrow = found[:FIRST_REVIEWS], any(part is not None for part in query[5:])
        self._turn[first] = np.minimum(self._turn[first], np.arange(len(first)) / (1 if narrow else 5))
        self._words |= {query.word} if query.word else set()
        return len(found)

    def data(self, most_bytes: int) -> dict[str, Any]:
        """Return the page's data, with the reviews that fit. Each list gets its first review, then its second."""
        findings, held = self._findings, dict[int, list[Any]]()
        is_long = findings.reviews["text"].str.len().to_numpy(int) > _LONG
        order = np.lexsort((~findings.complaining.to_numpy(), self._turn, is_long & (self._turn > 0)))
        data = {"topics": findings.topics, "problems": list(self._problems), "labels": findings.labels}
        left, groups = most_bytes - _bytes(data), dict[int, str]()
        for at, entry in zip(order, self._entries(order)):
            group = {int(self._group[at]): self.groups[self._group[at]]} if self.groups else {}
            size = _bytes(entry) + 1 + (0 if group.keys() <= groups.keys() else _bytes(group))
            if size <= left:
                held[at], left = entry, left - size
                groups |= group
            elif left < _LONG:
                break
        return data | {"groups": groups, "reviews": [held[at] for at in sorted(held)]}

    def _entries(self, order: np.ndarray) -> Iterator[list[Any]]:
        """Yield each review as reviews.js unpacks it. Offsets count the characters of the text without its markup."""
        findings, mentions = self._findings, self._findings.mentions
        topics, problems = ({name: at for at, name in enumerate(names)} for names in (findings.topics, self._problems))
        in_problem = {at: rank for one in self._problems.values() for rank, at in enumerate(one.mentions.index)}
        columns = ["start", "end", "term", "topic", "label", "problem", "opinions", "words"]
        rows, of_review = mentions[columns].to_numpy(object), mentions.groupby("review").indices
        reviews = findings.reviews.assign(low=findings.export.low_rated).reindex(
            columns=["row", "text", "stars", "date", "low"]
        )
        cells = reviews.to_numpy(object, na_value=None)
        for at in order:
            row, text, stars, date, low = cells[at]
            text, starts, _ = rendered(text)
            own = []
            for rank in of_review.get(reviews.index[at], np.array([], int)).tolist():
                start, end, term, topic, label, problem, opinions, words = rows[rank]
                edges = [bisect_left(starts, edge) for span in ((start, end), *opinions) for edge in span]
                ranks = [rank, problems.get(problem), in_problem.get(mentions.index[rank])]
                linked = [word for word in words if word in self._words]
                own.append([topics[topic], findings.labels.index(label), int(bool(term)), *ranks, linked, *edges])
            yield [row, text, stars, date, int(self._group[at]), int(low), own]


def _bytes(value: object) -> int:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return len(text.encode(errors="replace")) + 5 * sum(map(text.count, "<>&'"))  # each is escaped as \u00XX
