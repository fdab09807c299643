"""The shape of an input record, the same for files, Python and HTTP, and the limits on it."""

import re
from numbers import Integral, Real
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

MAX_TEXT = 200_000  # characters
MAX_TERM = 2_000  # characters
MAX_ASPECTS = 5_000  # in one text
MAX_OCCURRENCES = 1_000_000  # of all of a text's terms, inside words too
MAX_NESTING = 32  # levels of JSON or XML
NO_TARGET = ("NULL", "noaspectterm")  # terms by which public data says that an opinion is about no words

_MISNAMED = {  # keys that an aspect may have by mistake, each with the field that was probably meant
    **dict.fromkeys(("term", "aspect", "aspect_term", "target", "span"), "term"),
    **dict.fromkeys(("start", "from", "start_offset"), "start"),
    **dict.fromkeys(("end", "to", "end_offset"), "end"),
    "ordinal": "ordinal",
}


def _whole(value: Any) -> Any:
    """Turn a whole number into an int: JSON and spreadsheets may write 6 as 6.0, and NumPy has its own types."""
    if isinstance(value, bool) or not isinstance(value, Real):
        return value
    number: Any = value
    return int(number) if isinstance(number, Integral) or float(number).is_integer() else number


Whole = Annotated[int, Field(strict=True), BeforeValidator(_whole)]
Offset = Annotated[int, Field(strict=True, ge=0), BeforeValidator(_whole)]
Name = Annotated[str, Field(strict=True, max_length=1000)]


class _Input(BaseModel):
    """Other keys are passed on to the prediction, as a file's other columns are."""

    model_config = ConfigDict(extra="allow")

    @model_validator(mode="after")
    def _can_be_passed_on(self) -> Self:
        if self.model_extra and nesting_exceeded(self.model_extra):
            raise ValueError(f"nested deeper than the limit of {MAX_NESTING} levels")
        return self


class AspectInput(_Input):
    term: Annotated[str, Field(strict=True, max_length=MAX_TEXT)] | None = None
    start: Offset | None = None
    end: Offset | None = None
    ordinal: Offset | None = Field(None, description="Which occurrence of the term, counted from 0.")
    label: Name | Whole | None = Field(None, description="Ignored in prediction.")

    @model_validator(mode="after")
    def _has_no_misnamed_key(self) -> Self:
        for key in self.model_extra or ():
            meant = _MISNAMED.get(key.lower())
            if meant and getattr(self, meant) is None:
                raise ValueError(f"{key!r} is not read; name it {meant}")
        return self


def _bare_term(value: Any) -> Any:
    return {"term": value} if isinstance(value, str) else value


_AspectOrTerm = Annotated[AspectInput, BeforeValidator(_bare_term, json_schema_input_type=AspectInput | str)]


class TreeInput(BaseModel):
    model_config = ConfigDict(extra="forbid")

    parser: Name
    version: Name | None = None
    spans: list[tuple[Offset, Offset]] = Field(max_length=MAX_TEXT)
    heads: list[Whole] = Field(max_length=MAX_TEXT)
    relations: list[Name] = Field(max_length=MAX_TEXT)


class RecordInput(_Input):
    text: str = Field(strict=True, max_length=MAX_TEXT)
    aspects: Annotated[list[_AspectOrTerm], Field(max_length=MAX_ASPECTS, fail_fast=True)] | None = Field(
        None, description="Leave it out to have an extractor extract them."
    )
    id: Name | Whole | None = None
    variant_of: Name | None = None
    tree: TreeInput | None = None

    @model_validator(mode="after")
    def _has_no_misnamed_aspects(self) -> Self:
        """Refuse a key that seems to name aspects: if it were ignored, aspects would be extracted instead."""
        for key, value in (self.model_extra or {}).items() if self.aspects is None else ():
            name = re.sub(r"[\s_-]", "", key.lower())
            # `target` and `span` have other uses too, so they count only if the text contains their value.
            in_text = isinstance(value, str) and value.lower() in self.text.lower()
            given = isinstance(value, str | list | dict) and len(value) > 0
            if given and (re.fullmatch("(aspect|term|aspectterm)s?", name) or (name in ("target", "span") and in_text)):
                raise ValueError(f'{key!r} is not read; list the terms under aspects, as in "aspects": ["food"]')
        return self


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
