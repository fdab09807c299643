"""Requests and responses, and the limits on what is sent."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from absa_ray.data.schema import Name, RecordInput
from absa_ray.evaluation.metrics import StoredScores
from absa_ray.inference.prediction import Prediction
from absa_ray.inference.topics import LONGEST_TOPIC, MOST_TOPICS

MAX_BODY = 2**20  # bytes
BODY_SECONDS, BODY_RATE = 10, 50_000  # a body has that long to arrive, and a second more for each BODY_RATE bytes
MAX_INPUTS = 2048


def _as_sent(record: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """Validate a record, and keep it as it was sent.

    A record that breaks the published schema refuses the whole request, as that is a bug in the calling program.
    One with faulty content passes, and later gets an `error` of its own.
    """
    try:
        validate(record)
    except ValidationError as error:
        faults = error.errors()
        of_content = {fault["loc"][:1] for fault in faults if fault["type"] in ("string_unicode", "value_error")}
        if any(fault["loc"][:1] not in of_content for fault in faults):
            raise
    return record


_NOT_BLANK: dict[str, Any] = {"pattern": r"\S", "maxLength": LONGEST_TOPIC}  # `checked_topics` enforces it
_TopicNames = Annotated[
    list[Annotated[Name, Field(json_schema_extra=_NOT_BLANK)]],
    Field(min_length=1, max_length=MOST_TOPICS, fail_fast=True),
]
_DescribedTopics = Annotated[
    dict[Name, Name | None],
    Field(min_length=1, max_length=MOST_TOPICS, json_schema_extra={"propertyNames": _NOT_BLANK}),
]


class PredictRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    inputs: list[Annotated[RecordInput, WrapValidator(_as_sent)]] = Field(max_length=MAX_INPUTS, fail_fast=True)
    model: Name | None = Field(None, description="One of GET /v1/models; the first by default.")
    explain: bool = Field(False, strict=True)
    topics: _TopicNames | _DescribedTopics | None = Field(
        None, description="Names, or names with descriptions. Each aspect and opinion then gets a `topic`."
    )


class PredictResponse(BaseModel):
    model: str
    version: str = Field(description="The content id of the bundle that made these predictions.")
    outputs: list[Prediction]


class ModelInfo(BaseModel):
    name: str
    version: str
    labels: list[str]
    polarities: dict[str, float] = Field(description="From -1 to 1, for labels that are on a scale.")
    finds_aspects: bool
    places_topics: bool = Field(description="Whether a request may give `topics`.")
    config: dict[str, Any]
    parser: dict[str, str | None]
    data: dict[str, str]
    languages: list[str]
    scores: dict[str, StoredScores]


class ModelList(BaseModel):
    models: list[ModelInfo]
    fault: str | None = Field(None, description="Why the latest change of models has not taken effect.")


class Refusal(BaseModel):
    error: str
