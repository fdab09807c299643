"""Requests, answers and their limits."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from absa_ray.data.schema import Name, RecordInput

MAX_BODY = 2**20  # bytes
MAX_INPUTS = 2048
MAX_ANSWERS = 10_000  # aspects found in one request
MAX_EXPLAINED = 500


class PredictRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    inputs: list[RecordInput] = Field(max_length=MAX_INPUTS, fail_fast=True)
    model: Name | None = Field(None, description="One of GET /v1/models; the first by default.")
    explain: bool = Field(False, strict=True)


class AspectAnswer(BaseModel):
    term: str | None = None
    start: int | None = None
    end: int | None = None
    label: str | None = None
    scores: dict[str, float] | None = None
    explanation: dict[str, Any] | None = None
    warning: str | None = None
    error: str | None = None


class RecordAnswer(BaseModel):
    id: str | int | None = None
    text: str
    aspects: list[AspectAnswer]
    error: str | None = None


class PredictAnswer(BaseModel):
    model: str
    version: str = Field(description="The content id of the bundle that answered.")
    outputs: list[RecordAnswer]


class ModelInfo(BaseModel):
    name: str
    version: str
    labels: list[str]
    config: dict[str, Any]
    parser: dict[str, str | None]
    data: dict[str, str]
    scores: dict[str, dict[str, Any]]


class ModelList(BaseModel):
    models: list[ModelInfo]
    fault: str | None = Field(None, description="Why the latest change of models has not taken effect.")


class Refusal(BaseModel):
    error: str
