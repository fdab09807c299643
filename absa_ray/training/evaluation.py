"""Score a bundle on a data set."""

import logging
from collections.abc import Sequence
from typing import Any

from absa_ray.data.dataset import WHOLE, Dataset
from absa_ray.data.pool import Data, Pool, parts_of
from absa_ray.data.records import Sentence, gold_labels
from absa_ray.data.splits import text_hash
from absa_ray.errors import UserError
from absa_ray.inference.bundle import Manifest
from absa_ray.inference.predictor import Predictor
from absa_ray.training.cautions import cautions
from absa_ray.training.metrics import Predictions, split_scores

log = logging.getLogger(__name__)


def _seen(manifest: Manifest, sentences: list[Sentence]) -> int:
    known = set(manifest.trained_on.split())
    return sum(text_hash(sentence) in known for sentence in sentences)


def choose_split(manifest: Manifest, dataset: Dataset, split: str | None, *, own: bool) -> tuple[str, list[Sentence]]:
    """Test by default. A single file is all test, unless the model was trained on it or on a version of it."""
    split = split or "test"
    if split == "test" and WHOLE in dataset.files and not own:
        split = split if 2 * _seen(manifest, dataset.sentences) > len(dataset.sentences) else WHOLE
    if split not in ("train", "dev", "test", WHOLE):
        raise UserError(f"--split {split}: choose train, dev, test or {WHOLE}.")
    if split == WHOLE:
        sentences = dataset.sentences
    elif split != "train" and split in dataset.files and manifest.config.split.folds == 1:
        sentences = dataset.files[split].sentences
    elif split == "test" and WHOLE not in dataset.files:
        sentences = dataset.files["test"].sentences if "test" in dataset.files else []
    else:
        splits = dataset.split(manifest.config.split)
        sentences = splits.test if split == "test" else splits.folds[splits.saved_fold][split == "dev"]
    if not sentences:
        raise UserError(f"{dataset.name} has no labelled aspects in a {split} split. Choose another with --split.")
    return split, sentences


def predict_labelled(predictor: Predictor, sentences: Sequence[Sentence]) -> Predictions:
    return Predictions.of(sentences, predictor.calibrated_logits(sentences), predictor.labels)


def evaluate(predictor: Predictor, data: Data, split: str | None = None) -> dict[str, Any]:
    manifest = predictor.manifest
    own = data.fingerprint == manifest.data.fingerprint
    chosen = [choose_split(manifest, part, split, own=own) for part in parts_of(data)]
    split = "+".join(dict.fromkeys(name for name, _ in chosen))
    sentences = [sentence for _, found in chosen for sentence in found]
    if own and isinstance(data, Pool) and split in ("train", "dev"):  # less the texts that its parts share
        splits = data.split(manifest.config.split)
        sentences = splits.folds[splits.saved_fold][split == "dev"] or sentences
    result, warnings = split_scores(sentences, predict_labelled(predictor, sentences)), []
    if unknown := sorted(set(gold_labels(sentences)) - set(manifest.labels)):
        warnings.append(f"The model knows no {unknown[0]} label; those aspects count as wrong.")
    if seen := _seen(manifest, sentences):
        warnings.append(f"The model was trained on {seen} of these {len(sentences)} texts.")
    warnings += cautions("The scored split", result)
    for warning in warnings:
        log.warning("%s", warning)
    return result | {"data": data.name, "split": split, "warnings": warnings} | manifest.provenance()
