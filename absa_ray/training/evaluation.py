"""Score a bundle on a data set."""

import logging
from collections.abc import Sequence
from typing import Any

from absa_ray.data.dataset import WHOLE, Dataset
from absa_ray.data.records import Sentence, gold_labels
from absa_ray.data.splits import text_hash
from absa_ray.errors import UserError
from absa_ray.inference.bundle import Manifest
from absa_ray.inference.predictor import Predictor
from absa_ray.training.metrics import Predictions, collapsed_to, robustness, scores

log = logging.getLogger(__name__)


def _seen(manifest: Manifest, sentences: list[Sentence]) -> int:
    known = set(manifest.trained_on.split())
    return sum(text_hash(sentence) in known for sentence in sentences)


def choose_split(manifest: Manifest, dataset: Dataset, split: str | None) -> tuple[str, list[Sentence]]:
    """Test by default. A single file is all test, unless the model was trained on it or on a version of it."""
    split = split or "test"
    if split == "test" and WHOLE in dataset.files and dataset.fingerprint != manifest.data.fingerprint:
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
        sentences = splits.test if split == "test" else splits.folds[0][split == "dev"]
    if not sentences:
        raise UserError(f"{dataset.name} has no labelled aspects in a {split} split. Choose another with --split.")
    return split, sentences


def predict_labelled(predictor: Predictor, sentences: Sequence[Sentence]) -> Predictions:
    return Predictions.of(sentences, predictor.calibrated_logits(sentences), predictor.labels)


def evaluate(predictor: Predictor, dataset: Dataset, split: str | None = None) -> dict[str, Any]:
    manifest = predictor.manifest
    split, sentences = choose_split(manifest, dataset, split)
    if unknown := sorted(set(gold_labels(sentences)) - set(manifest.labels)):
        log.warning("The model knows no %s label; those aspects count as wrong.", unknown[0])
    if seen := _seen(manifest, sentences):
        log.warning("The model was trained on %d of these %d texts.", seen, len(sentences))
    predictions = predict_labelled(predictor, sentences)
    result = scores(predictions)
    if any(sentence.variant_of for sentence in sentences):
        result["robustness"] = robustness(sentences, predictions)
    if label := collapsed_to(result):
        log.warning("The model has collapsed to one class: it calls every aspect %s.", label)
    return result | {"data": dataset.name, "split": split} | manifest.provenance()
