"""Tables of transfer between data sets: a row for each training set, and a column for each scored set."""

from collections import defaultdict
from collections.abc import Sequence

from absa_ray.evaluation.metrics import ACCURACY, MACRO_F1
from absa_ray.inference.scoring import Evaluation
from absa_ray.io.tables import Table
from absa_ray.reports.scores import evaluation_provenance, headline_scores, percent, spread


def transfer_tables(evaluations: Sequence[Evaluation]) -> list[Table]:
    """Return a table for each metric, from results of `evaluate` that each have `trained_on` and `arm`."""
    cells: dict[str, dict[tuple[str, str], dict[str, list[float]]]] = defaultdict(dict)  # by metric, row and column
    majority: dict[str, dict[str, str]] = defaultdict(dict)
    for evaluation in evaluations:
        row, column = (evaluation["trained_on"], evaluation["arm"]), f"{evaluation['data']}, {evaluation['split']}"
        for metric, score in headline_scores(evaluation).items():
            cells[metric].setdefault(row, {}).setdefault(column, []).append(score)
        for one in (ACCURACY, MACRO_F1):
            if (baseline := one.read(evaluation["majority"])) is not None:
                majority[one.title][column] = percent(baseline)
    note = f"Each score is the mean ± standard deviation over the row's models. {evaluation_provenance(evaluations)}"
    tables = []
    for metric, by_row in cells.items():
        rows: list[dict[str, object]] = [
            {"trained on": data, "arm": arm, "models": max(map(len, columns.values()))}
            | {column: spread(scores) for column, scores in columns.items()}
            for (data, arm), columns in by_row.items()
        ]
        if metric in majority:
            rows.append({"trained on": "majority label", **majority[metric]})
        tables.append(Table.of(f"Scores on each data set: {metric}", rows, note))
    return tables
