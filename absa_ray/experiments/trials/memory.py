"""The GPU memory that runs may need: a generous estimate, from their weights and their batch size."""

import math
from collections.abc import Iterable
from functools import cache

from absa_ray.bundle.files import read_pinned
from absa_ray.experiments.config.experiment import Experiment
from absa_ray.models.encoders.plain import plain_encoder
from absa_ray.models.encoders.word_encoder import EncoderConfig
from absa_ray.models.registry import model_class
from absa_ray.run_config import PinnedModel, RunConfig

_FIXED = 2.5  # GiB for CUDA's context, the layers above the encoder or the word vectors, and a batch of dev
_COPIES = 5  # of the weights: themselves, their gradients, Adam's two moments, and an average
_COPIES_A_WINDOW = 0.5  # the activations of one very long window, as a share of the weights' size


@cache
def _weights(source: str | PinnedModel) -> float:
    """Return the size in GiB of a pretrained encoder or of a parent."""
    if isinstance(source, PinnedModel):
        return sum(map(len, read_pinned(source).contents.values())) / 2**30
    return float(sum(weight.nbytes for weight in plain_encoder(source).weights.values()) / 2**30)


def run_memory(config: RunConfig) -> float:
    """Estimate a run's GiB. No bound is known for a plug-in, or a model that encodes a window once for each aspect."""
    model = config.model
    is_plug_in = not model_class(model.name).__module__.startswith("absa_ray.")
    if is_plug_in or (isinstance(model, EncoderConfig) and getattr(model, "encode", "") != "sentence"):
        return math.inf
    weights = _weights(config.init or model.encoder) if isinstance(model, EncoderConfig) else 0
    return _FIXED + weights * (_COPIES + _COPIES_A_WINDOW * config.train.batch_size)


def extremes(experiment: Experiment) -> Iterable[RunConfig]:
    """Return a config for each model and encoder that a search may choose, at its largest batch size."""
    space = {key: dimension.extremes for key, dimension in experiment.sections.search.space.items()}
    largest = {"train.batch_size": max(space["train.batch_size"])} if "train.batch_size" in space else {}
    keys = "model.name", "model.encoder", "model.encode"
    choices = [{key: value} for key in keys for value in space.get(key, ())]
    return (experiment.config(largest | choice) for choice in choices or [{}])
