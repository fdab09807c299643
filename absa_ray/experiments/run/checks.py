"""Check a data set's splits before any run starts."""

import logging
from collections import Counter

from absa_ray.data.dataset import BUILT_IN, Splits
from absa_ray.data.pool import Data
from absa_ray.data.problems import counted
from absa_ray.data.records import gold_labels
from absa_ray.errors import UserError
from absa_ray.evaluation.cautions import too_few
from absa_ray.run_config import RunConfig
from absa_ray.tasks import task_of

log = logging.getLogger(__name__)


def checked_splits(dataset: Data, config: RunConfig) -> Splits:
    """Split the data. Refuse splits that the model cannot learn from, and warn of those that may mislead."""
    splits = dataset.split(config.split)
    for train, dev in splits.folds:
        task_of(config.model.name).check(dataset.name, train, dev)
    pooled = {sentence.source for sentence in dataset.sentences}
    if unknown := sorted(set(config.train.mix) - pooled - set(BUILT_IN)):
        raise UserError(
            f"train.mix names {unknown[0]}, which is no data set of a pool here. The data is {dataset.name}."
        )
    if len(splits.labels) < 2:
        raise UserError(f"{dataset.name} has only {splits.labels[0]} aspects to train on; two labels are needed.")
    if unseen := sorted(set(gold_labels(splits.test)) - set(splits.labels)):
        log.warning(
            "%s: the test split has %s aspects and the training split has none, so they count as wrong.",
            dataset.name,
            unseen[0],
        )
    if splits.left_out:
        left_out = counted(splits.left_out, "text is", "texts are")
        log.info("%s: %s left out of training, for being in a dev or test split too.", dataset.name, left_out)
    for split, sentences in (("dev", splits.dev), ("test", splits.test)):
        sizes = Counter(sentence.source or dataset.name for sentence in sentences for _ in gold_labels([sentence]))
        for warning in (text for name, size in sizes.items() for text in too_few(f"The {split} split of {name}", size)):
            log.warning("%s", warning)
    if not splits.dev and config.train.temperature:
        log.info("With no dev split, the last epoch is kept, at the temperature %.2f.", config.train.temperature)
    elif not splits.dev:
        log.warning(
            "With no dev split, the last epoch is kept, and its confidences are not calibrated. "
            "Start from the folder of a run that had dev and kept its last epoch, or set train.temperature."
        )
    return splits
