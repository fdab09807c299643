"""Sentence embeddings of phrases and sentences: the mean of an encoder's last layer, at unit length."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from absa_ray.models.encoders.pretrained import load_pretrained, read_tokenizer

_MAX_TOKENS, _BATCH_TOKENS, _LEAST_BATCH = 64, 1024, 24


class Embedder:
    def __init__(self, name: str) -> None:
        encoder, tokenizer, _ = load_pretrained(name)
        self._encoder, self._tokenizer = encoder.eval(), read_tokenizer(tokenizer)
        self._tokenizer.enable_truncation(_MAX_TOKENS)

    @torch.no_grad()
    def __call__(self, phrases: Sequence[str]) -> np.ndarray:
        """Return the embeddings, [phrases, width]. Phrases of about the same length are batched."""
        tokens = [torch.tensor(one.ids) for one in self._tokenizer.encode_batch(list(phrases))]
        vectors = torch.zeros(len(tokens), self._encoder.config.hidden_size)
        order = sorted(range(len(tokens)), key=lambda at: -len(tokens[at]))
        start = 0
        while start < len(order):
            size = min(_BATCH_TOKENS // max(len(tokens[order[start]]), 1), max(_LEAST_BATCH, len(tokens) // 8))
            batch, start = order[start : start + size], start + size
            ids = pad_sequence([tokens[at] for at in batch], batch_first=True, padding_value=-1)
            real = ids >= 0
            states = self._encoder(ids.clamp(min=0), attention_mask=real.long()).last_hidden_state
            vectors[batch] = (states * real[..., None]).sum(1)
        return torch.nn.functional.normalize(vectors).numpy()
