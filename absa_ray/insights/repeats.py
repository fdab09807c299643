"""Rows that give a review again, as the overlapping pages of an API or two joined exports do."""

import logging
from collections.abc import Iterator
from typing import Any

import pandas as pd

from absa_ray.data.spans.cleaning import clean

log = logging.getLogger(__name__)

REVIEW_IDS = ("reviewid", "idreview", "recommendationid", "commentid", "feedbackid", "responseid", "respondentid")
_CHANCE_CHARACTERS = 50  # two customers may well write the same text, if it is no longer
_EDITED, _FEW = 0.2, 3  # if more than this share of the ids, and this number, have several texts, ids are ignored


def repeats(rows: pd.DataFrame) -> dict[Any, str]:
    """Why each repeat is one, by its index.

    `rows` has row, text, id, review_id, a hash of the other `cells`, and maybe group. Each group is taken alone, or
    the first group in the file would keep all that the groups share.
    """
    rows = rows.assign(text=[clean(text).text.casefold() for text in rows["text"]])
    if not _has_an_id_each(rows):
        log.info("Many different texts share a review id, so it is not used to find repeats.")
        rows = rows.assign(review_id="")
    first_rows, found = dict[tuple[Any, ...], int](), {}
    for one in rows.itertuples():
        for what, key in _marks(one):
            if (first := first_rows.setdefault((what, key, getattr(one, "group", "")), one.row)) != one.row:
                found[one.Index] = f"the same {what} as row {first}"
                break
    return found


def _has_an_id_each(rows: pd.DataFrame) -> bool:
    """Not so where each row is a sentence of a review, or a spreadsheet has rounded the ids to 1.2E+17."""
    texts = rows[rows["review_id"] != ""].groupby("review_id")["text"].nunique()
    return bool(texts.sum() - len(texts) <= max(_FEW, _EDITED * len(texts)))


def _marks(row: Any) -> Iterator[tuple[str, Any]]:
    if row.review_id:
        yield "review id", row.review_id
    if len(row.text) > _CHANCE_CHARACTERS:
        yield "text", row.text
    elif row.id is not None:  # a plain `id` may be the product's
        yield "id and text", (str(row.id), row.text)
    else:
        yield "cells", (row.cells, row.text)
