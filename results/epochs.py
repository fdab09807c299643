"""python -m results.epochs FOLDER says how far a run's best epoch flatters it on the split that chose that epoch."""

import sys

import pandas as pd

from absa_ray.experiments.store.folder import ExperimentFolder
from absa_ray.io.storage import open_folder
from results import tables

_SCORES = {"dev_accuracy": "Accuracy", "dev_macro_f1": "Macro-F1"}


def main(folder: str) -> None:
    [record] = ExperimentFolder(open_folder(folder)).records().values()
    if not record.finished:
        sys.exit(f"The run in {folder} has not finished.")
    scores = 100 * pd.DataFrame(record.progress.history).set_index("epoch")[list(_SCORES)].rename(columns=_SCORES)
    late, best = scores.iloc[len(scores) // 3 :], scores["Accuracy"].idxmax()
    rows = {
        f"The mean of {late.index[0]}-{late.index[-1]}": late.mean(),
        "… their standard deviation": late.std(),
        f"The most accurate, {best}": scores.loc[best],
    }
    tables.store("epochs", pd.DataFrame(rows).T.map("{:.2f}".format).reset_index(names="Epochs"))


if __name__ == "__main__":
    main(*sys.argv[1:])
