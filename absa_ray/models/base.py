"""What a model must provide. It owns its tensors and its loss; the training loop only groups windows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from absa_ray.config import Settings
from absa_ray.text.windows import Window

IGNORED = -100  # stands for an unknown gold value, which the loss skips
ORIGIN = "origin"  # the document among a model's assets that names its encoder's revision on the Hub


class ModelConfig(Settings):
    name: str

    #: The fields that `Model.gather` reads. Runs with equal values share their `Assets`. Empty means every field.
    asset_fields: ClassVar[tuple[str, ...]] = ()

    @property
    def needs_trees(self) -> bool:
        return True

    def asset_settings(self) -> dict[str, object]:
        """Return the settings that decide a run's `Assets`."""
        return self.model_dump(mode="json", include=set(self.asset_fields) or None)

    def check_sources(self) -> None:
        """Raise if the settings name a missing file. This must not read or download anything."""


@dataclass(frozen=True)
class Assets:
    """All that a model needs from outside, as plain data, so that workers and bundles need no network."""

    documents: dict[str, Any] = field(default_factory=dict)  # JSON: vocabularies, tokenizer, encoder config
    tables: dict[str, Tensor] = field(default_factory=dict)  # never trained: in the bundle, but not in checkpoints
    pretrained: dict[str, Tensor] = field(default_factory=dict)  # initial weights, by parameter name


@dataclass(frozen=True)
class LossTerm:
    """The loss is the sum of `total / count` over its terms. The loop divides, once it has all workers' counts."""

    total: Tensor
    count: int


@dataclass(frozen=True)
class Explanation:
    """Row `a` of each tensor is about the batch's aspect `a`; columns past its window's size are padding."""

    by_word: dict[str, Tensor] = field(default_factory=dict)  # [aspects, words]
    by_aspect: dict[str, Tensor] = field(default_factory=dict)  # [aspects, aspects of the window]
    values: dict[str, Tensor] = field(default_factory=dict)  # [aspects]
    # Each takes a row and returns [words, words]. They are functions, since few callers want that much.
    matrices: dict[str, Callable[[int], Tensor]] = field(default_factory=dict)


@dataclass(frozen=True)
class Output:
    logits: Tensor  # [aspects, labels], window by window
    explanation: Explanation = field(default_factory=Explanation)  # filled when asked for
    auxiliary: Tensor | None = None  # whatever else the model's own loss needs


Config = TypeVar("Config", bound=ModelConfig)
Features = TypeVar("Features")
Batch = TypeVar("Batch")


class Model(nn.Module, ABC, Generic[Config, Features, Batch]):
    """Features and batches hold no gold labels: those reach `loss` alone, so they cannot sway a prediction."""

    config_class: ClassVar[type[ModelConfig]]

    #: A model that also extracts aspects subclasses `ExtractionModel`, which sets this.
    task: ClassVar[Literal["classification", "extraction"]] = "classification"

    #: Raise it with any change of code that alters what a run learns. Runs of two versions are never mixed.
    version: ClassVar[int] = 1

    #: The modules whose weights may gain rows, as for new categories, when a run starts from a trained parent model.
    growing: ClassVar[tuple[str, ...]] = ()

    #: Set it if the encoder's weights are read only in `forward`, under autocast. A CPU then trains faster in bfloat16.
    allows_working_copies: ClassVar[bool] = False

    #: The sentence embedder in whose space the model gives each mention a topic vector, if it does.
    topic_embedder: str | None = None

    def __init__(self, config: Config, labels: Sequence[str], assets: Assets) -> None:
        super().__init__()
        self.config = config
        self.labels = tuple(labels)
        self.assets = replace(assets, pretrained={})
        self.pretrained_names: frozenset[str] = frozenset()
        self.inherited: dict[str, Tensor] = {}  # the parent's weights in this model's shapes, with NaN in new rows
        self.per_sentence = False  # whether a window holds one sentence, without its neighbours

    @classmethod
    @abstractmethod
    def gather(cls, config: Config, train: Sequence[Window]) -> Assets:
        """Download, read and count what the model needs. Runs once, on the driver."""

    @classmethod
    def inherit(cls, config: Config, parent: Assets, train: Sequence[Window]) -> Assets:
        """Called instead of `gather` when a run starts from a parent. Its vocabularies must keep their indices."""
        return parent

    @abstractmethod
    def featurize(self, window: Window) -> Features:
        """Prepare one window. The result is kept and used again in every epoch."""

    @abstractmethod
    def collate(self, features: Sequence[Features]) -> Batch:
        """Join the features of several windows into a dataclass of tensors on the CPU."""

    @abstractmethod
    def forward(self, batch: Batch, explain: bool = False) -> Output: ...

    def loss(self, output: Output, gold: Tensor, windows: Sequence[Window]) -> list[LossTerm]:
        return [LossTerm(functional.cross_entropy(output.logits.float(), gold, reduction="sum"), len(gold))]

    def finish(self, train: Sequence[Window]) -> None:
        """Fit whatever is fitted once, to the trained weights. The model is in evaluation mode, without gradients."""

    def describe(self) -> dict[str, str]:
        """Return the choices that were made at run time, for the log and the run's record."""
        return {}

    @property
    def prediction_fields(self) -> tuple[str, ...]:
        """The extractor-only fields of `Prediction` that this model fills in."""
        return ()

    @property
    def marks(self) -> frozenset[str]:
        """The kinds of annotation of which the model predicts every instance, as in `Sentence.complete`."""
        return frozenset()

    def traits(self) -> dict[str, object]:
        """Return what the members of an ensemble must agree on. An error quotes the key that differs."""
        return {"whether they extract aspects": self.task, "their labels": self.labels}

    @classmethod
    def start(cls, config: Config, labels: Sequence[str], assets: Assets) -> Self:
        """Build a model with its initial weights, including the pretrained ones."""
        model = cls(config, labels, assets)
        unexpected = model.load_state_dict(assets.pretrained, strict=False).unexpected_keys
        if unexpected:
            raise ValueError(f"{cls.__name__} has no place for the pretrained weights {unexpected[:3]}")
        model.pretrained_names = frozenset(assets.pretrained)
        return model

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device


def to_device(value: Batch, device: torch.device) -> Batch:
    """Move a tensor, or a tuple or dataclass of them, without making the host wait for a GPU."""
    if device.type == "cpu":
        return value
    if isinstance(value, Tensor):
        pinned = value.pin_memory() if device.type == "cuda" else value
        return pinned.to(device, non_blocking=True)  # type: ignore[return-value]
    if isinstance(value, tuple) and type(value) is tuple:
        return tuple(to_device(item, device) for item in value)  # type: ignore[return-value]
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{f.name: to_device(getattr(value, f.name), device) for f in fields(value)})
    return value
