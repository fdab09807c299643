"""The shape of an input record, the same for files, Python and HTTP, and the limits on it."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

MAX_TEXT = 200_000  # characters
MAX_TERM = 2_000  # characters
MAX_ASPECTS = 5_000  # in one text
MAX_NESTING = 32  # levels of JSON or XML


def _whole(value: Any) -> Any:
    """JSON and spreadsheets may write 6 as 6.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


Whole = Annotated[int, Field(strict=True), BeforeValidator(_whole)]
Offset = Annotated[int, Field(strict=True, ge=0), BeforeValidator(_whole)]
Name = Annotated[str, Field(strict=True, max_length=1000)]


class _Input(BaseModel):
    model_config = ConfigDict(extra="forbid")


class AspectInput(_Input):
    term: Annotated[str, Field(strict=True, max_length=MAX_TEXT)] | None = None
    start: Offset | None = None
    end: Offset | None = None
    ordinal: Offset | None = Field(None, description="Which occurrence of the term, counted from 0.")
    label: Name | Whole | None = Field(None, description="Ignored in prediction.")


def _bare_term(value: Any) -> Any:
    return {"term": value} if isinstance(value, str) else value


class TreeInput(_Input):
    parser: Name
    version: Name | None = None
    spans: list[tuple[Offset, Offset]] = Field(max_length=MAX_TEXT)
    heads: list[Whole] = Field(max_length=MAX_TEXT)
    relations: list[Name] = Field(max_length=MAX_TEXT)


class RecordInput(_Input):
    text: str = Field(strict=True, max_length=MAX_TEXT)
    aspects: list[Annotated[AspectInput, BeforeValidator(_bare_term, json_schema_input_type=AspectInput | str)]] = (
        Field(max_length=MAX_ASPECTS, fail_fast=True)
    )
    id: Name | Whole | None = None
    variant_of: Name | None = None
    tree: TreeInput | None = None


def nesting_exceeded(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING):
        level = [
            child
            for item in level
            if isinstance(item, dict | list)
            for child in (item.values() if isinstance(item, dict) else item)
        ]
        if not level:
            return False
    return any(isinstance(item, dict | list) for item in level)
