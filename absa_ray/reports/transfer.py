"""Models by what they were trained on, against the data that they are scored on."""

from collections.abc import Sequence
from typing import Any

from absa_ray.evaluation.metrics import majority_of
from absa_ray.io.tables import Table
from absa_ray.reports.scores import evaluation_provenance, headline_scores, spread


def transfer_tables(results: Sequence[dict[str, Any]]) -> list[Table]:
    """One for each metric. `results`: of `evaluate`, each with `trained_on` and `arm`."""
    cells: dict[str, dict[tuple[str, str], dict[str, list[float]]]] = {}
    constant: dict[str, dict[str, str]] = {}
    for result in results:
        column = f"{result['data']}, {result['split']}"
        for metric, score in headline_scores(result).items():
            cells.setdefault(metric, {}).setdefault((result["trained_on"], result["arm"]), {}).setdefault(
                column, []
            ).append(score)
        for metric, score in headline_scores(majority_of(result)).items():
            constant.setdefault(metric, {})[column] = spread([score])
    tables = []
    for metric, groups in cells.items():
        rows: list[dict[str, Any]] = [
            {"trained on": data, "arm": arm, "models": max(map(len, columns.values()))}
            | {column: spread(scores) for column, scores in columns.items()}
            for (data, arm), columns in groups.items()
        ]
        rows += [{"trained on": "majority label"} | constant[metric]] if metric in constant else []
        note = f"Mean ± standard deviation over the models. {evaluation_provenance(results)}"
        tables.append(Table.of(f"Trained on, by scored on: {metric}", rows, note))
    return tables
