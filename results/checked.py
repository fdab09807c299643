"""Measure what checked reviews gain, with gold labels in place of a person's. FILE has the columns review and gold.

python -m results.checked intervals MODEL FILE TOPICS    how often the corrected intervals hold the gold share
python -m results.checked learning MODEL FILE TOPICS     topic F1 after `train --init` on a sheet
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from absa_ray import api
from absa_ray.data.topic_sheets import TopicLabels
from absa_ray.insights.checked import NEGATIVE, Sample, as_array, check
from absa_ray.insights.shares import wilson
from results import tables
from results.complaints import against_gold, heard
from results.problems import Analyst

CHECKED, DRAWS, LEAST_COMPLAINTS = 200, 200, 50
SHEETS, SETTING_CHOICE = (100, 300), 800  # the settings of the fit were chosen on the first 800 of the random order


def intervals(model: str, texts: list[str], gold: list[TopicLabels], topics: list[str]) -> list[dict[str, Any]]:
    findings, true, rng = Analyst(model)(texts, topics), as_array(gold, topics), np.random.default_rng(0)
    complains, mentions = true[..., NEGATIVE], true.any(2)
    large = np.flatnonzero(complains.sum(0) >= LEAST_COMPLAINTS)
    records = []
    for _ in range(DRAWS):
        drawn = rng.choice(len(texts), CHECKED, replace=False)
        checked = check(
            Sample(findings.reviews.index, drawn.tolist(), [gold[at] for at in drawn], topics), findings.mentions
        )
        for at in large:
            own, some = checked.of(topics[at]), complains[drawn, at].sum()
            for measure, share, scope in (
                ("all reviews", own.complaining, np.ones(len(texts), bool)),
                ("the reviews about the topic", own.negative, mentions[:, at]),
            ):
                if share:  # the interval of the checked reviews alone gets the same correction for a finite export
                    of = scope[drawn].sum()
                    alone = wilson(some / of, of / (1 - CHECKED / len(texts)))
                    target = complains[:, at].sum() / scope.sum()
                    records.append(
                        (measure, at, share.low <= target <= share.high, share.high - share.low, np.ptp(alone))
                    )
    table = pd.DataFrame(records, columns=["measure", "topic", "holds", "width", "alone"])
    for at in large:
        tally = findings.overall[topics[at]]
        print(f"{topics[at]}: gold {complains[:, at].sum()} complaints, heard {tally.reviews_with['negative']}")
    return [
        {
            "Complaints, as a share of": measure,
            "Intervals that hold the gold share": f"{own['holds'].mean():.1%}",
            f"… for the worst of {len(large)} topics": f"{own.groupby('topic')['holds'].mean().min():.1%}",
            "Mean width": f"{100 * own['width'].mean():.1f}",
            "… from the checked reviews alone": f"{100 * own['alone'].mean():.1f}",
        }
        for measure, own in table.groupby("measure")
    ]


def learning(model: str, texts: list[str], gold: list[TopicLabels], topics: list[str]) -> list[dict[str, Any]]:
    order = np.random.default_rng(0).permutation(len(texts))
    scored, rows = order[SETTING_CHOICE:], []
    wanted = {(place, topic, label) for place, at in enumerate(scored) for topic, label in gold[at]}
    with tempfile.TemporaryDirectory() as scratch:
        for size in (0, *SHEETS):
            cells = [
                {"text": texts[at], "checked": "x"}
                | {f"topic: {name}": ", ".join(label for topic, label in gold[at] if topic == name) for name in topics}
                for at in order[:size]
            ]
            pd.DataFrame(cells).to_csv(sheet := Path(scratch, f"{size}.csv"), index=False)
            trained = api.train(init=model, data=sheet, out=Path(scratch, str(size))).folder if size else model
            found = heard(trained, [texts[at] for at in scored], topics)
            rows.append({"Checked reviews": size, "Topic and label": against_gold(found, wanted)["Topic and label"]})
    return rows


def main(measure: str, model: str, file: str, topics: str) -> None:
    reviews, names = pd.read_csv(file, keep_default_na=False), Path(topics).read_text().splitlines()
    gold = [frozenset((topic, label) for topic, label in json.loads(cell)) for cell in reviews["gold"]]
    print(
        rows := {"intervals": intervals, "learning": learning}[measure](model, reviews["review"].tolist(), gold, names)
    )
    tables.store(f"checked-{measure}", pd.DataFrame(rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
