"""Score a saved model on labelled data."""

import logging
from collections.abc import Mapping, Sequence
from typing import NotRequired

from absa_ray.bundle.manifest import Manifest, Provenance
from absa_ray.data.dataset import WHOLE, Dataset
from absa_ray.data.pool import Data, parts_of
from absa_ray.data.records import CATEGORIES, OPINIONS, UNNAMED, Sentence, gold_labels
from absa_ray.errors import UserError
from absa_ray.evaluation.cautions import cautions
from absa_ray.evaluation.metrics import SplitResults, SplitScores, sliced_scores, split_scores
from absa_ray.evaluation.slices import Slices, by_column
from absa_ray.evaluation.span_matching import marks_spans
from absa_ray.inference.predictor import Predictor

log = logging.getLogger(__name__)


class Evaluation(SplitScores, Provenance):
    """A model's scores on a split, as `evaluate --json` prints them."""

    data: str
    split: str
    warnings: list[str]
    hardware: NotRequired[str]  # `api.evaluate` adds this and the precision
    precision: NotRequired[str]
    trained_on: NotRequired[str]  # `--each` adds this and the arm
    arm: NotRequired[str]
    missing: NotRequired[int]  # with `--predictions`, the gold aspects without an answer


def choose_split(manifest: Manifest, dataset: Dataset, split: str | None, *, own: bool) -> tuple[str, list[Sentence]]:
    """Return the split to score, test by default. A single file is scored whole, unless the model was trained on it.

    `own`: whether the data is exactly what the model was trained on.
    """
    split = split or "test"
    if split == "test" and WHOLE in dataset.files and not own:
        split = split if 2 * sum(manifest.seen(dataset.sentences)) > len(dataset.sentences) else WHOLE
    return split, dataset.sentences_in(split, manifest.config.split)


def predict_labelled(predictor: Predictor, sentences: Sequence[Sentence]) -> SplitResults:
    manifest, task = predictor.manifest, predictor.task
    output = task.evaluator(predictor.model, predictor.parsed(sentences, cached=True))()
    calibrated = output.calibrated(manifest.calibration)
    return task.predictions(sentences, calibrated, predictor.labels)


def _unscored(predictor: Predictor, sentences: Sequence[Sentence]) -> list[str]:
    if not predictor.finds_aspects:
        return []
    marked = {kind for sentence in sentences for kind in sentence.complete}
    unlearnt = sorted(marked & {OPINIONS, CATEGORIES} - predictor.model.marks)
    warnings = [f"The data marks {kind}, which the model has not learnt; they are not scored." for kind in unlearnt]
    if UNNAMED in marked - predictor.model.marks:
        warnings.append("The data marks opinions about no named aspect, which the model has not learnt; it misses all.")
    if partly := sum(not marks_spans(sentence) for sentence in sentences):
        warnings.append(
            f"{partly} of these texts may have unmarked aspects, so the spans found in them are not scored."
        )
    return warnings


def with_columns(scores: SplitScores, predictions: SplitResults, slices: Mapping[str, Slices]) -> SplitScores:
    by_value = {column: sliced_scores(predictions, own) for column, own in slices.items()}
    return {**scores, "by_column": by_value} if slices else scores


def evaluate(predictor: Predictor, data: Data, split: str | None = None, by: Sequence[str] = ()) -> Evaluation:
    """Score the model on a split of `data`, which the model's task has selected, and warn of what limits the score."""
    manifest = predictor.manifest
    own = data.fingerprint == manifest.data.fingerprint
    chosen = [choose_split(manifest, part, split, own=own) for part in parts_of(data)]
    split = "+".join(dict.fromkeys(name for name, _ in chosen))
    sentences = [sentence for _, found in chosen for sentence in found]
    if own and split in ("train", "dev"):  # less the texts that were left out as held out
        splits = data.split(manifest.config.split)
        sentences = splits.folds[splits.saved_fold][split == "dev"] or sentences
    slices = {column: by_column(sentences, column) for column in by}
    predictions, warnings = predict_labelled(predictor, sentences), []
    result = with_columns(split_scores(sentences, predictions), predictions, slices)
    if not (result["n"] or result.get("extraction")):
        raise UserError(f"{data.name} has nothing in a {split} split that this model can be scored on.")
    if unknown := sorted(set(gold_labels(sentences)) - set(manifest.labels)):
        warnings.append(f"The model knows no {unknown[0]} label; those aspects count as wrong.")
    if seen := sum(manifest.seen(sentences)):
        warnings.append(f"The model was trained on {seen} of these {len(sentences)} texts.")
    if seen := sum(manifest.seen(sentences, pseudo_labelled=True)):
        warnings.append(f"The model learnt {seen} of these {len(sentences)} texts with its teacher's labels.")
    warnings += _unscored(predictor, sentences) + cautions("The scored split", result)
    for warning in warnings:
        log.warning("%s", warning)
    return {**result, "data": data.name, "split": split, "warnings": warnings, **manifest.provenance()}
