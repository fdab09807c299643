"""Fetch a Hugging Face encoder and its tokenizer as plain data."""

import json
from importlib.metadata import version
from typing import Any

from absa_ray.errors import UserError


def load_pretrained(name: str) -> tuple[Any, dict[str, Any], int]:
    """The encoder without its pooler, its tokenizer as JSON, and the most pieces that it takes at once."""
    import transformers

    if not transformers.is_torch_available():
        raise UserError(
            f"transformers {transformers.__version__} does not work with torch {version('torch')}. "
            "Upgrade torch, or run: pip install 'transformers<5'"
        )
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        encoder = transformers.AutoModel.from_pretrained(name).float()
    except (OSError, ValueError) as error:
        raise UserError(
            f"Could not load the encoder {name!r}: give a name on Hugging Face or a local folder. "
            f"({str(error).strip().splitlines()[0]})"
        ) from None
    if not getattr(tokenizer, "is_fast", False):
        raise UserError(f"The encoder {name!r} has no fast tokenizer, which offsets need.")
    if encoder.config.is_encoder_decoder:
        raise UserError(f"{name!r} is an encoder-decoder model. Choose an encoder such as BERT.")
    backend = tokenizer.backend_tokenizer
    backend.no_padding()
    backend.no_truncation()
    drop_pooler(encoder)
    # RoBERTa's positions start after its padding index.
    first_position = getattr(getattr(encoder, "embeddings", None), "padding_idx", -1) + 1
    limit = min(512, getattr(encoder.config, "max_position_embeddings", 512) - first_position)
    return encoder, json.loads(backend.to_str()), limit


def drop_pooler(encoder: Any) -> None:
    """It would get no gradient, which DDP does not allow."""
    if hasattr(encoder, "pooler"):
        encoder.pooler = None


def read_tokenizer(document: dict[str, Any]) -> Any:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_str(json.dumps(document))
    tokenizer.encode_special_tokens = True  # a user's "[SEP]" is text
    return tokenizer
