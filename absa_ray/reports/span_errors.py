"""Tables of an extractor's wrong spans and complaints, each marked in its text."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from absa_ray.data.records import UNNAMED, Aspect, Sentence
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


def _complaints(sentence: Sentence, opinions: Sequence[Aspect]) -> list[Aspect]:
    return [one for one in (*sentence.aspects, *opinions) if sentence.label_set.is_complaint(one.label)]


def complaint_errors(subject: str, gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> list[Table]:
    """Return the texts in which a complaint is missed, and those in which one is made up, if the data can tell."""
    missed, spurious = list[_Mistake](), list[_Mistake]()
    pairs = [(one, own) for one, own in zip(gold, predicted) if UNNAMED in one.complete]
    for one, own in pairs:
        wanted, given = _complaints(one, one.unnamed_opinions), _complaints(own, own.opinions)
        if wanted and not given:
            missed.append(_Mistake("missed", one.text, wanted, None))
        elif given and not wanted:
            spurious.append(_Mistake("spurious", one.text, [], max(given, key=lambda item: item.confidence or 0)))
    kinds = (
        ("missed", missed, "These texts have a complaint, and the model finds none."),
        ("spurious", spurious, "These texts have no complaint, and the model finds one."),
    )
    return [_table(f"{subject}: {kind} complaints", mistakes, meaning) for kind, mistakes, meaning in kinds if pairs]


def _table(title: str, mistakes: Sequence[_Mistake], meaning: str) -> Table:
    ranked = sorted(mistakes, key=lambda mistake: -(mistake.predicted.confidence or 0) if mistake.predicted else 0)
    rows = [mistake.row() for mistake in ranked[:_EXAMPLES]]
    shown = f"These are {len(rows)} of {len(mistakes):,}. Gold spans are underlined, and predicted ones highlighted."
    return Table.of(title, rows, f"{meaning} {shown if rows else 'There are none.'}")


def span_errors(subject: str, gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> list[Table]:
    """Return a table for each kind of mistake, with the most confident ones first."""
    mistakes = [mistake for pair in zip(gold, predicted) for mistake in _mistakes(*pair)]
    return [
        _table(f"{subject}: {kind} spans", [mistake for mistake in mistakes if mistake.kind == kind], meaning)
        for kind, meaning in _KINDS.items()
    ]
