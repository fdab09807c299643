"""Count how often `analyze` reports a difference between random groups: python -m results.shuffles FILE COLUMN FOLDER

FOLDER holds the output of `absa-ray analyze` on FILE. COLUMN has the groups, which are shuffled among the reviews.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from absa_ray.insights.differences import compare
from absa_ray.insights.findings import subjects
from absa_ray.insights.mentions import NEGATIVE
from absa_ray.insights.reviews import READ, Breakdown, read_export
from results import tables

SHUFFLES = 500


def main(file: str, column: str, folder: str) -> None:
    rows = read_export(Path(file), None, Breakdown(by=column)).rows
    reviews = rows[rows["status"] == READ].set_index("row")[["group"]]
    mentions = pd.read_csv(Path(folder, "mentions.csv"), keep_default_na=False).rename(columns={"row": "review"})
    counted = subjects(mentions[mentions["label"] == NEGATIVE])
    real, compared, _ = compare(reviews, counted)
    rng = np.random.default_rng(0)
    shuffled = (reviews.assign(group=rng.permutation(reviews["group"].to_numpy())) for _ in range(SHUFFLES))
    false_alarms = sum(bool(compare(one, counted).significant) for one in shuffled)
    row = {"Comparisons": compared, "Findings in the real data": len(real), "Shuffles": SHUFFLES}
    tables.store(
        "shuffles", pd.DataFrame([row | {"Shuffles with a finding": f"{false_alarms} ({false_alarms / SHUFFLES:.1%})"}])
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
