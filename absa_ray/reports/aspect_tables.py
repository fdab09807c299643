"""Tables that join runs' predictions to their texts: every prediction, scores by slice, and likely label errors."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

import numpy as np

from absa_ray.data.readers.workbooks import GUIDE_SHEET
from absa_ray.data.records import Aspect, Sentence
from absa_ray.evaluation.label_errors import likely_errors
from absa_ray.evaluation.metrics import SplitResults, sliced_scores
from absa_ray.evaluation.slices import Slices, gold_aspects, own_columns
from absa_ray.inference.prediction import renamed
from absa_ray.io.tables import Table
from absa_ray.io.workbook import form_of
from absa_ray.reports.comparison import Arm
from absa_ray.reports.scores import spread

LABEL_ERRORS = "label-errors.xlsx"
_HOW = (
    "Each row is an aspect of your training data. Models that had not trained on it confidently chose another label.",
    "The likeliest errors come first. The models are often the ones at fault, so read each text.",
    "Where `label` is wrong, choose the right one. Leave the other rows and columns as they are.",
    "Then run: absa-ray data convert YOUR_TRAINING_FILE --corrections THIS_FILE > corrected.jsonl",
)


def _place(sentence: Sentence, aspect: Aspect) -> dict[str, object]:
    ids = {"id": sentence.id, "data": sentence.source}
    return ids | {"text": sentence.text, "term": aspect.term, "start": aspect.start, "end": aspect.end}


def _with_own_columns(row: dict[str, object], aspect: Aspect) -> dict[str, object]:
    own = renamed(own_columns(aspect), ())
    return row | {f"input_{name}" if name in row else name: cell for name, cell in own.items()}


def classified(sentences: Sequence[Sentence], predictions: SplitResults) -> Table:
    """Return a row for each gold aspect. As in `predict`'s output, `label` is the predicted one."""
    labels, rows = predictions.labels, []
    for (sentence, aspect), at, scores in zip(
        gold_aspects(sentences), predictions.predicted, predictions.probabilities
    ):
        row = _place(sentence, aspect) | {"label": labels[at], "gold": aspect.label}
        row |= {f"score_{label}": float(score) for label, score in zip(labels, scores)}
        rows.append(_with_own_columns(row, aspect))
    return Table.of("Predictions", rows)


def extracted(sentences: Sequence[Sentence], found: Sequence[Sentence]) -> Table:
    """Return a row for each extracted aspect, and one without a `label` for each gold aspect that was missed."""

    def rows() -> Iterator[dict[str, object]]:
        for sentence, answer in zip(sentences, found):
            gold, given = ({one.span: one for one in own.aspects} for own in (sentence, answer))
            for span, aspect in sorted((gold | given).items()):
                label, right = (own[span].label if span in own else None for own in (given, gold))
                yield _place(sentence, aspect) | {"label": label, "gold": right, "confidence": aspect.confidence}

    return Table.of("Extracted aspects", list(rows()))


def slice_table(title: str, heading: str, slices: Slices, arms: Sequence[Arm]) -> Table:
    """Tabulate the arms' accuracy on each slice. Macro-F1 would swing on a slice with few aspects of some label."""
    by_arm = {arm.name: [sliced_scores(run, slices) for run in arm.predictions] for arm in arms if arm.predictions}
    first = next(iter(by_arm.values()))[0]
    rows = [
        [name, first[name]["n"], *(spread([run[name]["accuracy"] or 0 for run in runs]) for runs in by_arm.values())]
        + [spread([first[name]["majority"]["accuracy"] or 0])]
        for name in slices
    ]
    note = "Each score is the accuracy on gold aspects: the mean ± standard deviation over seeds, with no test."
    return Table(title, [heading, "aspects", *by_arm, "majority label"], rows, note)


def label_error_sheet(sentences: Sequence[Sentence], runs: Sequence[SplitResults]) -> tuple[int, bytes]:
    """Return the number of likely errors and their workbook, from the mean probabilities of cross-validated runs."""
    probabilities, labels = np.mean([run.probabilities for run in runs], 0), runs[0].labels
    aspects, rows = gold_aspects(sentences), list[Mapping[str, object]]()
    for at in likely_errors(runs[0].gold, probabilities):
        sentence, aspect = aspects[at]
        doubt = {"predicted": labels[probabilities[at].argmax()], "probability": round(probabilities[at].max(), 3)}
        rows.append(_place(sentence, aspect) | {"label": aspect.label} | doubt)
    if not rows:
        return 0, b""
    guide = Table(GUIDE_SHEET, ["choices", "what to do"], list(zip_longest(sentences[0].label_set.names, _HOW)))
    return len(rows), form_of(Table.of("Likely errors", rows), guide, ["label"])
