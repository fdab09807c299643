"""What the labelling tools doccano, Label Studio and Prodigy export. docs/data.md says what counts in each."""

import re
from collections.abc import Mapping
from typing import Any

from absa_ray.data.labels import is_label
from absa_ray.data.readers.lists import parsed
from absa_ray.data.readers.rows import ASPECT_COLUMNS, Columns
from absa_ray.data.readers.text_column import text_columns
from absa_ray.errors import UserError

Cells = Mapping[str, Any]

_ANSWERS = {"reject": "rejected", "ignore": "ignored"}  # Prodigy's
_ONLY_MARKS = re.compile(r"asp(ect)?([ _-]?term)?|term|target|span", re.IGNORECASE)
# An empty list under one of these means no aspects.
_SPAN_KEYS = ("spans", "entities", "label", "labels", "annotation", "annotations")
_TOOL_KEYS = {"annotation_id", "_task_hash"}  # Label Studio and Prodigy leave the key out where nothing is marked
_A_MODELS = re.compile(r"suggest|predict", re.IGNORECASE)  # in the key of spans that are nobody's answer


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def is_task(cells: Cells) -> bool:
    """Whether it is Label Studio's full form."""
    return isinstance(cells.get("data"), dict) and isinstance(cells.get("annotations"), list)


def _accepted(task: Cells) -> list[dict[str, Any]]:
    """Of an annotation's reviews, the latest counts. One that is marked as the ground truth overrules the others."""

    def stands(annotation: dict[str, Any]) -> bool:
        reviews = sorted(_objects(annotation.get("reviews")), key=lambda review: str(review.get("created_at")))
        return not annotation.get("was_cancelled") and not (reviews and reviews[-1].get("accepted") is False)

    standing = list(filter(stands, _objects(task["annotations"])))
    return [annotation for annotation in standing if annotation.get("ground_truth")] or standing


def not_accepted(cells: Cells) -> str | None:
    if is_task(cells):
        return "skipped or rejected" if cells["annotations"] and not _accepted(cells) else None
    return _ANSWERS.get(str(cells.get("answer"))) if cells.keys() & {"spans", "accept", "_task_hash"} else None


def is_untouched(cells: Cells, columns: Columns) -> bool:
    """Its lack of spans does not say that the text has no aspects."""
    if is_task(cells):
        return not cells["annotations"] and not _has_aspects(cells["data"], columns)
    if "annotation_id" in cells:
        return cells["annotation_id"] is None or not str(cells["annotation_id"]).strip()
    if "_task_hash" in cells:
        return "answer" not in cells
    if not any(_A_MODELS.search(key) and _spans(cell) for key, cell in cells.items()) or _has_aspects(cells, columns):
        return False
    own = {key: cell for key, cell in cells.items() if key != "tokens" and not _A_MODELS.search(key)}
    return not any(_spans(cell) or (key in _SPAN_KEYS and parsed(cell) == []) for key, cell in own.items())


def _label(tags: list[Any]) -> Any:
    """Sentiments before other tags, which --labels may map. Several make a label that its row is refused for."""
    named = list({str(tag): tag for tag in list(filter(is_label, tags)) or tags}.values())
    return " and ".join(map(str, named)) if len(named) > 1 else next(iter(named), None)


def _aspect(span: Cells, shared: list[Any]) -> dict[str, Any]:
    """A span that is only tagged "Aspect" gets its sentiment from a second tag, or from those `shared` by its row."""
    tags = [tag for key in ("label", "labels", "choices") for tag in _listed(span.get(key))]
    own = [tag for tag in tags if not _ONLY_MARKS.fullmatch(str(tag))]
    start, end = (span.get(key, span.get(f"{key}_offset")) for key in ("start", "end"))
    return {"term": span.get("text"), "start": start, "end": end, "label": _label(own or shared or tags)}


def _chosen(cells: Cells, columns: Columns, choices: list[Any]) -> Cells:
    """A row that came with its aspect. The annotator's choice is its label, and not one that was imported with it."""
    if "label" in columns.given:
        return cells
    imported = columns.candidates(cells).get("label", ())
    return {f"imported_{key}" if key in imported else key: cell for key, cell in cells.items()} | {
        "label": _label(choices)
    }


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _regions(spans: list[dict[str, Any]], shared: list[Any]) -> list[dict[str, Any]]:
    """Label Studio repeats a region for each control that tags it; `choices` add to its `labels`."""
    spans = [span for span in spans if str(span.get("answer")) not in _ANSWERS]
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
            raise UserError(
                f"there is no text among the keys {', '.join(data)}; name it with {columns.option} text=KEY"
            )
        data["text"] = data.pop(texts[0])
    for annotation in _accepted(task):
        values = _objects([result.get("value") for result in _objects(annotation.get("result"))])
        shared = [tag for value in values if "start" not in value for tag in _listed(value.get("choices"))]
        found = _regions([value for value in values if "start" in value], shared)
        aspects |= {str(aspect): aspect for aspect in found}  # once, where annotators agree
        choices += shared
    record = ({} if "id" in columns.candidates(data) else {"id": task.get("id")}) | data
    if _has_aspects(data, columns) and not aspects:
        return _chosen(record, columns, choices), columns
    return _with_aspects(record, columns, list(aspects.values()))


def _with_aspects(cells: Cells, columns: Columns, aspects: list[Any]) -> tuple[Cells, Columns]:
    given = {role: name for role, name in columns.given.items() if role in ("text", "id")}
    return {**cells, "aspects": aspects}, Columns(given, option=columns.option)


def _has_aspects(cells: Cells, columns: Columns) -> bool:
    return bool(ASPECT_COLUMNS & columns.candidates(cells).keys())


def _spans(cell: Any) -> list[dict[str, Any]]:
    """Empty unless every item is one. doccano writes [start, end, label]."""
    items = value if isinstance(value := parsed(cell), list) else []
    spans = [dict(zip(("start", "end", "label"), x)) if isinstance(x, list) and len(x) == 3 else x for x in items]
    places = (isinstance(x, dict) and x.get("start", x.get("start_offset")) for x in spans)
    return spans if all(type(place) in (int, float) or str(place).isdecimal() for place in places) else []


def as_record(cells: Cells, columns: Columns) -> tuple[Cells, Columns] | None:
    """The cells with a list of `aspects` in place of the tool's own spans, and how to read them. None for no export."""
    if is_task(cells):
        return _task(cells, columns)
    if _has_aspects(cells, columns):
        choices = cells.get("accept") if "answer" in cells else None  # Prodigy's
        return (_chosen(cells, columns, choices), columns) if isinstance(choices, list) else None
    found = {key: spans for key, cell in cells.items() if (spans := _spans(cell))}
    if "spans" in cells:  # Prodigy's `tokens` have offsets too
        found = {"spans": found["spans"]} if "spans" in found else {}
    found.pop("tokens", None)
    suggested = [key for key in found if _A_MODELS.search(key)]
    found = {key: spans for key, spans in found.items() if key not in suggested}
    empty = [key for key in _SPAN_KEYS if parsed(cells.get(key)) == []]
    unmarked = cells.keys() & _TOOL_KEYS and not any(isinstance(parsed(cells.get(key)), list) for key in _SPAN_KEYS)
    if not (found or empty or unmarked or suggested):
        return None
    rest = {key: cell for key, cell in cells.items() if key not in found and key not in empty}
    if "text" not in columns.candidates(rest) and isinstance(rest.get("data"), str):
        rest["text"] = rest.pop("data")  # as some versions of doccano name it
    shared = next(filter(None, (_listed(rest.get(key)) for key in ("accept", "label", "sentiment"))), [])
    return _with_aspects(rest, columns, _regions([span for spans in found.values() for span in spans], shared))
