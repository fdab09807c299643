"""The table that names a grid's winner, and says why it won."""

from absa_ray.evaluation.metrics import majority_of
from absa_ray.experiments.store.ranking import Winner
from absa_ray.io.tables import Table
from absa_ray.reports.scores import pair


def winner_table(winner: Winner, warning: str) -> Table:
    record = winner.record
    scores = {split: found for split in ("dev", "test") if (found := getattr(record.result, split))}
    shown = [metric for metric in record.task.metrics if any(metric.read(one) is not None for one in scores.values())]
    row = (
        {"arm": winner.arm.name, "seed": winner.seed, "run": record.run.id}
        | {split: pair(found, shown) for split, found in scores.items()}
        | {f"majority label, {split}": pair(majority_of(found)) for split, found in scores.items()}
    )
    legend = f"The scores are this one run's: {' / '.join(metric.title for metric in shown)}." if shown else ""
    return Table.of("Winner", [row], " ".join(filter(None, [winner.reason(), legend, warning])))
