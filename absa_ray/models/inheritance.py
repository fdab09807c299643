"""Start a model from the weights of its parent, a trained model of the same class."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from absa_ray.models.base import Assets, Model, ModelConfig
from absa_ray.models.encoders.word_encoder import WordEncoder
from absa_ray.models.registry import model_class


def start_from(
    config: ModelConfig, labels: Sequence[str], assets: Assets, parents_labels: Sequence[str]
) -> Model[Any, Any, Any]:
    """Build the model, and copy in each of the parent's weights (`assets.pretrained`) whose name and shape fit."""
    kind = model_class(config.name)
    by_label = {}
    if tuple(labels) != tuple(parents_labels):  # a weight has a row for each label if one more label changes its shape
        by_label = {name: value.shape for name, value in kind(config, [*labels, ""], assets).state_dict().items()}
    model = kind(config, labels, assets)
    weights = model.state_dict()
    for name, own in weights.items():
        if (old := assets.pretrained.get(name)) is None or old.shape[1:] != own.shape[1:]:
            continue
        if by_label.get(name, own.shape) != own.shape:
            old = _by_name(old, parents_labels, labels)
        if name.startswith(kind.growing) and len(old) < len(own):
            old = torch.cat([old, torch.full_like(own[len(old) :], torch.nan)])
        if old.shape == own.shape:
            model.inherited[name] = old
            own.copy_(torch.where(old.isnan(), own, old))
    encoders = tuple(f"{name}.transformer." for name, part in model.named_modules() if isinstance(part, WordEncoder))
    model.pretrained_names = frozenset(name for name in weights if name.startswith(encoders))
    return model


def _by_name(old: Tensor, theirs: Sequence[str], labels: Sequence[str]) -> Tensor:
    """Reorder the rows of a weight from the parent's labels to `labels`, with NaN for a label that is new."""
    rows = old.unflatten(0, (-1, len(theirs)))
    unknown = torch.full_like(rows[:, 0], torch.nan)
    return torch.stack([rows[:, theirs.index(one)] if one in theirs else unknown for one in labels], 1).flatten(0, 1)


def fresh_parts(model: Model[Any, Any, Any]) -> list[str]:
    """Return the names of the modules that have a weight which did not come from the parent."""
    return list(dict.fromkeys(name.split(".")[0] for name in model.state_dict() if name not in model.inherited))
