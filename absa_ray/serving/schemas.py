"""Requests and answers, and the limits on what is sent."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from absa_ray.data.schema import Name, RecordInput

MAX_BODY = 2**20  # bytes
BODY_SECONDS, BODY_RATE = 10, 50_000  # a body has that long to arrive, and a second more for so many bytes
MAX_INPUTS = 2048


def _as_sent(record: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """A break of the published schema is the calling program's fault, and refuses the request.

    What is wrong with a record's content fails that record alone, when the predictor meets it.
    """
    try:
        validate(record)
    except ValidationError as error:
        faults = error.errors()
        of_content = {fault["loc"][:1] for fault in faults if fault["type"] in ("string_unicode", "value_error")}
        if any(fault["loc"][:1] not in of_content for fault in faults):
            raise
    return record


class PredictRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    inputs: list[Annotated[RecordInput, WrapValidator(_as_sent)]] = Field(max_length=MAX_INPUTS, fail_fast=True)
    model: Name | None = Field(None, description="One of GET /v1/models; the first by default.")
    explain: bool = Field(False, strict=True)


class AspectAnswer(BaseModel):
    """A model that finds aspects adds `confidence` to those that it found and, where it has learnt them, `opinions`
    (each with term, start and end) and `category`. With other models, these names are the caller's to pass on.
    """

    term: str | None = None
    start: int | None = None
    end: int | None = None
    label: str | None = None
    scores: dict[str, float] | None = None
    explanation: dict[str, Any] | None = None
    warning: str | None = None
    error: str | None = None


class RecordAnswer(BaseModel):
    """Where aspects are found, `categories` has those that the text does not name, each with category and label."""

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
    polarities: dict[str, float] = Field(description="From -1 to 1, for labels that are on a scale.")
    finds_aspects: bool
    config: dict[str, Any]
    parser: dict[str, str | None]
    data: dict[str, str]
    languages: list[str]
    scores: dict[str, dict[str, Any]]


class ModelList(BaseModel):
    models: list[ModelInfo]
    fault: str | None = Field(None, description="Why the latest change of models has not taken effect.")


class Refusal(BaseModel):
    error: str
