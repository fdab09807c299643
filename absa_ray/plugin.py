"""The stable names for a model of your own, in a file or a package. docs/own-model.md describes them."""

from absa_ray.models.base import Assets, Explanation, LossTerm, Model, ModelConfig, Output
from absa_ray.models.encoders.vectors import VectorsConfig, WordVectors
from absa_ray.models.encoders.word_encoder import EncoderConfig, WordEncoder
from absa_ray.models.extractor.base import ExtractionModel, ExtractionOutput, Tagging
from absa_ray.models.gdd.dgat import GraphLayer
from absa_ray.models.gdd.local import SelfAttention, Sigma
from absa_ray.models.gdd.model import GDD, GDDConfig, GDDParts
from absa_ray.text.windows import Window

__all__ = [
    "GDD",
    "Assets",
    "EncoderConfig",
    "Explanation",
    "ExtractionModel",
    "ExtractionOutput",
    "GDDConfig",
    "GDDParts",
    "GraphLayer",
    "LossTerm",
    "Model",
    "ModelConfig",
    "Output",
    "SelfAttention",
    "Sigma",
    "Tagging",
    "VectorsConfig",
    "Window",
    "WordEncoder",
    "WordVectors",
]
