"""Tables of an extractor's missed, spurious and wrongly bounded spans, each marked in its text."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from absa_ray.data.records import Aspect, Sentence
from absa_ray.evaluation.span_matching import marks_spans
from absa_ray.io.tables import Table, marked_text
from absa_ray.reports.scores import percent

_EXAMPLES = 15  # of each kind
_CONTEXT = 100  # characters on either side of the spans
_KINDS = {
    "missed": "A missed span is a gold span that no predicted span overlaps.",
    "spurious": "A spurious span is a predicted span that overlaps no gold span.",
    "wrongly bounded": "A wrongly bounded span overlaps a gold span, but starts or ends elsewhere.",
}


class _Mistake(NamedTuple):
    kind: str
    text: str
    gold: list[Aspect]
    predicted: Aspect | None

    def row(self) -> dict[str, str]:
        spans, cells = [("gold", one.span) for one in self.gold], {"gold": "; ".join(one.term for one in self.gold)}
        if self.predicted:
            spans.append(("predicted", self.predicted.span))
            cells |= {"predicted": self.predicted.term, "confidence": percent(self.predicted.confidence)}
        return {"text": marked_text(self.text, spans, _CONTEXT), **cells}


def _overlapping(aspect: Aspect, others: Sequence[Aspect]) -> list[Aspect]:
    return [other for other in others if other.start < aspect.end and aspect.start < other.end]


def _mistakes(gold: Sentence, predicted: Sentence) -> Iterator[_Mistake]:
    if not marks_spans(gold):
        return
    gold_aspects = list({one.span: one for one in gold.aspects}.values())
    for aspect in gold_aspects:
        if not _overlapping(aspect, predicted.aspects):
            yield _Mistake("missed", gold.text, [aspect], None)
    for aspect in predicted.aspects:
        near = _overlapping(aspect, gold_aspects)
        if all(other.span != aspect.span for other in near):
            yield _Mistake("wrongly bounded" if near else "spurious", gold.text, near, aspect)


def span_errors(subject: str, gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> list[Table]:
    """Return a table for each kind of mistake, with the most confident ones first."""
    mistakes = [mistake for pair in zip(gold, predicted) for mistake in _mistakes(*pair)]
    mistakes.sort(key=lambda mistake: -(mistake.predicted.confidence or 0) if mistake.predicted else 0)
    tables = []
    for kind, meaning in _KINDS.items():
        of_kind = [mistake for mistake in mistakes if mistake.kind == kind]
        rows = [mistake.row() for mistake in of_kind[:_EXAMPLES]]
        shown = f"These are {len(rows)} of {len(of_kind):,}. Gold spans are underlined, and predicted ones highlighted."
        tables.append(Table.of(f"{subject}: {kind} spans", rows, f"{meaning} {shown if rows else 'There are none.'}"))
    return tables
