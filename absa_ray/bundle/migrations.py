"""Bring what a bundle of an older format stores into today's form. No other module knows those formats.

Format 2 added pools, format 3 extractors and languages, format 4 label sets, parents, teachers and ensembles, and
format 5 unnamed opinions and topics.
Where a key's absence means "none", its field's default already says so. The stored id is never computed again.
"""

from typing import Any

from absa_ray.data.records import LABELS
from absa_ray.errors import UserError
from absa_ray.evaluation.metrics import majority
from absa_ray.io.storage import Folder

FORMAT = 5


def upgrade_manifest(stored: Any, folder: Folder) -> dict[str, Any]:
    """Return the content of bundle.json in today's form. Before format 4, all data had the three standard labels."""
    if stored.get("format", FORMAT) not in range(1, FORMAT + 1):
        raise UserError(
            f"{folder} has bundle format {stored['format']}, and this absa-ray reads formats 1 to {FORMAT}. Upgrade it."
        )
    scores = {split: upgrade_scores(one) for split, one in stored["scores"].items()}
    return {"declared_labels": LABELS, **stored, "scores": scores}


def upgrade_scores(stored: Any) -> dict[str, Any]:
    """Add the majority label's scores, which format 1 lacks, to the scores of a split."""
    scores = dict(stored)
    if "majority" not in scores and "confusion" in scores:
        counts = {label: sum(row.values()) for label, row in scores["confusion"].items()} or dict.fromkeys(LABELS, 0)
        scores["majority"] = majority(list(counts.values()), list(counts))
    if "by_data" in scores:
        scores["by_data"] = {name: upgrade_scores(part) for name, part in scores["by_data"].items()}
    return scores
