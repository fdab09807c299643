"""Train one run and score every epoch on test: python -m results.every_epoch NAME EXPERIMENT FOLDER [KEY=VALUE ...]

This measures how much choosing the best epoch flatters a run. No model, setting or headline may come from its test
scores. The same command resumes from FOLDER. The epochs' scores are added to results/NAME.csv, beside those of other
runs, and results/NAME-summary.csv compares this run's best epoch on dev with its later epochs.
"""

import sys
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from absa_ray.api.preparing import RunArguments, prepare
from absa_ray.evaluation.metrics import split_scores
from absa_ray.experiments.config.definition import parse_settings
from absa_ray.experiments.grid import Grid
from absa_ray.experiments.run.inputs import Inputs
from absa_ray.experiments.run.training_run import Report, TrainingRun
from absa_ray.experiments.store.folder import RunRecord
from absa_ray.inference.devices import keep_freed_memory
from absa_ray.reports.run_rows import run_row
from absa_ray.training.loop import Trainer
from results import tables

_METRICS = ("accuracy", "macro_f1")


class _ScoredOnTest(TrainingRun):
    def _record(self, trainer: Trainer, **how: Any) -> Report:
        test = self.splits.test
        with trainer._saved_weights():
            output = self.task.evaluator(trainer.model, test)()
        scores = split_scores(test, self.task.predictions(test, output, self.labels))
        self.state.history[-1] |= {f"test_{name}": scores[name] for name in _METRICS}
        return super()._record(trainer, **how)


def _epochs(record: RunRecord) -> pd.DataFrame:
    """Return a row for each epoch, with its scores in percent."""
    facts, history = run_row(record), pd.DataFrame(record.progress.history)
    scores = 100 * history[[f"{split}_{name}" for split in ("dev", "test") for name in _METRICS]]
    about = {name: facts[name] for name in ("model", "parser", "hardware", "precision", "seed")}
    about |= {"encoder": Path(facts["encoder"]).name, "data": record.spec.data["name"], "run": record.run.id}
    return pd.concat([history[["epoch", "loss", "seconds"]], scores], axis=1).round(4).assign(**about)


def _summary(epochs: pd.DataFrame) -> pd.DataFrame:
    """Compare the most accurate epoch on dev with the mean of the last two thirds of the epochs."""
    titles = {"dev_accuracy": "Accuracy", "dev_macro_f1": "Macro-F1"}
    scores = epochs.set_index("epoch")[list(titles)].rename(columns=titles)
    late, best = scores.iloc[len(scores) // 3 :], scores["Accuracy"].idxmax()
    rows = {
        f"Mean of epochs {late.index[0]}-{late.index[-1]}": late.mean(),
        "Standard deviation of those epochs": late.std(),
        f"Most accurate epoch ({best})": scores.loc[best],
    }
    return pd.DataFrame(rows).T.map("{:.2f}".format).reset_index(names="Epochs")


def main(name: str, experiment: str, folder: str, *settings: str) -> None:
    keep_freed_memory()
    grid = Grid("train", *prepare(experiment, [], RunArguments(settings=parse_settings(settings)), {}), folder)
    session, [(id, work)] = grid.session, grid.work.items()
    with session.claim():
        if not session.settled(id):
            session.begin(id, Inputs(session.folder, with_test=True).spec(work.title, work.config, work.dataset))
            for report in _ScoredOnTest(session.folder, id, torch.device("cpu")).reports():
                print(report, flush=True)
    epochs, path = _epochs(session.folder.record(id)), tables.FOLDER / f"{name}.csv"
    other_runs = [pd.read_csv(path, dtype={"run": str}).query("run != @id")] if path.exists() else []
    tables.store(name, pd.concat([*other_runs, epochs]))
    tables.store(f"{name}-summary", _summary(epochs))


if __name__ == "__main__":
    main(*sys.argv[1:])
