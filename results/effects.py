"""python -m results.effects NAME FOLDER stores what each choice of a balanced cross-validation is worth.

An arm's name lists its choices between hyphens. An effect is the mean of the runs with a choice less that of the rest.
"""

import sys
from collections.abc import Iterator, Mapping

import pandas as pd

from absa_ray.evaluation.metrics import ACCURACY, MACRO_F1, SplitResults
from absa_ray.evaluation.significance import difference
from absa_ray.experiments.store.folder import FULL, ExperimentFolder
from absa_ray.io.storage import open_folder
from absa_ray.reports.comparison import compare
from absa_ray.reports.experiment import ExperimentReport
from results import tables


def effects(arms: Mapping[str, list[SplitResults]]) -> Iterator[dict[str, str]]:
    """The intervals take the other choices' effects for noise, so they err on the wide side."""
    choices = dict.fromkeys(choice for arm in arms if arm != FULL for choice in arm.split("-"))
    for choice in choices:
        sides = [
            [run for arm, runs in arms.items() if (choice in arm.split("-")) == made for run in runs]
            for made in (True, False)
        ]
        if len(sides[0]) != len(sides[1]):
            raise SystemExit(f"{choice} is not made in half of the finished runs.")
        row = {"Choice": choice}
        for title, metric in (("Δ accuracy", ACCURACY), ("Δ macro-F1", MACRO_F1)):
            found = difference(*sides, metric)
            row[title] = f"{100 * found.estimate:+.2f} ({100 * found.low:+.2f}, {100 * found.high:+.2f})"
        for source in sides[0][0].by_source():
            parts = ([run.by_source()[source] for run in side] for side in sides)
            row[f"Δ macro-F1, {source}"] = f"{100 * difference(*parts, MACRO_F1).estimate:+.2f}"
        yield row


def main(name: str, folder: str) -> None:
    study = ExperimentReport(ExperimentFolder(open_folder(folder)))
    [data] = study.plan.data
    arms = {arm.name: arm.predictions for arm in compare(study.groups(data), "dev")}
    tables.store(name, pd.DataFrame(effects(arms)))


if __name__ == "__main__":
    main(*sys.argv[1:])
