"""A model's labels for a person to check: a workbook, or tasks for Label Studio."""

import json
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from absa_ray.data.readers.exports import OPINION_TAG
from absa_ray.data.readers.workbooks import GUIDE_SHEET
from absa_ray.data.records import LABELS, Aspect, Sentence
from absa_ray.data.review_status import CHECKED, SUGGESTED_BY
from absa_ray.data.spans.resolve import resolve
from absa_ray.data.topic_sheets import CHOICES, DRAWN, MIXED, TEXT, TopicLabels
from absa_ray.errors import UserError
from absa_ray.io.tables import Table
from absa_ray.io.workbook import form_of

_OPINION = "opinion"
_HOW = (
    "A model filled in the first sheet, a row for each aspect or opinion. It makes mistakes.",
    f"Read a review, mend its rows, and put an x under '{CHECKED}' in each. Rows without one are not learnt from.",
    "A wrong label: choose another. A wrong term: type the right words, as the review spells them.",
    "Praise or a complaint that names nothing, such as 'it stopped working': leave the term empty, give the label, "
    f"and copy its words or its sentence under '{_OPINION}'.",
    "A row that is no aspect and no opinion: clear both the term and the label, and still put the x.",
    "A missed aspect or opinion: copy a row of that review, and change it.",
    "'start' and 'end' count characters from 0. Only a term that occurs twice needs them; or add a column 'ordinal', "
    "with 0 for its first occurrence and 1 for the second.",
    "Leave the reviews and the columns' names as they are.",
)
_HOW_TOPICS = (
    "A model filled in the first sheet, a row for each review and a column for each topic. It makes mistakes.",
    "Read a review, and make each topic's cell say how the review speaks of it. Empty the cell if it does not.",
    f"Choose '{MIXED}' if the review both praises and criticises the topic.",
    f"Look at the empty cells too, and then put an x under '{CHECKED}'. Rows without one are not used.",
    "Work from the top, and skip no row for being hard. You can stop at any point.",
    "Leave the reviews, the last two columns and the columns' names as they are.",
)


def files_of(out: Path) -> list[Path]:
    """Return the files to write for `--out`. Raise if one exists, since it may hold somebody's labels."""
    if out.suffix.lower() not in (".xlsx", ".json"):
        raise UserError(f"--out {out} must end in .xlsx or, for Label Studio, in .json.")
    files = [out, out.with_suffix(".xml")] if out.suffix.lower() == ".json" else [out]
    if taken := [file for file in files if file.exists()]:
        raise UserError(f"{taken[0]} exists, and may hold somebody's work. Choose another --out.")
    return files


def contents(out: Path, chosen: Sequence[Sentence], model: str) -> list[bytes]:
    """Return the content of each of `files_of(out)`. `model` is the id of the model that labelled them."""
    labels = chosen[0].label_set.names
    if out.suffix.lower() == ".json":
        return [json.dumps([_task(one, model) for one in chosen], indent=1).encode(), _interface(labels)]
    with_ids = any(one.id is not None for one in chosen)
    header = [*["id"] * with_ids, "text", "term", "label", CHECKED, _OPINION, "start", "end", SUGGESTED_BY]
    rows = [[*[one.id] * with_ids, one.text, *cells, model] for one in chosen for cells in _cells(one)]
    guide = Table(GUIDE_SHEET, ["choices", "what to do"], list(zip_longest(labels, _HOW)))
    return [form_of(Table("Reviews", header, rows), guide, ["label"])]


def topic_sheet(
    chosen: Sequence[tuple[Sentence, TopicLabels]], topics: Sequence[str], model: str, drawn: str | None
) -> list[bytes]:
    """Return one workbook, with a column for each topic. `drawn` says what the reviews are a random sample of."""

    def cell(labels: TopicLabels, topic: str) -> str | None:
        negative, neutral, positive = (label if (topic, label) in labels else None for label in LABELS)
        return MIXED if negative and positive else negative or positive or neutral

    with_ids, columns = any(one.id is not None for one, _ in chosen), [f"topic: {topic}" for topic in topics]
    header = [*["id"] * with_ids, TEXT, CHECKED, *columns, SUGGESTED_BY, DRAWN]
    rows = [
        [*[one.id] * with_ids, one.text, None, *(cell(labels, topic) for topic in topics), model, drawn]
        for one, labels in chosen
    ]
    guide = Table(GUIDE_SHEET, ["choices", "what to do"], list(zip_longest(CHOICES, _HOW_TOPICS)))
    return [form_of(Table("Reviews", header, rows), guide, columns, frozen=header.index(CHECKED) + 1)]


def _cells(sentence: Sentence) -> Iterator[list[Any]]:
    """Yield the cells of each row. Offsets are filled in only where needed, as editing the term makes them stale."""
    for aspect in sentence.aspects:
        yield [aspect.term, aspect.label, None, None, *((None, None) if _plain(sentence.text, aspect) else aspect.span)]
    for one in sentence.opinions:
        located = json.dumps({"term": one.term, "start": one.start, "end": one.end}, ensure_ascii=False)
        yield [None, one.label, None, one.term if _plain(sentence.text, one) else located, None, None]
    if not (sentence.aspects or sentence.opinions):
        yield [None] * 6


def _plain(text: str, aspect: Aspect) -> bool:
    [match] = resolve({"text": text, "aspects": [aspect.term]}).matches
    return list(match.spans) == [aspect.span] and not match.repair


def _task(sentence: Sentence, model: str) -> dict[str, Any]:
    control = {"from_name": "label", "to_name": "text", "type": "labels"}
    tagged = [(one, one.label) for one in sentence.aspects]
    tagged += [(one, f"{OPINION_TAG}{one.label}") for one in sentence.opinions]
    result = [
        control | {"id": f"span-{at}", "value": {"start": one.start, "end": one.end, "text": one.term, "labels": [tag]}}
        for at, (one, tag) in enumerate(tagged)
    ]
    data = {"text": sentence.text} | ({} if sentence.id is None else {"id": sentence.id})
    return {"data": data, "annotations": [], "predictions": [{"model_version": model, "result": result}]}


def _interface(labels: Sequence[str]) -> bytes:
    view = ElementTree.Element("View")
    control = ElementTree.SubElement(view, "Labels", name="label", toName="text")
    control.extend(
        ElementTree.Element("Label", value=prefix + label) for prefix in ("", OPINION_TAG) for label in labels
    )
    ElementTree.SubElement(view, "Text", name="text", value="$text")
    ElementTree.indent(view)
    return ElementTree.tostring(view, encoding="unicode").encode() + b"\n"
