"""Parsed sentences and model assets: made once by the driver, read by workers from the experiment's storage."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import safetensors.torch

from absa_ray.bundle.files import read_pinned, tensors_to_bytes
from absa_ray.bundle.manifest import Manifest
from absa_ray.cluster.resources import Resources
from absa_ray.config import digest
from absa_ray.data.dataset import Splits
from absa_ray.data.pool import Data
from absa_ray.data.records import Sentence, gold_labels
from absa_ray.data.splits import without
from absa_ray.errors import UserError
from absa_ray.evaluation.cautions import too_few
from absa_ray.experiments.run.provenance import git_commit
from absa_ray.experiments.store.folder import ExperimentFolder, Spec
from absa_ray.io.storage import Folder
from absa_ray.labelling.teacher import teacher_dataset
from absa_ray.models.base import Assets
from absa_ray.models.registry import model_class
from absa_ray.run_config import RunConfig
from absa_ray.tasks import task_of
from absa_ray.text.parsers import NO_PARSER, choose_parser, with_trees
from absa_ray.text.windows import Window

log = logging.getLogger(__name__)

_PARENT = "parent.json"
_TEACHER = "the teacher"


def checked_splits(dataset: Data, config: RunConfig) -> Splits:
    splits = dataset.split(config.split)
    for train, dev in splits.folds:
        task_of(config.model.name).check(dataset.name, train, dev)
    if len(splits.labels) < 2:
        raise UserError(f"{dataset.name} has only {splits.labels[0]} aspects to train on; two labels are needed.")
    if unseen := sorted(set(gold_labels(splits.test)) - set(splits.labels)):
        log.warning("%s: test has %s aspects but train has none; they count as wrong.", dataset.name, unseen[0])
    if splits.left_out:
        log.info("%s: %d texts do not train where a dev or test split holds them too.", dataset.name, splits.left_out)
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


@dataclass(frozen=True)
class _Prepared:
    file: str
    parser: dict[str, str | None]
    train: list[Sentence]


class Inputs:
    """With `with_test` false the test split stays on the driver, out of every trial's reach."""

    def __init__(self, folder: ExperimentFolder, *, with_test: bool, resources: Resources | None = None) -> None:
        self.folder, self.with_test, self.resources = folder, with_test, resources or Resources()
        self._sentences: dict[tuple[str, str], _Prepared] = {}
        self._assets: set[str] = set()

    def spec(self, title: str, config: RunConfig, dataset: Data, sample: dict[str, Any] | None = None) -> Spec:
        key = dataset.fingerprint, choose_parser(config.parser, dataset.sentences, needed=config.model.needs_trees)
        if key not in self._sentences:
            self._sentences[key] = self._prepare(dataset, config, key[1])
        prepared = self._sentences[key]
        sources = config.model.model_dump(mode="json", include=set(config.model.asset_fields) or None)
        assets = f"assets-{digest([key, config.model.name, sources])}"
        if assets not in self._assets:
            train = task_of(config.model.name).windows(prepared.train)
            _save_assets(self.folder.inputs, assets, self._gather(config, train))
            self._assets.add(assets)
        return Spec(
            title=title,
            config=config.model_dump(mode="json"),
            sample=sample or {},
            data={"name": dataset.name, "fingerprint": dataset.fingerprint},
            parser=prepared.parser,
            sentences=prepared.file,
            assets=assets,
            commit=git_commit(),
        )

    def _gather(self, config: RunConfig, train: Sequence[Window]) -> Assets:
        kind = model_class(config.model.name)
        if not config.init:
            return kind.gather(config.model, train)
        parent = read_pinned(config.init)
        self.folder.inputs.write_json(_PARENT, parent.manifest.model_dump(mode="json"), indent=None)
        return kind.inherit(config.model, parent.assets(), train)

    def _taught(self, dataset: Data, config: RunConfig) -> list[Sentence]:
        if not config.teacher or dataset.sentences[0].soft_tags is not None:  # the data is the teacher's already
            return []
        every = task_of(config.model.name).select(teacher_dataset(config.teacher, self.resources)).sentences
        kept = without(every, dataset.sentences)
        message = "%s: %d texts of the teacher's train too; %d more are in its train, dev or test split, and left out."
        log.info(message, dataset.name, len(kept), len(every) - len(kept))
        return [replace(one, source=_TEACHER) for one in kept]  # it says nothing about the data's categories

    def _prepare(self, dataset: Data, config: RunConfig, parser: str) -> _Prepared:
        splits = dataset.split(config.split)
        train, dev = splits.folds[0]
        learnt = list({id(item): item for fold in splits.folds for part in fold for item in part}.values())
        sentences = [*learnt, *splits.test]
        parsed = with_trees(sentences, parser, cached=True)
        further = with_trees(self._taught(dataset, config), parser, cached=True)
        place = {id(sentence): index for index, sentence in enumerate(sentences)}
        shared = len(sentences) - (0 if self.with_test else len(splits.test))
        file = f"sentences-{digest([dataset.fingerprint, parser])}.json"
        document = {
            "sentences": [sentence.to_record() for sentence in parsed[:shared]],
            "folds": [[[place[id(item)] for item in part] for part in fold] for fold in splits.folds],
            "test": list(range(len(learnt), shared)),
            "taught": [sentence.to_record() for sentence in further],
        }
        self.folder.inputs.write_json(file, document, indent=None)
        self.folder.save_cases(dataset.fingerprint, "dev", splits.dev)
        self.folder.save_cases(dataset.fingerprint, "test", splits.test)
        counts = [len(gold_labels(part)) for part in (train, dev, splits.test)]
        trees = "no parser" if parser == NO_PARSER else f"trees from {parser}"
        log.info("%s: %d train, %d dev and %d test aspects; %s.", dataset.name, *counts, trees)
        version = parsed[0].tree.version if parsed[0].tree else None
        # Under cross-validation every sentence trains some fold, so all of them give their words.
        known = len(learnt if len(splits.folds) > 1 else train)
        return _Prepared(file, {"name": parser, "version": version}, parsed[:known] + further)


def _save_assets(folder: Folder, name: str, assets: Assets) -> None:
    folder.write_json(f"{name}.json", assets.documents, indent=None)
    folder.write(f"{name}-tables.safetensors", tensors_to_bytes(assets.tables))
    folder.write(f"{name}-pretrained.safetensors", tensors_to_bytes(assets.pretrained))


def load_assets(folder: Folder, name: str) -> Assets:
    tensors = (safetensors.torch.load(folder.read(f"{name}-{part}.safetensors")) for part in ("tables", "pretrained"))
    return Assets(folder.read_json(f"{name}.json"), *tensors)


def load_splits(folder: Folder, name: str) -> Splits:
    document = folder.read_json(name)
    sentences = list(map(Sentence.from_record, document["sentences"]))
    folds = [([sentences[at] for at in train], [sentences[at] for at in dev]) for train, dev in document["folds"]]
    further = list(map(Sentence.from_record, document["taught"]))
    return Splits(folds, [sentences[at] for at in document["test"]], pseudo_labelled=further)


def load_parent(folder: Folder) -> Manifest:
    return Manifest.model_validate(folder.read_json(_PARENT))
