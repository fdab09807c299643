"""Detect rows that repeat a review, as happens when an API's pages overlap or two exports are joined."""

import logging
from collections.abc import Iterator
from typing import Any

import pandas as pd

from absa_ray.data.spans.cleaning import clean

log = logging.getLogger(__name__)

REVIEW_IDS = ("reviewid", "idreview", "recommendationid", "commentid", "feedbackid", "responseid", "respondentid")
_CHANCE_CHARACTERS = 50  # two customers may write the same text by chance if it is no longer than this
_EDITED, _FEW = 0.2, 3  # ids are ignored if more than this share of them, and this number, have several texts


def repeats(rows: pd.DataFrame) -> dict[Any, str]:
    """Return the reason why each repeated row counts as a repeat, by the row's index.

    `rows` has row, text, id, review_id, a hash of the other `cells`, and maybe group. Repeats are sought within each
    group, or the first group in the file would keep every review that the groups share.
    """
    rows = rows.assign(text=[clean(text).text.casefold() for text in rows["text"]])
    if not _has_an_id_each(rows):
        log.info("Many different texts share a review id, so it is not used to find repeats.")
        rows = rows.assign(review_id="")
    first_rows, reasons = dict[tuple[Any, ...], int](), {}
    for one in rows.itertuples():
        for what, key in _identities(one):
            if (first := first_rows.setdefault((what, key, getattr(one, "group", "")), one.row)) != one.row:
                reasons[one.Index] = f"the same {what} as row {first}"
                break
    return reasons


def _has_an_id_each(rows: pd.DataFrame) -> bool:
    """Say if ids identify texts. They do not if each row is a sentence, or a spreadsheet rounded them to 1.2E+17."""
    texts = rows[rows["review_id"] != ""].groupby("review_id")["text"].nunique()
    return bool(texts.sum() - len(texts) <= max(_FEW, _EDITED * len(texts)))


def _identities(row: Any) -> Iterator[tuple[str, Any]]:
    if row.review_id:
        yield "review id", row.review_id
    if len(row.text) > _CHANCE_CHARACTERS:
        yield "text", row.text
    elif row.id is not None:  # a plain `id` may be the product's
        yield "id and text", (str(row.id), row.text)
    else:
        yield "cells", (row.cells, row.text)
