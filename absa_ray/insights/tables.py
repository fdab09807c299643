"""The findings as tables, for the CSV files and the workbook."""

from collections.abc import Sequence
from typing import Any

from absa_ray.insights import wording
from absa_ray.insights.checked import CheckedTopic
from absa_ray.insights.findings import Findings
from absa_ray.insights.mentions import NEGATIVE, POSITIVE
from absa_ray.insights.reviews import OTHER_LANGUAGE, READ
from absa_ray.insights.shares import Tally
from absa_ray.insights.wording import percent
from absa_ray.io.tables import Table

_QUOTES = 5  # of each topic and label
_IN_OVERVIEW = 10


def _figures(tally: Tally | None, labels: Sequence[str]) -> dict[str, Any]:
    """Return a topic's columns of counts, shares and words. `tally` is None for a topic that nobody mentions."""
    cells: dict[str, Any] = {"mentions": tally.mentions if tally else 0, "reviews": tally.reviews if tally else 0}
    cells |= {label: tally.counts[label] if tally else 0 for label in labels}
    for label in labels:
        shares = [round(one, 4) for one in (tally.share(label), *tally.intervals[label])] if tally else [None] * 3
        cells |= dict(zip((f"{label}_share", f"{label}_low", f"{label}_high"), shares))
    for label in labels:
        cells[f"{label}_words"] = "; ".join(f"{word} ({count})" for word, count in tally.words[label]) if tally else ""
    return cells


def topics_table(findings: Findings) -> Table:
    labels = findings.labels
    header = ["topic", *_figures(None, labels)]
    rows = [[topic, *_figures(findings.overall.get(topic), labels).values()] for topic in findings.topics]
    if "stars" in findings.export.columns:
        header += ["stars_with_complaint", "stars_without"]
        for row in rows:
            rated = findings.ratings.get(row[0])
            row += [round(rated.complaining, 2), round(rated.others, 2)] if rated else [None, None]
    if findings.checked:
        header += [f"checked_{name}{part}" for name in CheckedTopic._fields for part in ("", "_low", "_high")]
        for row in rows:
            own = findings.checked.of(row[0])
            shares = [value for share in own or [None] * 3 for value in share or [None] * 3]
            row += [value and round(value, 4) for value in shares]
    return Table("Topics", header, rows)


def problems_table(findings: Findings) -> Table:
    rated = "stars" in findings.reviews
    costs = ["stars_lost", "stars_lost_low", "stars_lost_high"] * rated
    rows = [
        [
            *(one.name, one.reviews, round(one.reviews / len(findings.reviews), 6)),
            *([round(value, 5) for value in one.cost] if one.cost else [None] * len(costs)),
            *(next(map(str, one.quotes["quote"]), ""), one.topic, "yes" if one.is_new else ""),
        ]
        for one in findings.ranking.problems
    ]
    return Table("Problems", ["problem", "reviews", "share", *costs, "quote", "topic", "new"], rows)


def overview_tables(findings: Findings) -> list[Table]:
    """Return the tables that the command prints."""
    scale, checked = findings.export.scale, findings.checked
    problems = [
        {"problem": one.name, "reviews": one.reviews, "share": percent(one.reviews / len(findings.reviews))}
        | {"cost": "{} ({})".format(*wording.cost_figures(one.cost, scale)) if one.cost and scale else None}
        | {"topic": one.topic, "new": "new" * one.is_new}
        for one in findings.ranking.problems[:_IN_OVERVIEW]
    ]
    topics = [
        {"topic": topic, "reviews": tally.reviews}
        | {label: percent(tally.share(label)) for label in (NEGATIVE, POSITIVE)}
        | {"complaints": ", ".join(word for word, _ in tally.words.get(NEGATIVE, [])[:3])}
        for topic in findings.topics[:_IN_OVERVIEW]
        if (tally := findings.overall.get(topic))
    ]
    corrected = [
        {"topic": topic, "the model heard": percent(findings.complaining_about(topic) / len(findings.reviews))}
        | {"corrected": wording.with_range(own.complaining)}
        for topic in findings.topics
        if checked and (own := checked.of(topic))
    ]
    return [
        Table.of("What to fix", problems, "The counts are what the model heard."),
        Table.of("What the reviews talk about", topics, "The percentages are shares of the topic's mentions."),
        Table.of("Reviews that complain about each topic", corrected, "The ranges are 95% confidence intervals."),
    ]


def mentions_table(findings: Findings) -> Table:
    mentions = findings.mentions.sort_index()
    mentions = mentions.assign(opinions=mentions["words"].map("; ".join), quote=mentions["quote"].map(str))
    header = ["row", *["id"] * bool(mentions["id"].notna().any()), "term", "topic", "start", "end", "label"]
    header += [*["grade"] * findings.manifest.ordered, "score", "confidence", "opinions", "quote", *findings.parts]
    header += ["problem"]
    return Table("Mentions", header, mentions[header].to_numpy(object, na_value=None).tolist())


def _parts_table(findings: Findings, name: str) -> Table:
    labels, sizes = findings.labels, findings.reviews[name].value_counts()
    place = {topic: at for at, topic in enumerate(findings.topics)}
    parts = sorted(findings.parts[name].items(), key=lambda item: (place[item[0][0]], item[0][1]))
    rows = [[topic, value, int(sizes[value]), *_figures(tally, labels).values()] for (topic, value), tally in parts]
    return Table(f"By {name}", ["topic", name, f"reviews_in_{name}", *_figures(None, labels)], rows)


def _contrasts_table(findings: Findings) -> Table:
    header = ["problem", "topic", "finding", "share", "share_in_the_rest", "corrected_p"]
    rows = [
        [
            *(one.subject.name if one.subject.kind == kind else None for kind in header[:2]),
            *(wording.sentence(one, findings), *(round(share, 4) for share in one.shares), one.p_value),
        ]
        for one in findings.comparisons.significant
    ]
    return Table("Differences", header, rows)


def _problem_parts_table(findings: Findings, name: str) -> Table:
    sizes = findings.reviews[name].value_counts()
    rows = [
        [one.name, value, int(sizes[value]), int(count), round(count / sizes[value], 6)]
        for one in findings.ranking.problems
        for value, count in one.mentions[name].value_counts().sort_index().items()
    ]
    return Table(f"Problems by {name}", ["problem", name, f"reviews_in_{name}", "reviews", "share"], rows)


def _reviews_table(findings: Findings) -> Table:
    problems: dict[int, list[str]] = {}
    for one in findings.ranking.with_rest:
        for review in one.mentions["review"]:
            problems.setdefault(review, []).append(one.name)
    reviews = findings.reviews.assign(problems=["; ".join(problems.get(at, ())) for at in findings.reviews.index])
    known = [name for name in ("id", "stars", "date", "group") if name in reviews and reviews[name].notna().any()]
    header = ["row", *known, "problems", "text"]
    return Table("Reviews", header, reviews[header].to_numpy(object, na_value=None).tolist())


def _quotes_table(findings: Findings) -> Table:
    best = findings.mentions.groupby(["topic", "label"]).head(_QUOTES)[["topic", "label", "quote", "row"]]
    place = {topic: at for at, topic in enumerate(findings.topics)}
    rows = sorted(best.to_numpy(object).tolist(), key=lambda row: (place[row[0]], row[1]))
    return Table("Quotes", list(best), rows)


def _rows_table(findings: Findings) -> Table:
    rows = findings.export.rows
    noted = rows.loc[rows["status"] != READ, ["row", "status", "detail"]].to_numpy(object).tolist()
    if (languages := findings.export.other_languages) is not None:
        kept = languages[languages.index.isin(findings.reviews.index)]
        noted += [[rows["row"][review], OTHER_LANGUAGE, f"{language}, kept"] for review, language in kept.items()]
    return Table("Rows to check", ["row", "note", "detail"], sorted(noted))


def workbook_tables(findings: Findings) -> list[Table]:
    """Return the workbook's sheets, except that of the mentions. The problems and the topics come first."""
    lines = *wording.comparisons(findings), *wording.accuracy(findings), *wording.coverage(findings)
    about = Table("About", ["about these findings"], [[line] for line in (*lines, *wording.cautions(findings))])
    parts = [table(findings, name) for table in (_problem_parts_table, _parts_table) for name in findings.parts]
    summaries = [problems_table(findings), topics_table(findings), *[_contrasts_table(findings)] * bool(parts), *parts]
    return [*summaries, _quotes_table(findings), about, _rows_table(findings), _reviews_table(findings)]
