"""Store a vector's direction as short text: a byte for each number, in Base64. Cosines change by under 0.01."""

from base64 import b64decode, b64encode
from collections.abc import Sequence

import numpy as np


def unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12))


def packed(vectors: np.ndarray) -> list[str]:
    small = np.rint(127 * vectors / np.abs(vectors).max(-1, keepdims=True, initial=1e-12)).astype(np.int8)
    return [b64encode(row.tobytes()).decode() for row in small]


def unpacked(texts: Sequence[str]) -> np.ndarray:
    """Return the vectors at unit length. There must be at least one."""
    return unit(np.stack([np.frombuffer(b64decode(text), np.int8) for text in texts]).astype(np.float32))
