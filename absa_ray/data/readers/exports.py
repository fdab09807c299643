"""Read the exports of the labelling tools doccano, Label Studio and Prodigy. docs/data.md has the rules."""

import re
from typing import Any

from absa_ray.data.labels import is_label
from absa_ray.data.readers.lists import parse_cell, parse_list
from absa_ray.data.readers.rows import ASPECT_COLUMNS, Cells, Columns
from absa_ray.data.readers.text_column import text_columns

OPINION_TAG = "opinion: "  # before a label, it marks the words of an opinion about no named aspect

_PRODIGY_REFUSALS = {"reject": "rejected", "ignore": "ignored"}
_GENERIC_TAG = re.compile(r"asp(ect)?([ _-]?term)?|term|target|span", re.IGNORECASE)  # marks a span, with no sentiment
# An empty list under one of these means no aspects.
_SPAN_KEYS = ("spans", "entities", "label", "labels", "annotation", "annotations")
_TOOL_KEYS = {"annotation_id", "_task_hash"}  # of tools that omit the span key where nothing is marked
_SUGGESTION_KEY = re.compile(r"suggest|predict", re.IGNORECASE)  # spans under such a key come from a model


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def is_task(cells: Cells) -> bool:
    """Tell whether the record is a task in Label Studio's full JSON."""
    return isinstance(cells.get("data"), dict) and isinstance(cells.get("annotations"), list)


def _accepted(task: Cells) -> list[dict[str, Any]]:
    """Return the annotations that were not cancelled or last reviewed as rejected. Ground truth beats the rest."""

    def is_valid(annotation: dict[str, Any]) -> bool:
        reviews = sorted(_objects(annotation.get("reviews")), key=lambda review: str(review.get("created_at")))
        return not annotation.get("was_cancelled") and not (reviews and reviews[-1].get("accepted") is False)

    valid = list(filter(is_valid, _objects(task["annotations"])))
    return [annotation for annotation in valid if annotation.get("ground_truth")] or valid


def not_accepted(cells: Cells) -> str | None:
    """Return why the annotator set the record aside, such as "rejected", or None."""
    if is_task(cells):
        return "skipped or rejected" if cells["annotations"] and not _accepted(cells) else None
    return _PRODIGY_REFUSALS.get(str(cells.get("answer"))) if cells.keys() & {"spans", "accept", "_task_hash"} else None


def is_untouched(cells: Cells, columns: Columns) -> bool:
    """Tell whether nobody has annotated the record, in which case its text may still have aspects."""
    if is_task(cells):
        return not cells["annotations"] and not _has_aspects(cells["data"], columns)
    if "annotation_id" in cells:
        return cells["annotation_id"] is None or not str(cells["annotation_id"]).strip()
    if "_task_hash" in cells:
        return "answer" not in cells
    has_suggestions = any(_SUGGESTION_KEY.search(key) and _spans(cell) for key, cell in cells.items())
    if not has_suggestions or _has_aspects(cells, columns):
        return False
    own = {key: cell for key, cell in cells.items() if key != "tokens" and not _SUGGESTION_KEY.search(key)}
    return not any(_spans(cell) or (key in _SPAN_KEYS and parse_cell(cell) == []) for key, cell in own.items())


def _label(tags: list[Any]) -> Any:
    """Choose a label, preferring sentiments to other tags. Several are joined, so that the row is refused later."""
    named = list({str(tag): tag for tag in list(filter(is_label, tags)) or tags}.values())
    return " and ".join(map(str, named)) if len(named) > 1 else next(iter(named), None)


def _aspect(span: Cells, shared: list[Any]) -> dict[str, Any]:
    """Convert a span. One that is only tagged "Aspect" takes its sentiment from the tags `shared` by its row."""
    tags = [tag for key in ("label", "labels", "choices") for tag in _listed(span.get(key))]
    own = [tag for tag in tags if not _GENERIC_TAG.fullmatch(str(tag))]
    start, end = (span.get(key, span.get(f"{key}_offset")) for key in ("start", "end"))
    words, label = {"term": span.get("text"), "start": start, "end": end}, _label(own or shared or tags)
    if isinstance(label, str) and label.startswith(OPINION_TAG):
        return {"label": label.removeprefix(OPINION_TAG), "opinions": [words]}
    return words | {"label": label}


def _with_chosen_label(cells: Cells, columns: Columns, choices: list[Any]) -> Cells:
    """Label an imported aspect with the annotator's choice, in place of any label that was imported with it."""
    if "label" in columns.given:
        return cells
    imported = columns.candidates(cells).get("label", ())
    renamed = {f"imported_{key}" if key in imported else key: cell for key, cell in cells.items()}
    return renamed | {"label": _label(choices)}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _regions(spans: list[dict[str, Any]], shared: list[Any]) -> list[dict[str, Any]]:
    """Convert spans to aspects. Label Studio lists a span's `choices` and its `labels` apart; they are merged."""
    spans = [span for span in spans if str(span.get("answer")) not in _PRODIGY_REFUSALS]
    choices = {str((span.get("start"), span.get("end"))): span["choices"] for span in spans if "choices" in span}
    tagged = {str((span.get("start"), span.get("end"))) for span in spans if "choices" not in span}
    shared = shared if len(tagged | choices.keys()) == 1 else []  # a text's sentiment need not be each aspect's
    return [
        _aspect({"choices": choices.get(place)} | span, shared)
        for span in spans
        if (place := str((span.get("start"), span.get("end")))) not in tagged or "choices" not in span
    ]


def _task(task: Cells, columns: Columns) -> tuple[Cells, Columns]:
    data, aspects, choices = dict(task["data"]), dict[str, Any](), list[Any]()
    if "text" not in columns.candidates(data):
        texts = [key for key, value in data.items() if isinstance(value, str)]
        if len(texts := text_columns({key: [] for key in texts}, by_content=False) or texts) != 1:
            raise columns.missing("text", data)
        data["text"] = data.pop(texts[0])
    for annotation in _accepted(task):
        values = _objects([result.get("value") for result in _objects(annotation.get("result"))])
        shared = [tag for value in values if "start" not in value for tag in _listed(value.get("choices"))]
        found = _regions([value for value in values if "start" in value], shared)
        aspects |= {str(aspect): aspect for aspect in found}  # an aspect that annotators agree on counts once
        choices += shared
    record = ({} if "id" in columns.candidates(data) else {"id": task.get("id")}) | data
    if _has_aspects(data, columns) and not aspects:
        return _with_chosen_label(record, columns, choices), columns
    return _with_aspects(record, columns, list(aspects.values()))


def _with_aspects(cells: Cells, columns: Columns, aspects: list[Any]) -> tuple[Cells, Columns]:
    given = {role: name for role, name in columns.given.items() if role in ("text", "id")}
    return {**cells, "aspects": aspects}, Columns(given, option=columns.option)


def _has_aspects(cells: Cells, columns: Columns) -> bool:
    return bool(ASPECT_COLUMNS & columns.candidates(cells).keys())


def _spans(cell: Any) -> list[dict[str, Any]]:
    """Return the cell's spans, or none unless every item is a span. doccano writes [start, end, label]."""
    items = parse_list(cell)
    spans = [dict(zip(("start", "end", "label"), x)) if isinstance(x, list) and len(x) == 3 else x for x in items]
    places = (isinstance(x, dict) and x.get("start", x.get("start_offset")) for x in spans)
    return spans if all(type(place) in (int, float) or str(place).isdecimal() for place in places) else []


def as_record(cells: Cells, columns: Columns) -> tuple[Cells, Columns] | None:
    """Return the cells with `aspects` in place of a tool's spans, and their columns. None if this is no export."""
    if is_task(cells):
        return _task(cells, columns)
    if _has_aspects(cells, columns):
        choices = cells.get("accept") if "answer" in cells else None  # Prodigy's
        return (_with_chosen_label(cells, columns, choices), columns) if isinstance(choices, list) else None
    found = {key: spans for key, cell in cells.items() if (spans := _spans(cell))}
    if "spans" in cells:  # Prodigy's `tokens` have offsets too
        found = {"spans": found["spans"]} if "spans" in found else {}
    found.pop("tokens", None)
    suggested = [key for key in found if _SUGGESTION_KEY.search(key)]
    found = {key: spans for key, spans in found.items() if key not in suggested}
    empty = [key for key in _SPAN_KEYS if parse_cell(cells.get(key)) == []]
    unmarked = cells.keys() & _TOOL_KEYS and not any(isinstance(parse_cell(cells.get(key)), list) for key in _SPAN_KEYS)
    if not (found or empty or unmarked or suggested):
        return None
    rest = {key: cell for key, cell in cells.items() if key not in found and key not in empty}
    if "text" not in columns.candidates(rest) and isinstance(rest.get("data"), str):
        rest["text"] = rest.pop("data")  # as some versions of doccano name it
    shared = next(filter(None, (_listed(rest.get(key)) for key in ("accept", "label", "sentiment"))), [])
    return _with_aspects(rest, columns, _regions([span for spans in found.values() for span in spans], shared))
