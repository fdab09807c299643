"""Render insights.html, for a reader who knows no NLP. It is one file, with as many of the reviews as fit."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import jinja2
import pandas as pd

from absa_ray.data.problems import counted
from absa_ray.inference.topics import OTHER
from absa_ray.insights import wording
from absa_ray.insights.differences import Contrast
from absa_ray.insights.findings import Findings
from absa_ray.insights.grouping import OVERALL
from absa_ray.insights.mentions import NEGATIVE
from absa_ray.insights.page_reviews import PageReviews, Query
from absa_ray.insights.spellings import spelling

PAGE_BYTES = 10_000_000
PROBLEMS, TOPICS, GROUPS, PERIODS, CONTRASTS = 100, 60, 12, 12, 40  # the most that the page shows; the workbook has all
_LONGEST_NAME = 80
_RESERVE = 2000  # bytes for the sentence that says how many reviews the page holds
_STEPS = (1, 3, 6, 12, 24, 60, 240)  # months in a column of a chart


class Period(NamedTuple):
    first: str  # a month
    last: str
    lines: tuple[str, ...]  # of its name


def render(findings: Findings) -> str:
    reviews = PageReviews(findings)
    parts = [topic for topic in findings.topics if topic not in (OVERALL, OTHER)]
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("absa_ray.insights", "templates"), autoescape=True, trim_blocks=True
    )
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    templates.filters |= {"percent": wording.percent, "counted": counted, "number": "{:,}".format, "short": _short}
    templates.globals |= {
        "findings": findings,
        "wording": wording,
        "groups": reviews.groups,
        "most": {"problems": PROBLEMS, "groups": GROUPS, "contrasts": CONTRASTS},
        "periods": periods(findings.reviews["month"].dropna() if "month" in findings.reviews else ()),
        "count": lambda query: len(reviews.select(Query(**query))),
        "linked": lambda query: reviews.link(Query(**query)),
        "query_of": _query_of,
        "sentence_parts": partial(wording.sentence_parts, findings=findings),
    }
    best = findings.mentions.groupby(["topic", "label"]).head(2).groupby(["topic", "label"])
    body = templates.get_template("findings.html.jinja").render(
        topics=[*parts[:TOPICS], *(topic for topic in (OVERALL, OTHER) if topic in findings.topics)],
        terms=_terms(findings.mentions),
        best=dict(iter(best)),
    )
    page = partial(templates.get_template("page.html.jinja").render, body=body)
    data = reviews.data(PAGE_BYTES - len(page(data={}, held=0).encode(errors="replace")) - _RESERVE)
    scale = findings.export.scale
    data |= {"by": findings.export.columns.get("group"), "total": len(findings.reviews)}
    data |= {"scale": scale and scale.high}
    return page(data=data, held=len(data["reviews"]))


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"


def periods(months: Iterable[str]) -> list[Period]:
    """Cover the months with at most PERIODS months, quarters, half-years or years of the calendar."""
    numbers = [12 * int(month[:4]) + int(month[5:]) - 1 for month in set(months)]
    if not numbers:
        return []
    low, high = min(numbers), max(numbers)
    step, result = next(step for step in _STEPS if high // step - low // step < PERIODS), []
    for start in range(low - low % step, high + 1, step):
        first, last = (f"{at // 12}-{at % 12 + 1:02}" for at in (max(start, low), min(start + step - 1, high)))
        (month, year), (last_month, last_year) = (wording.month_name(one).split() for one in (first, last))
        one, other = (year, last_year) if step >= 12 else (month, last_month)
        lines = ((one,) if one == other else (f"{one}–", other)) + (year,) * (step < 12)
        result.append(Period(first, last, lines))
    return result


def _query_of(contrast: Contrast) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """Return the three parts of a query for the contrast's reviews: what they complain of, their group and period."""
    kind, name = contrast.subject
    subject = {"problem": name} if kind == "problem" else {"label": NEGATIVE} | ({"topic": name} if name else {})
    if contrast.kind == "group":
        return subject, {"group": contrast.value}, {}
    period = {"first": contrast.value} | ({"last": contrast.value} if contrast.kind == "month" else {})
    return subject, {} if contrast.within is None else {"group": contrast.within}, period


def _terms(mentions: pd.DataFrame) -> dict[str, list[str]]:
    counts = mentions[mentions["term"] != ""].groupby("topic")["term"].value_counts()
    return {
        topic: list(dict.fromkeys(map(spelling, own[topic].index[:30])))[:8] for topic, own in counts.groupby("topic")
    }
