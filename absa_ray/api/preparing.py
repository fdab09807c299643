"""Load an experiment with a caller's changes, and read its data."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from absa_ray.api.arguments import Location, ModelArgument, ReadArguments, as_flag, log_progress, pinned_section
from absa_ray.bundle.files import find_bundle
from absa_ray.bundle.manifest import read_manifest
from absa_ray.data.dataset import ReadOptions
from absa_ray.data.labels import parse_set
from absa_ray.data.pool import Data, read_data
from absa_ray.data.records import USUAL_LABELS, LabelSet
from absa_ray.errors import UserError
from absa_ray.experiments.config.definition import last_of_each, load_experiment
from absa_ray.experiments.config.experiment import Experiment
from absa_ray.experiments.status import Display
from absa_ray.labelling.teacher import teacher_dataset

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class RunArguments(ReadArguments):
    out: Location | None = None
    init: ModelArgument | None = None
    workers: int | None = None
    settings: Mapping[str, Any] | None = None
    progress: Display | None = None

    @property
    def folder(self) -> str | None:
        return None if self.out is None else os.fspath(self.out)


def prepare(
    name: Location | None, sources: Sequence[Sequence[str]], given: RunArguments, flags: Mapping[str, Any]
) -> tuple[Experiment, list[Data]]:
    """Return the experiment and its data sets. Each item of `sources` is pooled into one, and replaces its data."""
    log_progress()
    changes: dict[str, Any] = {"data": list(sources[0]) or None} if sources else {}
    flags = {"resources.workers": given.workers, "init": given.init and pinned_section(given.init), **flags}
    changes |= {key: value for key, value in flags.items() if value is not None}
    reading: dict[str, object] = {"columns": as_flag(given.columns), "labels": as_flag(given.labels)}
    reading |= {"skip_invalid": given.skip_invalid, "label_set": given.label_set, "ordered": given.ordered}
    changes |= {f"reading.{key}": value for key, value in reading.items() if value}
    changes = last_of_each([*(given.settings or {}).items(), *changes.items()])
    default = "finetune" if changes.get("init") else "quickstart"
    experiment = load_experiment(default if name is None else os.fspath(name), changes)

    sections, teacher = experiment.sections, experiment.config().teacher
    options = ReadOptions(sections.reading.columns, sections.reading.labels, _label_set(experiment))
    if teacher and sections.data is None:
        log.warning("With no labelled data, dev and test hold the teacher's labels: scores say how well the two agree.")
        read: list[Data] = [teacher_dataset(teacher, sections.resources)]
    else:
        read = [read_data(pool or [], options) for pool in sources or [sections.data]]  # type: ignore[list-item]
    datasets = list(map(experiment.task.select, read))
    for dataset in datasets:
        dataset.require_valid(skip_invalid=sections.reading.skip_invalid)
    return experiment, datasets


def _label_set(experiment: Experiment) -> LabelSet:
    """Return the label set that is declared, or else the teacher's or the parent's."""
    how, models = experiment.sections.reading, experiment.config().reference_models
    theirs = {role: read_manifest(find_bundle(one.model)).label_set for role, one in models.items()}
    label_set = parse_set(how.label_set, how.ordered) or theirs.get("teacher") or theirs.get("parent") or USUAL_LABELS
    if theirs.get("teacher", label_set) != label_set:
        raise UserError(f"The teacher's labels are {', '.join(theirs['teacher'].names)}. Leave --label-set out.")
    return label_set
