"""Load a Hugging Face encoder and its tokenizer, and check that they are whole."""

import json
from importlib.metadata import version
from typing import Any

from absa_ray.errors import UserError
from absa_ray.models.encoders.hub import first_line, load_error, locate

_FEWEST_TOKENS = 10


def load_pretrained(name: str) -> tuple[Any, dict[str, Any], int]:
    """Return the encoder without its pooler, its tokenizer as JSON, and the most tokens that it takes at once."""
    import transformers

    source, revision = locate(name)
    if not transformers.is_torch_available():
        raise UserError(
            f"transformers {transformers.__version__} does not work with torch {version('torch')}. "
            "Run: pip install 'transformers<5'"
        )
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    how: dict[str, Any] = {"revision": revision or "main", "trust_remote_code": False}
    try:
        encoder, loading = transformers.AutoModel.from_pretrained(
            source, output_loading_info=True, ignore_mismatched_sizes=True, **how
        )
    except Exception as error:  # each file format has errors of its own
        raise load_error(name, error) from None
    if encoder.config.is_encoder_decoder:
        raise UserError(f"{name!r} is an encoder-decoder model. Choose an encoder such as BERT.")
    drop_pooler(encoder.float())
    # transformers gives random values to the weights that a checkpoint lacks or has in another shape.
    unfit = {key if isinstance(key, str) else key[0] for key in loading["mismatched_keys"]}
    unfit = {key.removeprefix(f"{encoder.base_model_prefix}.") for key in (*unfit, *loading["missing_keys"])}
    if lacking := [key for key, _ in encoder.named_parameters() if key in unfit]:
        raise UserError(
            f"The checkpoint of {name!r} lacks {len(lacking)} of the weights that its config.json calls for, such as "
            f"{lacking[0]}, or has them in another shape. They would start from random values."
        )
    tokenizer = _load_tokenizer(source, how, encoder.get_input_embeddings().num_embeddings)
    # RoBERTa's positions start after its padding index.
    first_position = getattr(getattr(encoder, "embeddings", None), "padding_idx", -1) + 1
    limit = min(512, getattr(encoder.config, "max_position_embeddings", 512) - first_position)
    return encoder, tokenizer, limit


def _load_tokenizer(name: str, how: dict[str, Any], rows: int) -> dict[str, Any]:
    """Return the tokenizer as JSON, after checking that it fits an encoder with `rows` token embeddings."""
    import transformers

    advice = "Save the encoder's own tokenizer beside its weights."
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **how)
    except Exception as error:
        raise UserError(f"The encoder {name!r} has no tokenizer that loads. {advice} ({first_line(error)})") from None
    if not getattr(tokenizer, "is_fast", False):
        raise UserError(f"The encoder {name!r} has no fast tokenizer, which is needed for character offsets.")
    tokens = tokenizer.get_vocab()
    ordinary = [tokens[token] for token in tokens.keys() - tokenizer.get_added_vocab().keys()]
    if len(ordinary) < _FEWEST_TOKENS:  # without its files, a tokenizer holds only the special tokens
        raise UserError(f"The encoder {name!r} has no tokenizer files, so every word would be unknown. {advice}")
    if max(ordinary) >= rows:
        raise UserError(
            f"The tokenizer of {name!r} has {len(tokens):,} tokens, but the encoder only {rows:,}. {advice}"
        )
    backend = tokenizer.backend_tokenizer
    backend.no_padding()
    backend.no_truncation()
    return dict(json.loads(backend.to_str()))


def drop_pooler(encoder: Any) -> None:
    """Remove the pooler: it would get no gradient, which DistributedDataParallel does not allow."""
    if hasattr(encoder, "pooler"):
        encoder.pooler = None


def read_tokenizer(document: dict[str, Any]) -> Any:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_str(json.dumps(document))
    tokenizer.encode_special_tokens = True  # a user's "[SEP]" is text
    return tokenizer
