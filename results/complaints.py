"""Measure what `analyze` hears in whole reviews. Each command replaces its model's row in the docs' table.

python -m results.complaints apps TITLE MODEL FILE TOPICS    FILE has the columns review and gold
python -m results.complaints hotels TITLE MODEL FILE...      each FILE is from OATS's hotels/tuples
python -m results.complaints stars TITLE MODEL FILE          FILE has the columns review and stars
"""

import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from absa_ray import api
from absa_ray.data.dataset import read_dataset
from absa_ray.data.records import CONFLICT
from absa_ray.data.splits import text_key
from absa_ray.inference.topics import OTHER
from results import tables

FIRST_REVIEWS = 400  # of each rating. The later ones serve to choose settings
HOTEL_ATTRIBUTES = {"prices": "price", "cleanliness": "cleanliness"}  # these come before a category's entity
HOTEL_ENTITIES = {
    "service": "service",
    "location": "location",
    "rooms": "rooms",
    "room_amenities": "rooms",
    "food_drinks": "food and drinks",
    "facilities": "facilities",
    "hotel": "the hotel overall",
}

Opinions = set[tuple[int, str, str]]  # each a review's index, a topic and a label


def heard(model: str, texts: Sequence[str], topics: Sequence[str] = ()) -> Opinions:
    """Run `analyze`. A repeated review, which it reads once, gets the mentions of the first."""
    with tempfile.TemporaryDirectory() as scratch:
        (names := Path(scratch, "topics.txt")).write_text("\n".join(topics))
        keys = list(map(text_key, texts))
        distinct = pd.DataFrame({"id": keys, "text": texts}).drop_duplicates("id")
        options: dict[str, Any] = {"topics": names if topics else None, "keep_other_languages": True}
        mentions = api.analyze(model, distinct, Path(scratch, "out"), **options).mentions
    found = pd.DataFrame({"id": keys}).reset_index().merge(mentions, on="id")
    return set(zip(found["index"], found["topic"], found["label"]))


def scores(found: set[Any], gold: set[Any]) -> str:
    right = len(found & gold)
    shares = right / max(len(found), 1), right / len(gold), 2 * right / (len(found) + len(gold))
    return "{:.0f} / {:.0f} / {:.1f}".format(*(100 * share for share in shares))


def against_gold(found: Opinions, gold: Opinions) -> dict[str, str]:
    complaining = ({review for review, _, label in side if label == "negative"} for side in (found, gold))
    placed = ({one for one in side if one[1] != OTHER and one[2] != "neutral"} for side in (found, gold))
    return {"Has a complaint": scores(*complaining), "Topic and label": scores(*placed)}


def apps(model: str, file: str, topics: str) -> tuple[str, dict[str, Any]]:
    reviews = pd.read_csv(file, keep_default_na=False)
    gold = {(at, topic, label) for at, cell in enumerate(reviews["gold"]) for topic, label in json.loads(cell)}
    found = heard(model, reviews["review"].tolist(), Path(topics).read_text().splitlines())
    return "complaints", {"Reviews": f"{len(reviews):,} of apps", **against_gold(found, gold)}


def hotels(model: str, *files: str) -> tuple[str, dict[str, Any]]:
    reviews = [one for file in files for one in read_dataset(file, need_labels=False).sentences]
    gold = {
        (at, HOTEL_ATTRIBUTES.get(one.name.split()[1]) or HOTEL_ENTITIES[one.name.split()[0]], label)
        for at, review in enumerate(reviews)
        for one in review.categories
        if one.name and one.label
        for label in (("negative", "positive") if one.label == CONFLICT else (one.label,))
    }
    names = list(dict.fromkeys([*HOTEL_ATTRIBUTES.values(), *HOTEL_ENTITIES.values()]))
    found = heard(model, [one.text for one in reviews], names)
    return "complaints", {"Reviews": f"{len(reviews):,} of hotels", **against_gold(found, gold)}


def stars(model: str, file: str) -> tuple[str, dict[str, Any]]:
    every = pd.read_csv(file, keep_default_na=False)
    reviews = every[every["stars"].isin([1, 5])].groupby("stars").head(FIRST_REVIEWS).reset_index()
    complaining = {review for review, _, label in heard(model, reviews["review"].tolist()) if label == "negative"}
    share = 100 * reviews.assign(complains=reviews.index.isin(complaining)).groupby("stars")["complains"].mean()
    row = {
        "One star, without a complaint": f"{100 - share[1]:.1f}%",
        "Five stars, with a complaint": f"{share[5]:.1f}%",
    }
    return "complaints-by-stars", row


def main(measure: str, title: str, *arguments: str) -> None:
    name, cells = {"apps": apps, "hotels": hotels, "stars": stars}[measure](*arguments)
    print(row := {"Model": title, **cells})
    tables.update(name, [row], [key for key in ("Model", "Reviews") if key in row])


if __name__ == "__main__":
    main(*sys.argv[1:])
