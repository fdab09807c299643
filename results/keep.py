"""python -m results.keep NAME FOLDER stores a grid's scores as results/NAME.csv, and rewrites the docs' tables."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from absa_ray.experiments.folder import ExperimentFolder
from absa_ray.reporting.comparison import compare
from absa_ray.reporting.content import Study
from absa_ray.storage import open_folder
from results import tables

_SCORES = ("dev_accuracy", "dev_macro_f1", "test_accuracy", "test_macro_f1")
_FACTS = ("epochs", "best_epoch", "seconds", "model", "encoder", "parser", "hardware", "precision")


def rows(study: Study) -> Iterator[dict[str, Any]]:
    """A row a finished run, in percent. The comparison with `full` needs predictions, so it is made here."""
    results = study.results()
    runs = [dict(zip(results.header, row)) for row in results.rows]
    for data in study.plan.data:
        for arm in compare(study.groups(data), "test"):
            gap = arm.differences["macro_f1"] if arm.differences else None
            paper = study.plan.paper.get(data, {}).get(arm.name, (None, None))
            for run in runs:
                if (run["data"], run["arm"], run["status"]) == (data, arm.name, "finished"):
                    yield (
                        {name: run[name] for name in ("data", "arm", "seed")}
                        | {name: round(100 * run[name], 3) for name in _SCORES}
                        | {name: run[name] for name in _FACTS}
                        | {"encoder": Path(run["encoder"]).name}
                        | {"paper_accuracy": paper[0], "paper_macro_f1": paper[1]}
                        | {f"gap_{name}": gap and round(100 * getattr(gap, name), 2) for name in tables.GAP}
                        | {"holm_p": gap and round(arm.adjusted_p or 0, 3), "verdict": gap and arm.verdict}
                    )


def main(name: str, folder: str) -> None:
    tables.store(name, list(rows(Study(ExperimentFolder(open_folder(folder))))))


if __name__ == "__main__":
    main(*sys.argv[1:])
