"""`train --init` on sheets of topics. It changes no weight of the model, so it needs neither an experiment nor Ray."""

from collections.abc import Sequence
from dataclasses import fields
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy import stats

from absa_ray.api.arguments import log_progress, pinned_section
from absa_ray.api.preparing import RunArguments
from absa_ray.api.results import Results
from absa_ray.bundle.card import CARD
from absa_ray.bundle.files import find_bundle, read_bundle
from absa_ray.bundle.manifest import MANIFEST
from absa_ray.data.topic_sheets import is_topic_sheet, read_topic_sheet
from absa_ray.errors import UserError
from absa_ray.evaluation.span_matching import f1
from absa_ray.inference.predictor import Predictor
from absa_ray.io.output_folder import OutputFolder
from absa_ray.io.storage import Folder, default_storage, open_folder
from absa_ray.io.tables import Table
from absa_ray.labelling.topic_learning import FOLDS, LearntTopics, learn_topics


class TopicResults(Results):
    """Its `report` is the model card, and `runs` has the scores of the parent and of the new model."""

    def __init__(self, folder: Folder, learnt: LearntTopics) -> None:
        self.summary = [_scores(learnt)]
        self.folder, self.report, self.runs = folder.location, str(folder / CARD), self.summary[0].frame()

    @cached_property
    def model(self) -> Predictor:
        return Predictor.load(self.folder)

    @property
    def outcome(self) -> str:
        return f"New model: {self.folder}"


def _scores(learnt: LearntTopics) -> Table:
    def gain(reviews: np.ndarray) -> float:
        return float(100 * (f1(learnt.after[reviews].sum(0)) - f1(learnt.before[reviews].sum(0))))

    every = np.arange(len(learnt.after))
    low, high = stats.bootstrap(
        [every], gain, n_resamples=2000, method="percentile", random_state=0
    ).confidence_interval
    rows = []
    for model, counts in (("parent", learnt.before.sum(0)), ("new", learnt.after.sum(0))):
        shares = *(counts[0] / np.maximum(counts[1:], 1)), f1(counts)
        rows.append([model, *(round(100 * float(share), 1) for share in shares)])
    note = (
        f"The new model is scored by {FOLDS}-fold cross-validation. Its F1 differs by {gain(every):+.1f} (95% interval "
        f"{low:+.1f} to {high:+.1f}). This favours the parent, since each of its labels that you left counts as right."
    )
    return Table(
        f"Topic and label, on {len(every):,} checked reviews", ["model", "precision", "recall", "F1"], rows, note
    )


def has_topic_sheet(sources: Sequence[str]) -> bool:
    return any(is_topic_sheet(Path(source).expanduser()) for source in sources)


def train_topics(sources: Sequence[str], given: RunArguments, **others: object) -> Results:
    """`others` are the arguments of `train` that `given` lacks. None of them applies."""
    log_progress()
    assert given.init is not None
    paths = [Path(source).expanduser() for source in sources]
    if mixed := [path for path in paths if not is_topic_sheet(path)]:
        raise UserError(
            f"{mixed[0]} cannot be pooled with a sheet of topics. Train on it first, and then on the sheet."
        )
    others |= {one.name: getattr(given, one.name) for one in fields(given) if one.name not in ("init", "out")}
    if unused := [name for name, value in others.items() if value is not None and value is not False and value != {}]:
        raise UserError(f"A sheet of topics is trained with only --init, --data and --out. Leave out the {unused[0]}.")
    sheets, parent = list(map(read_topic_sheet, paths)), read_bundle(find_bundle(pinned_section(given.init)["model"]))
    learnt = learn_topics(parent, sheets)
    folder = open_folder(given.folder) if given.folder else default_storage() / f"topics-{learnt.bundle.manifest.id}"
    if folder.location == parent.origin:
        raise UserError(f"--out {folder} holds the model of --init. Choose another --out.")
    with OutputFolder(folder, "train", last=MANIFEST, starts_empty=True).draft() as draft:
        learnt.bundle.write(open_folder(draft))
    return TopicResults(folder, learnt)
