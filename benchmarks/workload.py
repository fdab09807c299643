"""The sentences and the encoder that every contender gets."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from absa_ray.bundle.files import save_bundle
from absa_ray.bundle.manifest import DataInfo, Manifest, ParserInfo
from absa_ray.data.dataset import Dataset, SplitConfig
from absa_ray.data.records import LABELS, Sentence
from absa_ray.experiments.config.definition import load_experiment
from absa_ray.io.storage import Folder
from absa_ray.models.registry import model_class
from absa_ray.text.parsers import DEFAULT_PARSER, with_trees
from absa_ray.text.windows import windows
from absa_ray.training.loop import Trainer


@dataclass
class Workload:
    dataset: Dataset
    encoder: str
    device: torch.device
    size: int  # sentences timed in training; inference and serving take three times as many
    scratch: Path
    extractors: Sequence[str] = ()  # trained extractors; a part that needs only one takes the last
    model: str | None = None  # a trained GDD on this encoder
    reviews: Path | None = None
    unseen: str = "mams"  # data that those models have not trained on
    against: Path | None = None  # another checkout of absa-ray
    pyabsa: str | None = None  # the Python of PyABSA's environment

    @cached_property
    def train(self) -> list[Sentence]:
        """The parsed training sentences, shuffled so that any prefix is a fair sample."""
        sentences = with_trees(self.dataset.split(SplitConfig()).folds[0][0], DEFAULT_PARSER, cached=True)
        return random.Random(0).sample(sentences, len(sentences))

    def trainer(self, experiment: str, sentences: Sequence[Sentence], changes: dict[str, Any]) -> Trainer:
        source = {"model.vectors": f"hf:{self.encoder}"} if experiment == "dmmn" else {"model.encoder": self.encoder}
        config = load_experiment(experiment, source | {"train.epochs": 100} | changes).config()
        kind = model_class(config.model.name)
        assets = kind.gather(config.model, [window for sentence in self.train for window in windows(sentence)])
        return Trainer(kind.start(config.model, LABELS, assets).to(self.device), sentences, [], config.train, 0)

    def bundle(self, experiment: str = "gdd") -> str:
        """Return a saved model's folder. Without --model the model is untrained, which does not change its speed."""
        if self.model and experiment == "gdd":
            return self.model
        if not (folder := self.scratch / experiment).exists():
            model, tree = self.trainer(experiment, [], {}).model, self.train[0].tree
            manifest = Manifest(
                config=load_experiment(experiment).config().model_copy(update={"model": model.config}),
                labels=LABELS,
                declared_labels=LABELS,
                temperature=1,
                parser=ParserInfo(name=DEFAULT_PARSER, version=tree.version if tree else None),
                data=DataInfo(name=self.dataset.name, fingerprint=self.dataset.fingerprint),
                scores={},
            )
            save_bundle(Folder(str(folder)), model, manifest)
        return str(folder)


def count_aspects(sentences: Sequence[Sentence]) -> int:
    return sum(len(sentence.aspects) for sentence in sentences)


def raw_records(sentences: Sequence[Sentence]) -> list[dict[str, Any]]:
    return [{"text": item.text, "aspects": [aspect.to_record() for aspect in item.aspects]} for item in sentences]


def random_bert(dataset: Dataset, folder: Path, **sizes: int) -> str:
    """Save a random BERT-base with the data's words as its vocabulary, so that nothing is downloaded."""
    import transformers

    words = Counter(word.lower() for item in dataset.sentences for window in windows(item) for word in window.words)
    folder.mkdir()
    (folder / "vocab.txt").write_text("\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]), "utf-8")
    transformers.BertTokenizerFast.from_pretrained(folder).save_pretrained(folder)
    transformers.BertModel(transformers.BertConfig(**sizes)).save_pretrained(folder)
    return str(folder)
