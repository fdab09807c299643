"""Score a file of another system's predictions, such as an LLM's, against the gold labels of a split."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from absa_ray.data.dataset import ReadOptions, read_dataset
from absa_ray.data.labelled import moved_to_spelling
from absa_ray.data.problems import counted
from absa_ray.data.records import Aspect, LabelSet, Sentence, Span
from absa_ray.data.spans.cleaning import clean
from absa_ray.errors import UserError
from absa_ray.evaluation.metrics import SplitResults, SplitScores, split_scores
from absa_ray.evaluation.slices import gold_aspects
from absa_ray.evaluation.span_matching import SpanMatches
from absa_ray.text.parsers import NO_PARSER, with_trees
from absa_ray.text.windows import ParsedText

log = logging.getLogger(__name__)

_SHOWN = 60  # characters of a text in a message


@dataclass(frozen=True)
class ScoredFile:
    name: str
    predictions: SplitResults
    scores: SplitScores
    missing: int  # gold aspects without an answer
    extracts: bool  # whether it has aspects beside the gold ones, so that its extraction scores say something
    warnings: list[str]


class PredictionFile:
    """A labelled file whose texts are looked up by their words. Its invalid rows are answers that are missing."""

    def __init__(self, path: Path, label_set: LabelSet, labels: str | None = None) -> None:
        if not path.is_file():
            raise UserError(f"{path} is not a file.")
        try:
            dataset = read_dataset(str(path.absolute()), ReadOptions(None, labels, label_set), need_labels=False)
        except UserError as error:
            advice = " Here --columns is for --data alone: first convert this file with `data convert --columns`."
            raise UserError(f"{error}{advice * ('--columns' in str(error))}") from None
        self.name, self.errors = path.name, [one for one in dataset.problems if one.severity == "error"]
        self.marks = frozenset(kind for one in dataset.sentences for kind in one.complete)
        self.by_text: dict[str, list[Sentence]] = {}
        for one in dataset.sentences:
            self.by_text.setdefault(clean(one.text).text, []).append(one)

    def texts_outside(self, sentences: Sequence[Sentence]) -> int:
        """Count the texts in which the file labels an aspect, but which are not among `sentences`."""
        texts = {clean(one.text).text for one in sentences}
        elsewhere = (found for text, found in self.by_text.items() if not {text, text.removeprefix("'")} & texts)
        return sum(bool(gold_aspects(found)) for found in elsewhere)

    def predictions_for(self, gold: Sentence) -> Sentence:
        """Return the gold text with the file's annotations in place of its own."""
        key = clean(gold.text).text
        # A spreadsheet's text that looks like a formula is written with an apostrophe before it.
        found = self.by_text.get(key) or self.by_text.get(f"'{key}", [])

        def moved(aspect: Aspect, text: str) -> Aspect:
            if key not in self.by_text:
                aspect, text = _shifted(aspect, -1), text[1:]
            return replace(moved_to_spelling(aspect, text, gold.text), confidence=_number(aspect, "confidence"))

        return replace(
            gold,
            aspects=tuple(moved(aspect, one.text) for one in found for aspect in one.aspects),
            opinions=tuple(moved(opinion, one.text) for one in found for opinion in _unnamed(one)),
            categories=tuple(category for one in found for category in one.categories),
            complete=self.marks,
        )


def _shifted(aspect: Aspect, by: int) -> Aspect:
    opinions = tuple(_shifted(one, by) for one in aspect.opinions)
    return replace(aspect, start=max(aspect.start + by, 0), end=aspect.end + by, opinions=opinions)


def _unnamed(sentence: Sentence) -> list[Aspect]:
    """Return the opinions about no named aspect. In `predict`'s output, one that spans its sentence is implicit."""
    if all(_number(one, "confidence") is None for one in (*sentence.aspects, *sentence.opinions)):
        return sentence.unnamed_opinions
    parsed = ParsedText(with_trees([sentence], NO_PARSER)[0], per_sentence=False)
    window = parsed.window(0, parsed.size)
    whole = {(window.spans[first][0], window.spans[last - 1][1]) for first, last in window.own_sentences()}
    return [replace(one, implicit=one.span in whole) for one in sentence.opinions]


def _number(aspect: Aspect, name: str) -> float | None:
    """Read a probability from the answer's other cells: `confidence`, or `score_LABEL` or its place in `scores`."""
    cells = dict(aspect.columns or {})
    if isinstance(scores := cells.get("scores"), dict):
        cells |= {f"score_{label}": score for label, score in scores.items()}
    try:
        number = float(cells.get(name, math.nan))
    except (TypeError, ValueError):
        return None
    return number if 0 <= number <= 1 else None


def labels_by_span(answered: Sentence) -> dict[Span, Aspect | None]:
    """Return the answer for each span, or None if the file gives it several labels."""
    found: dict[Span, Aspect | None] = {}
    for aspect in (one for one in answered.aspects if one.label):
        if (earlier := found.setdefault(aspect.span, aspect)) and earlier.label != aspect.label:
            found[aspect.span] = None
    return found


def corrected(sentences: Sequence[Sentence], file: PredictionFile) -> list[Sentence]:
    """Return the sentences with the file's label for each aspect that it has."""
    if file.errors:
        raise UserError(f"{file.errors[0]}. Correct that row.")
    result, changed = [], 0
    for sentence in sentences:
        labels = {span: one.label for span, one in labels_by_span(file.predictions_for(sentence)).items() if one}
        aspects = tuple(replace(one, label=labels.get(one.span, one.label)) for one in sentence.aspects)
        changed += sum(new != old for new, old in zip(aspects, sentence.aspects))
        result.append(replace(sentence, aspects=aspects))
    log.info("%s changes %s.", file.name, counted(changed, "label"))
    if others := file.texts_outside(sentences):
        log.warning("%s has %s that this data lacks.", file.name, counted(others, "text"))
    return result


def _probabilities(answer: Aspect | None, labels: Sequence[str]) -> tuple[np.ndarray, bool]:
    """Return the answer's probabilities, and whether they are the file's own. Its label always decides."""
    if not answer or answer.label not in labels:
        return np.zeros(len(labels)), True
    given = np.array([_number(answer, f"score_{label}") or 0 for label in labels])
    if abs(given.sum() - 1) < 0.01 and labels[int(given.argmax())] == answer.label:
        return given, True
    return np.eye(len(labels))[labels.index(answer.label)], False


def score_file(file: PredictionFile, gold: Sequence[Sentence], *, whole_split: bool = True) -> ScoredFile:
    """Score the file against `gold`.

    A classifier's folder stores only the texts that have an aspect to classify. For those, `whole_split` is false.
    """
    labels, answered = gold[0].label_set.names, list(map(file.predictions_for, gold))
    by_span = {id(one): labels_by_span(answer) for one, answer in zip(gold, answered)}
    asked = gold_aspects(gold)
    rows = [_probabilities(by_span[id(one)].get(aspect.span), labels) for one, aspect in asked]
    probabilities = np.array([row for row, _ in rows]).reshape(-1, len(labels))
    blank = SplitResults.of([one.for_classification() for one in gold], np.zeros_like(probabilities), labels)
    missing = [pair for pair, row in zip(asked, probabilities) if not row.any()]
    if asked and len(missing) == len(asked):
        cause = f"Its first error is: {file.errors[0]}" if file.errors else "Are --data and --split the right ones?"
        raise UserError(f"{file.name} labels none of the {counted(len(asked), 'aspect')} that are scored. {cause}")

    given = [aspect for one in answered for aspect in one.aspects]
    has_confidence = any(one.confidence is not None for one in given)
    from_classifier = not has_confidence and any(_number(one, f"score_{one.label}") is not None for one in given)
    extracts = any(
        {one.span for one in answer.aspects} - {one.span for one in own.aspects} for own, answer in zip(gold, answered)
    )
    # A classifier was handed its aspects, and passes any gold opinions and categories of its input on.
    matches = None if from_classifier else SpanMatches.of(gold, answered)
    predictions = replace(blank, probabilities=probabilities, span_matches=matches)
    scores = split_scores(gold, predictions)
    for part in () if all(own for _, own in rows) else (scores, *scores.get("by_data", {}).values()):
        part["calibration_error"] = None

    warnings = []
    if missing:
        sentence, aspect = missing[0]
        warnings.append(
            f"{file.name} has no answer for {len(missing):,} of the {len(asked):,} aspects, which count as wrong. "
            f"The first is {aspect.term!r} in {sentence.text[:_SHOWN]!r}."
        )
    if twice := sum(answer is None for spans in by_span.values() for answer in spans.values()):
        warnings.append(f"{file.name} gives several labels to {counted(twice, 'aspect')}, which is no answer.")
    if file.errors:
        invalid = counted(len(file.errors), "invalid answer")
        warnings.append(f"{file.name} has {invalid}. The first is {file.errors[0]}.")
    if whole_split and (others := file.texts_outside(gold)):
        warnings.append(f"{file.name} labels {counted(others, 'text')} from outside this split, which are ignored.")
    return ScoredFile(
        file.name, predictions, scores, len(missing), bool(matches) and (extracts or has_confidence), warnings
    )
