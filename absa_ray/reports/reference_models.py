"""A run beside the model that it started from, and beside its teacher."""

from collections.abc import Sequence
from typing import Any

from absa_ray.evaluation.metrics import ACCURACY, LABELLED_F1, MACRO_F1, majority_of
from absa_ray.evaluation.significance import difference, holm, verdict
from absa_ray.experiments.reference_scores import SourceScores, read_source_scores
from absa_ray.experiments.store.folder import ExperimentFolder, Plan
from absa_ray.io.tables import Table
from absa_ray.reports.comparison import Arm, compare
from absa_ray.reports.scores import pair, percent, spread
from absa_ray.reports.sections import SINGLE_RUNS, Groups, Section

_METHOD = "Δ is the difference from the {}, with its 95% interval. The verdict is on {}, after Holm's correction."


def add_sources(section: Section, folder: ExperimentFolder, plan: Plan, data: str, groups: Groups) -> None:
    """On test where there is one, but under cross-validation on that."""
    splits = ("dev",) if plan.config["split"]["folds"] > 1 else ("test", "dev")
    for role in ("parent", "teacher"):
        for split in splits:
            theirs = read_source_scores(folder, role, plan.data[data], split)
            if theirs and any(getattr(run.result, split, None) for runs in groups.values() for run in runs if run):
                for source in (None, *theirs.scores.get("by_data", ())):
                    own = theirs if source is None else _part(theirs, source)
                    arms = [arm for name, runs in groups.items() for arm in compare({name: runs}, split, source)]
                    _add(section, f"{source or data}, {split}", role, own, [arm for arm in arms if arm.records])
                break


def _part(whole: SourceScores, source: str) -> SourceScores:
    return SourceScores(whole.id, 0, whole.scores["by_data"][source], whole.predictions.by_source()[source])


def _add(section: Section, subject: str, role: str, theirs: SourceScores, arms: Sequence[Arm]) -> None:
    shared = [metric for metric in arms[0].metrics if metric.read(theirs.scores) is not None]
    metrics = [one for one in (LABELLED_F1, ACCURACY) if one in shared and LABELLED_F1 in shared]
    if not (metrics := metrics or [one for one in (MACRO_F1, ACCURACY) if one in shared]):
        return
    gaps = [[difference(arm.predictions, [theirs.predictions], metric) for metric in metrics] for arm in arms]
    rows: list[dict[str, Any]] = [
        {"model": f"{role} {theirs.id}"} | {one.title: percent(one.read(theirs.scores)) for one in metrics}
    ]
    warnings = []
    for arm, own, p in zip(arms, gaps, holm([own[0].p_value for own in gaps])):
        row = {"model": arm.name} | {one.title: spread(list(map(one, arm.predictions))) for one in metrics}
        row |= {f"Δ {metric.title}": str(gap) for metric, gap in zip(metrics, own)}
        rows.append(row | {"verdict": verdict(own[0].estimate, p), "majority label": pair(majority_of(theirs.scores))})
    if role == "parent" and all(row.get("verdict") != "better" for row in rows):
        best = max((own[0] for own in gaps), key=lambda gap: gap.estimate)
        claim = "no better than" if best.estimate <= 0 else "not shown to be better than"
        warnings.append(f"On {subject}, the new model is {claim} its parent: Δ {metrics[0].title} {best}.")
    if theirs.seen:
        warnings.append(f"The {role} was trained on {theirs.seen} texts of {subject}, which flatters both scores.")
    notes = [*(f"Warning: {text}" for text in warnings), _METHOD.format(role, metrics[0].title)]
    notes += [SINGLE_RUNS] * any(len(arm.records) == 1 for arm in arms)
    section.summary.append(Table.of(f"{subject}: beside the {role}", rows, " ".join(notes)))
    section.warnings += warnings
