"""A pretrained encoder as plain data. One from the Hub is cached in this form, which spares importing transformers."""

import json
import os
from contextlib import suppress
from importlib.metadata import version
from typing import Any, NamedTuple

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from absa_ray.config import digest
from absa_ray.io.storage import Folder, cache_folder
from absa_ray.models.base import ORIGIN
from absa_ray.models.encoders.hub import latest_commit
from absa_ray.models.encoders.pretrained import load_pretrained


class PlainEncoder(NamedTuple):
    documents: dict[str, Any]  # `encoder`, `tokenizer` and, if it is from the Hub, ORIGIN
    weights: dict[str, Tensor]
    token_embeddings: str  # the name of that weight


def plain_encoder(name: str) -> PlainEncoder:
    if not (commit := latest_commit(name)):
        return _loaded(name, None)
    path = cache_folder() / "encoders" / f"{digest([name, commit, version('transformers')])}.safetensors"
    with suppress(FileNotFoundError, SafetensorError), safe_open(path, "pt") as file:
        documents, table = json.loads(file.metadata()["about"])
        return PlainEncoder(documents, {key: file.get_tensor(key) for key in file.keys()}, table)  # noqa: SIM118
    plain = _loaded(name, commit)
    about = {"about": json.dumps([plain.documents, plain.token_embeddings])}
    Folder(os.fspath(path.parent)).write(path.name, safetensors.torch.save(plain.weights, about))
    return plain


def _loaded(name: str, commit: str | None) -> PlainEncoder:
    encoder, tokenizer, limit = load_pretrained(name)
    settings = {key: value for key, value in encoder.config.to_dict().items() if not key.startswith("_")}
    described = {"config": settings, "size": encoder.config.hidden_size, "pieces": limit}
    documents = {"encoder": described, "tokenizer": tokenizer} | ({ORIGIN: {"revision": commit}} if commit else {})
    table = next(key for key, weight in encoder.named_parameters() if weight is encoder.get_input_embeddings().weight)
    return PlainEncoder(documents, {key: value.contiguous() for key, value in encoder.state_dict().items()}, table)
