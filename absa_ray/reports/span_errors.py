"""Where a model that finds aspects went wrong, shown in the text."""

from collections.abc import Iterator, Sequence

from absa_ray.data.records import Aspect, Sentence
from absa_ray.evaluation.span_matching import marks_spans
from absa_ray.io.tables import MarkedText, Table, marked_text
from absa_ray.reports.scores import percent

_SHOWN = 15  # of each kind
_AROUND = 100  # characters
_KINDS = {
    "missed": "no found span overlaps them",
    "spurious": "they overlap no gold span",
    "wrongly bounded": "they overlap a gold span and are not one",
}

Mistake = tuple[str, str, list[Aspect], Aspect | None]  # kind, text, gold, found


def _overlapping(aspect: Aspect, others: Sequence[Aspect]) -> list[Aspect]:
    return [other for other in others if other.start < aspect.end and aspect.start < other.end]


def mistakes(gold: Sentence, found: Sentence) -> Iterator[Mistake]:
    wanted = list({one.span: one for one in gold.aspects}.values()) if marks_spans(gold) else None
    for aspect in wanted or ():
        if not _overlapping(aspect, found.aspects):
            yield "missed", gold.text, [aspect], None
    for aspect in found.aspects if wanted is not None else ():
        near = _overlapping(aspect, wanted or ())
        if all(other.span != aspect.span for other in near):
            yield "wrongly bounded" if near else "spurious", gold.text, near, aspect


def _in_text(text: str, gold: Sequence[Aspect], found: Aspect | None) -> MarkedText:
    spans = [("gold", one.span) for one in gold] + ([("found", found.span)] if found else [])
    return marked_text(text, spans, _AROUND)


def span_errors(subject: str, gold: Sequence[Sentence], found: Sequence[Sentence]) -> list[Table]:
    every = [mistake for pair in zip(gold, found) for mistake in mistakes(*pair)]
    every.sort(key=lambda mistake: -(mistake[3].confidence or 0) if mistake[3] else 0)
    tables = []
    for kind, meaning in _KINDS.items():
        own = [mistake[1:] for mistake in every if mistake[0] == kind]
        rows = [
            {"text": _in_text(text, near, aspect), "gold": "; ".join(one.term for one in near)}
            | ({"found": aspect.term, "confidence": percent(aspect.confidence)} if aspect else {})
            for text, near, aspect in own[:_SHOWN]
        ]
        note = f"{len(rows)} of {len(own)}: {meaning}. Gold spans are underlined, and found ones highlighted."
        tables.append(Table.of(f"{subject}: {kind} spans", rows, note if own else "None."))
    return tables
