"""The findings as tables, for the CSV files and the workbook."""

from collections.abc import Sequence
from typing import Any

from absa_ray.insights.findings import NEGATIVE, POSITIVE, Findings
from absa_ray.insights.reviews import OTHER_LANGUAGE, READ
from absa_ray.insights.shares import Tally
from absa_ray.insights.wording import cautions, coverage, percent, sentence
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
    return Table("Topics", header, rows)


def overview_table(findings: Findings) -> Table:
    rows = [
        {"topic": topic, "reviews": tally.reviews}
        | {label: percent(tally.share(label)) for label in (NEGATIVE, POSITIVE)}
        | {"complaints": ", ".join(word for word, _ in tally.words.get(NEGATIVE, [])[:3])}
        for topic in findings.topics[:_IN_OVERVIEW]
        if (tally := findings.overall.get(topic))
    ]
    return Table.of("What the reviews talk about", rows, "The percentages are shares of the topic's mentions.")


def mentions_table(findings: Findings) -> Table:
    mentions = findings.mentions.sort_index()
    mentions = mentions.assign(opinions=mentions["words"].map("; ".join), quote=mentions["quote"].map(str))
    header = ["row", *["id"] * bool(mentions["id"].notna().any()), "term", "topic", "start", "end", "label"]
    header += [*["grade"] * findings.manifest.ordered, "score", "confidence", "opinions", "quote", *findings.parts]
    return Table("Mentions", header, mentions[header].to_numpy(object, na_value=None).tolist())


def _parts_table(findings: Findings, name: str) -> Table:
    labels, sizes = findings.labels, findings.reviews[name].value_counts()
    place = {topic: at for at, topic in enumerate(findings.topics)}
    parts = sorted(findings.parts[name].items(), key=lambda item: (place[item[0][0]], item[0][1]))
    rows = [[topic, value, int(sizes[value]), *_figures(tally, labels).values()] for (topic, value), tally in parts]
    return Table(f"By {name}", ["topic", name, f"reviews_in_{name}", *_figures(None, labels)], rows)


def _contrasts_table(findings: Findings) -> Table:
    header = ["topic", "finding", "share", "share_in_the_rest", "corrected_p"]
    rows = [
        [one.topic, sentence(one, findings), *(round(share, 4) for share in one.shares), one.p_value]
        for one in findings.contrasts
    ]
    return Table("Differences", header, rows)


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
    """Return the workbook's sheets, except that of the mentions."""
    about = Table("About", ["about these findings"], [[line] for line in (*coverage(findings), *cautions(findings))])
    parts = [_parts_table(findings, name) for name in findings.parts]
    differences = [_contrasts_table(findings)] if parts else []
    return [topics_table(findings), *differences, *parts, _quotes_table(findings), about, _rows_table(findings)]
