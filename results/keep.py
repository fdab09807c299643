"""python -m results.keep NAME FOLDER stores a grid's scores as results/NAME.csv, and rewrites the docs' tables."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from absa_ray.experiments.folder import ExperimentFolder
from absa_ray.reporting.comparison import compare
from absa_ray.reporting.content import Study
from absa_ray.storage import open_folder
from results import tables

_SCORES = ["dev_accuracy", "dev_macro_f1", "test_accuracy", "test_macro_f1"]
_FACTS = ("epochs", "best_epoch", "seconds", "model", "encoder", "parser", "hardware", "precision")


def _comparisons(study: Study) -> Iterator[dict[str, Any]]:
    """A row an arm. The comparison with `full` needs predictions, which are not kept, so it is made here."""
    for data in study.plan.data:
        for arm in compare(study.groups(data), "test"):
            gap = arm.differences["macro_f1"] if arm.differences else None
            paper = study.plan.paper.get(data, {}).get(arm.name, (None, None))
            yield (
                {"data": data, "arm": arm.name, "paper_accuracy": paper[0], "paper_macro_f1": paper[1]}
                | {f"gap_{name}": gap and round(100 * getattr(gap, name), 2) for name in tables.GAP}
                | {"holm_p": gap and round(arm.adjusted_p or 0, 3), "verdict": gap and arm.verdict}
            )


def main(name: str, folder: str) -> None:
    """A row a finished run, in percent."""
    study = Study(ExperimentFolder(open_folder(folder)))
    runs = study.results().query("status == 'finished'")[["data", "arm", "seed", *_SCORES, *_FACTS]]
    runs[_SCORES] = (100 * runs[_SCORES].astype(float)).round(3)
    runs["encoder"] = [Path(encoder).name for encoder in runs["encoder"]]
    arms = pd.DataFrame(_comparisons(study))
    tables.store(name, arms.merge(runs)[[*runs, *arms.columns[2:]]])


if __name__ == "__main__":
    main(*sys.argv[1:])
