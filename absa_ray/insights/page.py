"""Render insights.html, for a reader who knows no NLP. It is one file, with as many quotes as fit."""

import json
from collections.abc import Iterable
from functools import partial
from typing import Any

import jinja2
import pandas as pd

from absa_ray.data.problems import counted
from absa_ray.inference.topics import OTHER
from absa_ray.insights import wording
from absa_ray.insights.differences import strongest
from absa_ray.insights.findings import NEGATIVE, POSITIVE, Findings
from absa_ray.insights.topics import spelling

TOPICS, GROUPS, MONTHS = 60, 12, 36  # the most that the page shows; the workbook has all
QUOTE_BYTES = 5_000_000
_LONGEST_NAME = 60
_QUOTES_PER_LIST = 50


def render(findings: Findings) -> str:
    topics = [topic for topic in findings.topics if topic in findings.overall and topic != OTHER][:TOPICS]
    sizes = {name: findings.reviews[name].value_counts() for name in findings.parts}
    groups = sorted(sizes["group"].index[:GROUPS], key=_natural) if "group" in sizes else []
    months = _last_months(sizes["month"].index) if "month" in sizes else []
    listed = [*topics, *[OTHER] * (OTHER in findings.overall)]
    contrasts = strongest(one for one in findings.contrasts if one.topic in topics)
    named = {one.value for one in contrasts if one.kind == "group"}
    names_by_role = {"topic": listed, "group": [*groups, *sorted(named - set(groups))]}
    codes = {role: {name: at for at, name in enumerate(names)} for role, names in names_by_role.items()}
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("absa_ray.insights", "templates"), autoescape=True, trim_blocks=True
    )
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    templates.filters |= {"percent": wording.percent, "counted": counted, "month": wording.month_name}
    templates.filters |= {"number": "{:,}".format, "short": _short, "rating": wording.mean_rating}
    return templates.get_template("page.html.jinja").render(
        findings=findings,
        topics=topics,
        listed=listed,
        labels=findings.labels,
        complaints=_leading(findings, topics, NEGATIVE),
        praise=_leading(findings, topics, POSITIVE),
        most_negative=_most_negative(findings, topics),
        changes=[one for one in contrasts if one.kind != "group"],
        differences=[one for one in contrasts if one.kind == "group"],
        marked={(one.topic, one.value, one.measure): one.shares for one in findings.contrasts if one.kind == "group"},
        groups=groups,
        months=months,
        sizes={name: counts.to_dict() for name, counts in sizes.items()},
        terms=_terms(findings.mentions),
        best=findings.mentions.groupby(["topic", "label"]).head(3).groupby(["topic", "label"]),
        sentence_parts=partial(wording.sentence_parts, findings=findings),
        coverage=wording.coverage(findings),
        cautions=wording.cautions(findings),
        codes=codes,
        names={role: list(map(_short, names)) for role, names in names_by_role.items()},
        quotes=_quotes(findings, codes),
    )


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"


def _natural(value: str) -> tuple[int, float, str]:
    """Return a sort key that orders numbers by value, so that 10 comes after 9."""
    return (0, float(value), value) if value.replace(".", "", 1).isdecimal() else (1, 0, value.casefold())


def _last_months(months: Iterable[str]) -> list[str]:
    """Return the latest months, including any between them that have no review."""
    known = sorted(months)
    return list(map(str, pd.period_range(known[0], known[-1], freq="M")[-MONTHS:])) if known else []


def _leading(findings: Findings, topics: list[str], label: str) -> list[str]:
    counts = {topic: findings.overall[topic].reviews_with.get(label, 0) for topic in topics}
    return sorted(filter(counts.get, topics), key=lambda topic: -counts[topic])[:3]


def _most_negative(findings: Findings, topics: list[str]) -> list[str]:
    """Rank topics by the low end of their negative share's interval, so that two angry reviews do not lead."""
    criticised = [topic for topic in topics if findings.overall[topic].counts.get(NEGATIVE)]
    return sorted(criticised, key=lambda topic: -findings.overall[topic].intervals[NEGATIVE][0])[:4]


def _terms(mentions: pd.DataFrame) -> dict[str, list[str]]:
    counts = mentions[mentions["term"] != ""].groupby("topic")["term"].value_counts()
    return {
        topic: list(dict.fromkeys(map(spelling, own[topic].index[:30])))[:8] for topic, own in counts.groupby("topic")
    }


def _quotes(findings: Findings, codes: dict[str, dict[str, int]]) -> list[list[Any]]:
    """Choose the quotes that page.js gets, each as topic, label, group, month, opinions, row and marked parts.

    Every list that a click can open gets its best quote, then its second, and so on up to `QUOTE_BYTES`.
    """
    topics, groups = codes["topic"], codes["group"]
    mentions = findings.mentions[findings.mentions["topic"].isin(list(topics))]
    cell = ["topic", "label"]
    turns = [mentions.groupby(cell).cumcount() / 5]  # a topic's own lists get five quotes a turn
    for name in findings.parts:
        on_page = mentions["group"].isin(list(groups)) if name == "group" else mentions["month"].notna()
        turns.append(mentions[on_page].groupby([*cell, name]).cumcount())
    common = {
        (topic, label, word)
        for topic, tally in findings.overall.items()
        for label, words in tally.words.items()
        for word, _ in words
    }
    words = mentions[[*cell, "words"]].explode("words")
    words = words.loc[[key in common for key in zip(words["topic"], words["label"], words["words"])]]
    turns.append(words.groupby([*cell, "words"]).cumcount().groupby(level=0).min())
    turn = pd.concat(turns, axis=1).min(axis=1).reindex(mentions.index)
    chosen, size = {}, 0
    for one in mentions.loc[turn[turn < _QUOTES_PER_LIST].sort_values(kind="stable").index].itertuples():
        group, month = groups.get(getattr(one, "group", "")), getattr(one, "month", None)
        opinions = [word for word in one.words if (one.topic, one.label, word) in common]
        parts = [(text, kind[:1]) for text, kind in one.quote.parts]
        entry = [topics[one.topic], one.label, group, None if pd.isna(month) else month, opinions, one.row, parts]
        text = json.dumps(entry, ensure_ascii=False)
        size += len(text.encode(errors="replace")) + 5 * sum(map(text.count, "<>&'"))  # each is escaped as \u00XX
        if size > QUOTE_BYTES:
            break
        chosen[one.Index] = entry
    return [chosen[at] for at in mentions.index if at in chosen]
