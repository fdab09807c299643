"""A fine-tuned encoder as a folder that Hugging Face's `from_pretrained` opens."""

import json
from pathlib import Path

from absa_ray.models.base import Assets
from absa_ray.models.encoders.word_encoder import WordEncoder, padded_transformer


def _special_tokens(encoder: WordEncoder, assets: Assets) -> dict[str, str]:
    """Work out the role of each special token, such as `pad_token`. A bundle stores only the tokenizer's rules."""
    tokenizer, added = encoder.tokenizer, assets.documents["tokenizer"]["added_tokens"]
    around, padding = tokenizer.encode("").tokens, assets.documents["encoder"]["config"].get("pad_token_id")
    named = {token["content"].strip("[]<>").lower(): token["content"] for token in added if token["special"]}
    found = {
        **dict(zip(("cls_token", "sep_token"), around if len(around) == 2 else ())),
        "pad_token": named.get("pad") or (padding is not None and tokenizer.id_to_token(padding)),
        "unk_token": named.get("unk"),
        "mask_token": named.get("mask"),
    }
    return {role: token for role, token in found.items() if token}


def write_encoder(encoder: WordEncoder, assets: Assets, out: Path) -> None:
    from transformers.utils import logging

    logging.disable_progress_bar()
    transformer = padded_transformer(assets.documents["encoder"]["config"])
    transformer.load_state_dict(encoder.transformer.state_dict())
    transformer.save_pretrained(out)
    settings = {
        "tokenizer_class": "PreTrainedTokenizerFast",  # a model's own class would override the rules with its defaults
        "model_max_length": encoder.limit,
        "model_input_names": ["input_ids", *["token_type_ids"] * encoder.has_types, "attention_mask"],
    }
    (out / "tokenizer_config.json").write_text(json.dumps(settings | _special_tokens(encoder, assets), indent=1))
    (out / "tokenizer.json").write_text(json.dumps(assets.documents["tokenizer"]))
