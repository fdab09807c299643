"""Aspect-based sentiment classification on Ray. The public names are listed in docs/reference.md."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING

from absa_ray.errors import UserError

if TYPE_CHECKING:
    from absa_ray.inference.predictor import Predictor

__all__ = ["UserError", "load"]


def load(model: str | PathLike[str], *, device: str = "cpu", precision: str = "float32") -> Predictor:
    """Open a bundle, or a run's best bundle, from a folder or a storage URI."""
    from absa_ray.inference.predictor import Predictor

    return Predictor.load(model, device=device, precision=precision)
