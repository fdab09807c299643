"""Every form of a prediction is derived from its one definition."""

import io
from dataclasses import fields, replace

from absa_ray.data.records import SoftTag
from absa_ray.inference.journal import Journal
from absa_ray.inference.prediction import (
    AspectPrediction,
    CategoryPrediction,
    Opinion,
    OpinionPrediction,
    Prediction,
    table_columns,
)
from absa_ray.serving.schemas import PredictResponse

ASPECT = AspectPrediction(
    term="soup",
    start=4,
    end=8,
    label="negative",
    scores={"negative": 0.75, "positive": 0.25},
    confidence=0.5,
    opinions=[Opinion("Bad", 0, 3)],
    category="food",
    topic="taste",
    topic_vector="AQI=",
    warning="moved",
    error="none",
    explanation={"words": [], "aspects": [], "values": {"sigma": 1.5}},
    request=1,
    passed_on={"mine": [1, None]},
)
OPINION = OpinionPrediction(
    **{name: getattr(ASPECT, name) for name in ("term", "start", "end", "label", "scores", "confidence", "category")},
    topic="taste",
    implicit=True,
    topic_vector="AQI=",
)
FULL = Prediction(
    id=7,
    text="Bad soup",
    aspects=[ASPECT],
    opinions=[OPINION],
    categories=[CategoryPrediction("price", "positive")],
    error="none",
    soft_tags=(SoftTag(4, 8, 0.5, 0.25),),
    marks=("aspects",),
    passed_on={"shop": "a"},
)


def test_the_journal_keeps_every_field_but_those_that_the_input_has():
    assert all(getattr(one, field.name) for one in (FULL, ASPECT, OPINION) for field in fields(one)), (
        "give new fields a value"
    )
    journal = Journal(io.BytesIO())
    assert list(journal.stored("job")) == []
    journal.append([FULL])
    assert list(journal.stored("job")) == [[replace(FULL, id=None, text="")]]


def test_the_dict_the_schema_and_the_table_have_the_same_fields():
    record, schemas = FULL.to_dict(), PredictResponse.model_json_schema()["$defs"]
    [aspect] = record["aspects"]
    assert record.keys() - {"shop"} == schemas["Prediction"]["properties"].keys()
    assert aspect.keys() - {"mine"} == schemas["AspectPrediction"]["properties"].keys()
    assert record["opinions"][0].keys() == schemas["OpinionPrediction"]["properties"].keys()
    columns = table_columns(["negative", "positive"], ["confidence", "opinions", "category", "topic"], explain=True)
    assert columns.keys() == aspect.keys() - {"mine", "scores"} | {"text", "score_negative", "score_positive"}
    assert columns.keys() <= next(FULL.to_rows()).keys()
