"""Sentence embeddings of short phrases: the mean of an encoder's last layer, at unit length."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import torch

from absa_ray.models.encoders.pretrained import load_pretrained, read_tokenizer

_LONGEST, _AT_ONCE = 32, 256


class Embedder:
    def __init__(self, name: str) -> None:
        encoder, tokenizer, _ = load_pretrained(name)
        self._encoder, self._tokenizer = encoder.eval(), read_tokenizer(tokenizer)
        self._tokenizer.enable_truncation(_LONGEST)

    @torch.no_grad()
    def __call__(self, phrases: Sequence[str]) -> np.ndarray:
        """[phrases, width]. Phrases of one length go together, so nothing is padded."""
        pieces = [one.ids for one in self._tokenizer.encode_batch(list(phrases))]
        vectors = torch.zeros(len(pieces), self._encoder.config.hidden_size)
        for _, alike in groupby(sorted(range(len(pieces)), key=lambda at: len(pieces[at])), lambda at: len(pieces[at])):
            for batch in torch.tensor(list(alike)).split(_AT_ONCE):
                vectors[batch] = self._encoder(torch.tensor([pieces[at] for at in batch])).last_hidden_state.mean(1)
        return torch.nn.functional.normalize(vectors).numpy()
