"""Read and write the file for --topics, with a row for each term, open topic or problem, or only names."""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from absa_ray.data.readers import file_errors
from absa_ray.data.readers.small_tables import read_cells
from absa_ray.data.spans.cleaning import normalised
from absa_ray.errors import UserError
from absa_ray.inference.topics import OTHER
from absa_ray.insights.complaints import SEPARATOR
from absa_ray.insights.grouping import OVERALL, Grouping, Problem
from absa_ray.insights.spellings import spelling, spelling_key
from absa_ray.io.tables import Table
from absa_ray.tasks.outputs import Topic

_TOPIC, _TERM = ("topic", "topics"), ("term", "terms", "aspect", "aspects")
_DESCRIPTION, _PROBLEM, _EXAMPLES = ("description", "descriptions"), ("problem", "problems"), ("examples", "example")
_EXAMPLE_TERMS, _MOST_PROBLEMS, _MOST_EXAMPLES = 12, 1000, 100


class _Row(NamedTuple):
    number: int
    topic: str
    term: str = ""
    description: str = ""
    problem: str = ""
    examples: str = ""


def read_grouping(path: Path) -> Grouping:
    with file_errors(f"--topics {path}"):
        return _grouping(_rows(path))


def _rows(path: Path) -> list[_Row]:
    if not path.is_file():
        raise UserError("there is no such file.")
    rows = [(number, list(map(_unguarded, cells))) for number, cells in read_cells(path, _TOPIC + _TERM + _PROBLEM)]
    rows = [(number, cells) for number, cells in rows if any(cells)]
    header = [cell.casefold() for cell in rows[0][1]] if rows else []
    known = _TOPIC, _TERM, _DESCRIPTION, _PROBLEM, _EXAMPLES
    columns = [next((at for at, name in enumerate(header) if name in names), None) for names in known]
    if columns[0] is None and (columns[3] is None or len(header) < 2):
        if wide := [number for number, cells in rows if any(cells[1:]) or re.search("[,;:|]", cells[0])]:
            raise UserError(
                f"row {wide[0]} seems to hold several names. Put each on a line of its own, or start with the "
                "header topic,term or topic,description, with no title above it. If a name has commas, start with "
                "the header topic."
            )
        return [_Row(number, cells[0]) for number, cells in rows]
    unread = [
        name
        for name in header
        if name not in ("", *_TOPIC, *_DESCRIPTION, *_PROBLEM, *_EXAMPLES * bool(columns[3] is not None))
    ]
    misspelt = [name for name in unread if get_close_matches(name, _DESCRIPTION + _PROBLEM, cutoff=0.8)]
    if wrong := misspelt or (unread if columns[1] is None and "mentions" not in header else []):
        raise UserError(
            f"the column {wrong[0]!r} would not be read. Name it term, description or problem, or remove it."
        )
    if wide := [number for number, cells in rows if any(cells[len(header) :])]:
        raise UserError(
            f"row {wide[0]} has more cells than the header. Give each term a row of its own, and put a description "
            "that has commas in double quotes."
        )
    padded = [(number, [*cells, *[""] * len(header)]) for number, cells in rows[1:]]
    return [_Row(number, *("" if at is None else cells[at] for at in columns)) for number, cells in padded]


def _unguarded(cell: str) -> str:
    """Normalise a cell, and remove the apostrophe that kept a spreadsheet from running it as a formula."""
    return normalised(re.sub(r"^'(?=[=+@-])", "", cell).replace("\t", "; ")).text


def _grouping(rows: list[_Row]) -> Grouping:
    names, terms, places = {OTHER: OTHER}, dict[str, str](), dict[str, tuple[int, str]]()
    open_topics, descriptions = dict[str, None](), dict[Topic, None]()
    problems = _problems([row for row in rows if row.problem or not (row.topic or row.term or row.description)])
    for number, topic, term, description, *_ in (row for row in rows if not row.problem):
        if not (topic or term or description):
            continue
        if not topic:
            raise UserError(f"row {number} gives {term or description!r} no topic. Name one, or write {OTHER!r}.")
        topic = names.setdefault(topic.casefold(), topic)
        descriptions |= {Topic(topic, description): None} if description else {}
        if not term:
            open_topics[topic] = None
            continue
        earlier, its_topic = places.setdefault(spelling_key(term), (number, topic))
        if its_topic != topic:
            raise UserError(
                f"{term!r} is under {its_topic!r} in row {earlier} and under {topic!r} in row {number}. Keep one."
            )
        terms[term] = topic
    if len(names) == 1 and not problems:
        raise UserError("it names no topic.")
    return Grouping(terms, tuple(open_topics), tuple(descriptions), problems)


def _problems(rows: list[_Row]) -> tuple[Problem, ...]:
    """Read the rows of problems. One without examples is its own example."""
    if len(rows) > _MOST_PROBLEMS:
        raise UserError(f"it has more than the limit of {_MOST_PROBLEMS:,} rows of problems.")
    names, problems = {OTHER: OTHER, OVERALL: OVERALL}, []
    for row in (row for row in rows if row.problem or row.examples):
        if not row.problem:
            raise UserError(f"row {row.number} has examples, but no problem. Name one, or write {OTHER!r}.")
        if row.topic or row.term:
            raise UserError(f"row {row.number} has both a problem and a topic or term. Give each a row of its own.")
        examples = tuple(filter(None, map(str.strip, [*row.examples.split(SEPARATOR), row.description])))
        if len(examples) > _MOST_EXAMPLES:
            raise UserError(f"row {row.number} has more than the limit of {_MOST_EXAMPLES} examples.")
        problems.append(Problem(names.setdefault(row.problem.casefold(), row.problem), examples or (row.problem,)))
    return tuple(problems)


def grouping_table(
    mentions: pd.DataFrame, topics: list[str], given: Grouping | None, problems: Sequence[Problem] = ()
) -> Table:
    """Return grouping.csv, with all that the user's file said. Spellings that differ in spaces or case share a row.

    A term that was placed by its context gets no row, which would tie it to one topic. It is among the `examples`.
    An open topic gets its name as its description, so that it takes the same mentions if the user renames it.
    """
    given = given or Grouping({}, (OVERALL,) * bool((mentions["term"] == "").any()))
    counts, spellings = Counter[tuple[str, str]](), dict[str, str]()
    listed, by_term = (((topic, term), 0) for term, topic in given.terms.items()), mentions[mentions["by_term"]]
    for (topic, term), count in (*Counter(zip(by_term["topic"], by_term["term"])).most_common(), *listed):
        counts[topic, spellings.setdefault(spelling_key(term), spelling(term) or term)] += count
    rest, rows = mentions[~mentions["by_term"]], list[list[Any]]()
    for name in dict.fromkeys([*given.open_topics, *[OTHER] * bool((rest["topic"] == OTHER).any())]):
        terms = rest["term"][rest["topic"] == name]
        examples = "; ".join(
            term for term, _ in Counter(map(spelling, filter(None, terms))).most_common(_EXAMPLE_TERMS)
        )
        first, *more = [one.description for one in given.described if one.name == name] or [""]
        rows += [[name, "", len(terms), first, examples], *([name, "", None, text, ""] for text in more)]
    waiting = [one for one in given.descriptions if one.name not in given.open_topics]
    for (name, term), count in counts.most_common():
        own = next((one for one in waiting if one.name == name), None)
        waiting = [one for one in waiting if one != own]
        rows.append([name, term, count, own.description if own else "", ""])
    place = {topic: at for at, topic in enumerate(topics)}
    rows = [[*row[:2], "", *row[2:]] for row in sorted(rows, key=lambda row: place.get(row[0], len(place)))]
    sizes = Counter(mentions["problem"]) if problems else Counter()
    first_rows = [
        ["", "", one.name, sizes.pop(one.name, None), "", f" {SEPARATOR} ".join(one.examples)] for one in problems
    ]
    return Table("Grouping", ["topic", "term", "problem", "mentions", "description", "examples"], first_rows + rows)
