"""Draw a random sample of an export's reviews to check, and find a checked sheet's reviews in the export again."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from absa_ray.bundle.manifest import Manifest
from absa_ray.config import digest
from absa_ray.data.problems import counted
from absa_ray.data.records import Sentence
from absa_ray.data.splits import text_key
from absa_ray.data.topic_sheets import TopicSheet
from absa_ray.errors import UserError
from absa_ray.insights.checked import Sample
from absa_ray.insights.reviews import READ, Breakdown, in_languages, read_export

log = logging.getLogger(__name__)

LEAST_CHECKED = 20
_START = 1000  # characters by which a review is recognised, since a cell may have cut it short
_BY_CHANCE = 0.01


def population(file: Path, columns: str | None, manifest: Manifest) -> pd.DataFrame:
    """Return the rows that a sample is drawn from: those that `analyze` counts when it is given no options."""
    export = read_export(file, columns, Breakdown(stars=""))
    rows = in_languages(export, manifest.data.languages, keep_others=False).rows
    return rows[rows["status"] == READ]


def _key(text: str) -> str:
    """Return a key that survives a spreadsheet, which may add an apostrophe or save an emoji as a question mark."""
    return "".join(filter(str.isalnum, text_key(text.strip()[: 2 * _START])))[:_START]


def origin(rows: pd.DataFrame) -> str:
    """Describe a population, so that a sheet is not taken for a sample of another export."""
    return f"at random from {len(rows)} reviews ({digest(sorted(map(_key, rows['text'])))[:8]})"


def draw(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    """Draw in a fixed random order: any first rows are a random sample too, and a larger draw starts with them."""
    return rows.iloc[np.random.default_rng(0).permutation(len(rows))[:count]]


def as_sample(sheet: TopicSheet, rows: pd.DataFrame, manifest: Manifest) -> Sample:
    """Return the sheet's checked reviews, or raise if they are no random sample of the population `rows`."""
    origins, where = {one.drawn for one in sheet.rows} - {""}, f"--checked {sheet.path}"
    if not all(one.drawn for one in sheet.rows):
        row = f"row {next(one.line for one in sheet.rows if not one.drawn)}" if origins else "it"
        raise UserError(f"{where}: {row} was not drawn at random, and would bias the shares. Use `suggest --random`.")
    if origins != {origin(rows)}:
        raise UserError(
            f"{where}: it was drawn {max(origins - {origin(rows)})}, and these are {len(rows)} other reviews. A sheet "
            "corrects only the export that it was drawn from, with the same --columns. Draw a new one."
        )
    if len(sheet.rows) < LEAST_CHECKED:
        raise UserError(f"{where}: only {counted(len(sheet.rows), 'row')} checked. Check {LEAST_CHECKED} or more.")
    if sheet.skipped:
        skipped = counted(sheet.skipped, "row")
        log.warning(
            "%s: %s between checked ones left unchecked. Skipping hard reviews biases the shares.", where, skipped
        )
    waiting: dict[str, list[int]] = {}
    for review, text in rows["text"].items():
        waiting.setdefault(_key(text), []).append(review)
    reviews = []
    for one in sheet.rows:
        if not (same := waiting.get(_key(one.text))):
            cause = "repeats an earlier row" if same == [] else "is not in the export. Leave its text as it was"
            raise UserError(f"{where}: the review in row {one.line} {cause}.")
        reviews.append(same.pop())
    seen = pd.Series(manifest.seen(Sentence(text, ()) for text in rows["text"]), rows.index)
    # A model may have met a few short texts, such as "Great", in other data.
    learnt = stats.hypergeom.sf(seen[reviews].sum() - 1, len(seen), seen.sum(), len(reviews)) < _BY_CHANCE
    learnt = bool(learnt or seen[reviews].mean() > 0.5)
    return Sample(rows.index, reviews, [one.labels for one in sheet.rows], sheet.topics, learnt)
