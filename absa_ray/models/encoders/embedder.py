"""Sentence embeddings of phrases and sentences: the mean of an encoder's last layer, at unit length."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import torch

from absa_ray.models.encoders.pretrained import load_pretrained, read_tokenizer

_MAX_TOKENS, _BATCH_SIZE = 64, 256


class Embedder:
    def __init__(self, name: str) -> None:
        encoder, tokenizer, _ = load_pretrained(name)
        self._encoder, self._tokenizer = encoder.eval(), read_tokenizer(tokenizer)
        self._tokenizer.enable_truncation(_MAX_TOKENS)

    @torch.no_grad()
    def __call__(self, phrases: Sequence[str]) -> np.ndarray:
        """Return the embeddings, [phrases, width]. Phrases of equal length are batched, so nothing is padded."""
        tokens = [one.ids for one in self._tokenizer.encode_batch(list(phrases))]
        vectors = torch.zeros(len(tokens), self._encoder.config.hidden_size)
        for _, alike in groupby(sorted(range(len(tokens)), key=lambda at: len(tokens[at])), lambda at: len(tokens[at])):
            for batch in torch.tensor(list(alike)).split(_BATCH_SIZE):
                vectors[batch] = self._encoder(torch.tensor([tokens[at] for at in batch])).last_hidden_state.mean(1)
        return torch.nn.functional.normalize(vectors).numpy()
