"""Read and write the file for --topics, which has a row for each term and its topic, or only the topics' names."""

import re
from collections import Counter
from pathlib import Path

import pandas as pd

from absa_ray.data.readers import file_errors
from absa_ray.data.readers.small_tables import read_cells
from absa_ray.data.spans.cleaning import normalised
from absa_ray.errors import UserError
from absa_ray.insights.topics import OTHER, Grouping, spelling, spelling_key
from absa_ray.io.tables import Table

_TOPIC, _TERM = ("topic", "topics"), ("term", "terms", "aspect", "aspects")


def read_grouping(path: Path) -> Grouping:
    with file_errors(f"--topics {path}"):
        return _grouping(_pairs(path))


def _pairs(path: Path) -> list[tuple[int, str, str]]:
    """Return each row's number, topic and term."""
    if not path.is_file():
        raise UserError("there is no such file.")
    rows = [(number, list(map(_unguarded, cells))) for number, cells in read_cells(path, _TOPIC + _TERM)]
    rows = [(number, cells) for number, cells in rows if any(cells)]
    header = [cell.casefold() for cell in rows[0][1]] if rows else []
    topic, term = (next((at for at, name in enumerate(header) if name in names), None) for names in (_TOPIC, _TERM))
    if topic is None:
        if wide := [number for number, cells in rows if any(cells[1:]) or re.search("[,;:|]", cells[0])]:
            raise UserError(
                f"row {wide[0]} seems to hold several names. Put each on a line of its own, or start with the "
                "header topic,term. If a name has commas, start with the header topic."
            )
        return [(number, cells[0], "") for number, cells in rows]
    if term is None and (unread := [name for name in header if name not in ("", *_TOPIC)]) and "mentions" not in header:
        raise UserError(f"the column {unread[0]!r} would not be read. Name it term, or remove it.")
    if wide := [number for number, cells in rows if any(cells[len(header) :])]:
        raise UserError(f"row {wide[0]} has more cells than the header. Give each term a row of its own.")
    padded = [(number, [*cells, *[""] * len(header)]) for number, cells in rows[1:]]
    return [(number, cells[topic], "" if term is None else cells[term]) for number, cells in padded]


def _unguarded(cell: str) -> str:
    """Normalise a cell, and remove the apostrophe that kept a spreadsheet from running it as a formula."""
    return normalised(re.sub(r"^'(?=[=+@-])", "", cell).replace("\t", "; ")).text


def _grouping(pairs: list[tuple[int, str, str]]) -> Grouping:
    names, terms, places = {OTHER: OTHER}, dict[str, str](), dict[str, tuple[int, str]]()
    open_topics = dict[str, None]()
    for number, topic, term in pairs:
        if not topic:
            raise UserError(f"row {number} gives {term!r} no topic. Name one, or write {OTHER!r}.")
        topic = names.setdefault(topic.casefold(), topic)
        if not term:
            open_topics[topic] = None
            continue
        earlier, its_topic = places.setdefault(spelling_key(term), (number, topic))
        if its_topic != topic:
            raise UserError(
                f"{term!r} is under {its_topic!r} in row {earlier} and under {topic!r} in row {number}. Keep one."
            )
        terms[term] = topic
    if len(names) == 1:
        raise UserError("it names no topic.")
    return Grouping(terms, tuple(open_topics))


def grouping_table(mentions: pd.DataFrame, topics: list[str], given: Grouping | None) -> Table:
    """Return grouping.csv, with all that the user's file said. Spellings that differ in spaces or case share a row."""
    given = given or Grouping({})
    counts, spellings = Counter[tuple[str, str]](), dict[str, str]()
    listed = (((topic, term), 0) for term, topic in given.terms.items())
    for (topic, term), count in (*Counter(zip(mentions["topic"], mentions["term"])).most_common(), *listed):
        counts[topic, spellings.setdefault(spelling_key(term), spelling(term) or term)] += count
    rows = [(topic, "", None) for topic in given.open_topics] + [(*key, count) for key, count in counts.most_common()]
    place = {topic: at for at, topic in enumerate(topics)}
    return Table("Grouping", ["topic", "term", "mentions"], sorted(rows, key=lambda row: place.get(row[0], len(place))))
