"""Which weight learns at which rate, and how the rates move over a run."""

import re
from collections.abc import Collection, Mapping

import torch
from torch import nn

from absa_ray.errors import UserError
from absa_ray.run_config import TrainConfig

_LAYER = re.compile(r"\.(?:layers?|h|blocks?)\.(\d+)\.")


def _layers_above(pretrained: Collection[str]) -> dict[str, int]:
    """Count the encoder's layers above each weight. Embeddings are below all layers, and a final norm is on top."""
    layers = {name: int(found[1]) for name in pretrained if (found := _LAYER.search(name))}
    if len(set(layers.values())) < 2:
        raise UserError("train.layer_decay needs a pretrained encoder with layers of its own weights. Set it to 1.")
    top = max(layers.values())
    return {name: top - layers.get(name, -1 if "embed" in name else top) for name in pretrained}


def make_optimizer(
    weights: Mapping[str, nn.Parameter], pretrained: Collection[str], config: TrainConfig, *, inherited: bool = False
) -> torch.optim.Optimizer:
    """Build an optimizer with a parameter group for each learning rate. A group's `peak` is its highest rate."""
    above = _layers_above(pretrained) if pretrained and config.layer_decay < 1 else dict.fromkeys(pretrained, 0)
    top = config.encoder_learning_rate * (config.parent_rate if inherited else 1)
    rates = {name: top * config.layer_decay**layers for name, layers in above.items()}
    groups: dict[float, list[nn.Parameter]] = {}
    for name, weight in weights.items():
        groups.setdefault(rates.get(name, config.learning_rate), []).append(weight)
    return (torch.optim.AdamW if config.optimizer == "adamw" else torch.optim.Adam)(
        [{"params": members, "lr": rate, "peak": rate} for rate, members in groups.items()],
        weight_decay=config.weight_decay,
        fused=True,
    )


def share_of_peak(config: TrainConfig, step: int, steps_per_epoch: int) -> float:
    if config.schedule == "constant":
        return 1.0
    steps = steps_per_epoch * config.epochs
    warmup = int(config.warmup * steps)
    return (step + 1) / warmup if step < warmup else (steps - step) / (steps - warmup)
