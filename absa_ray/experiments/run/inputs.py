"""Parsed sentences and model assets: made once by the driver, read by workers from the experiment's storage."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import safetensors.torch

from absa_ray.bundle.files import read_pinned, tensors_to_bytes
from absa_ray.bundle.manifest import Manifest, ParserInfo
from absa_ray.cluster.resources import Resources
from absa_ray.config import Overrides, digest
from absa_ray.data.dataset import Splits
from absa_ray.data.pool import Data
from absa_ray.data.problems import counted
from absa_ray.data.records import Sentence, gold_labels
from absa_ray.data.splits import without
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
_TEACHER = "the teacher"  # pseudo-labelled texts count as a data set of their own, which lacks the data's categories


@dataclass(frozen=True)
class _Prepared:
    file: str
    parser: ParserInfo
    train: list[Sentence]


class Inputs:
    """Writes the runs' inputs. Without `with_test`, the test split stays on the driver, out of every trial's reach."""

    def __init__(self, folder: ExperimentFolder, *, with_test: bool, resources: Resources | None = None) -> None:
        self.folder, self.with_test, self.resources = folder, with_test, resources or Resources()
        self._sentences: dict[tuple[str, str], _Prepared] = {}
        self._assets: set[str] = set()

    def spec(self, title: str, config: RunConfig, dataset: Data, sample: Overrides | None = None) -> Spec:
        """Return a run's spec, after writing those of its inputs that no other run has needed."""
        key = dataset.fingerprint, choose_parser(config.parser, dataset.sentences, needed=config.model.needs_trees)
        if key not in self._sentences:
            self._sentences[key] = self._prepare(dataset, config, key[1])
        prepared = self._sentences[key]
        assets = f"assets-{digest([key, config.model.name, config.model.asset_settings()])}"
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

    def _pseudo_labelled(self, dataset: Data, config: RunConfig) -> list[Sentence]:
        if not config.teacher or dataset.sentences[0].soft_tags is not None:  # the data itself is pseudo-labelled
            return []
        every = task_of(config.model.name).select(teacher_dataset(config.teacher, self.resources)).sentences
        unseen = without(every, dataset.sentences)
        used, left_out = counted(len(unseen), "pseudo-labelled text"), counted(len(every) - len(unseen), "text")
        log.info("%s: training also uses %s, and leaves out %s that the data has too.", dataset.name, used, left_out)
        return [replace(one, source=_TEACHER) for one in unseen]

    def _prepare(self, dataset: Data, config: RunConfig, parser: str) -> _Prepared:
        splits = dataset.split(config.split)
        train, dev = splits.folds[0]
        in_folds = list({id(item): item for fold in splits.folds for part in fold for item in part}.values())
        sentences = [*in_folds, *splits.test]
        parsed = with_trees(sentences, parser, cached=True)
        pseudo_labelled = with_trees(self._pseudo_labelled(dataset, config), parser, cached=True)
        place = {id(sentence): index for index, sentence in enumerate(sentences)}
        shared = len(sentences) - (0 if self.with_test else len(splits.test))
        file = f"sentences-{digest([dataset.fingerprint, parser])}.json"
        document = {
            "sentences": [sentence.to_record() for sentence in parsed[:shared]],
            "folds": [[[place[id(item)] for item in part] for part in fold] for fold in splits.folds],
            "test": list(range(len(in_folds), shared)),
            "pseudo_labelled": [sentence.to_record() for sentence in pseudo_labelled],
        }
        self.folder.inputs.write_json(file, document, indent=None)
        self.folder.save_cases(dataset.fingerprint, "dev", splits.dev)
        self.folder.save_cases(dataset.fingerprint, "test", splits.test)
        counts = [f"{len(gold_labels(part)):,}" for part in (train, dev, splits.test)]
        trees = "No parser is used" if parser == NO_PARSER else f"The trees are from {parser}"
        log.info("%s has %s training, %s dev and %s test aspects. %s.", dataset.name, *counts, trees)
        version = parsed[0].tree.version if parsed[0].tree else None
        # Under cross-validation every sentence trains some fold, so the vocabulary comes from all of them.
        known = len(in_folds if len(splits.folds) > 1 else train)
        return _Prepared(file, ParserInfo(name=parser, version=version), parsed[:known] + pseudo_labelled)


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
    pseudo_labelled = list(map(Sentence.from_record, document["pseudo_labelled"]))
    return Splits(folds, [sentences[at] for at in document["test"]], pseudo_labelled=pseudo_labelled)


def load_parent(folder: Folder) -> Manifest:
    return Manifest.model_validate(folder.read_json(_PARENT))
