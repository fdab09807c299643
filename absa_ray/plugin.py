"""The stable names for a model in another package. docs/models.md says how to register one."""

from absa_ray.models.base import Assets, Explanation, LossTerm, Model, ModelConfig, Output
from absa_ray.models.extractor.base import ExtractionModel, ExtractionOutput, Tagging
from absa_ray.text.windows import Window

__all__ = [
    "Assets",
    "Explanation",
    "ExtractionModel",
    "ExtractionOutput",
    "LossTerm",
    "Model",
    "ModelConfig",
    "Output",
    "Tagging",
    "Window",
]
