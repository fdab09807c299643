"""Compare runs with the model that they started from (their parent), and with their teacher."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from absa_ray.evaluation.metrics import ACCURACY, LABELLED_F1, MACRO_F1, Metric
from absa_ray.evaluation.significance import Difference, difference, holm, verdict
from absa_ray.experiments.store.folder import ExperimentFolder, Plan
from absa_ray.experiments.store.reference_scores import ReferenceScores, read_reference_scores
from absa_ray.io.tables import Table
from absa_ray.reports.comparison import Arm, RunsByArm, compare
from absa_ray.reports.scores import WHOLE_POOL, note_of, percent, slashed, spread
from absa_ray.reports.sections import SINGLE_RUNS, Section, finished_runs, scores_on

_METHOD = "Δ is the difference from the {}, with its 95% interval. The verdict is on {}, after Holm's correction."


class _Comparison(NamedTuple):
    table: Table
    metric: Metric  # the one that the verdicts are on
    first_arm: Difference  # in that metric
    warnings: list[str]


def add_reference_models(section: Section, folder: ExperimentFolder, plan: Plan, data: str, arms: RunsByArm) -> None:
    """Compare on the cross-validation if there is one, otherwise on test, and failing that on dev."""
    splits = ("dev",) if plan.config["split"]["folds"] > 1 else ("test", "dev")
    for role in ("parent", "teacher"):
        for split in splits:
            reference = read_reference_scores(folder, role, plan.data[data], split)
            if reference and scores_on(split, finished_runs(arms)):
                _add(section, arms, split, role, reference)
                break


def _add(section: Section, arms: RunsByArm, split: str, role: str, reference: ReferenceScores) -> None:
    """A single arm on a pool is summarised in one table, which gains a column. Otherwise the summary gains a table."""
    comparisons, members = dict[str | None, _Comparison](), reference.scores.get("by_data", {})
    for member in (None, *members):
        part = reference
        if member:
            part = ReferenceScores(reference.id, 0, members[member], reference.predictions.by_source()[member])
        scored = [arm for name, runs in arms.items() for arm in compare({name: runs}, split, member) if arm.records]
        if comparison := _compare(member or section.title, split, role, part, scored):
            comparisons[member] = comparison
    section.warnings += [text for comparison in comparisons.values() for text in comparison.warnings]
    if (whole := comparisons.get(None)) and members and len(arms) == 1:
        cells = {
            name or WHOLE_POOL: one.first_arm.cell for name, one in comparisons.items() if one.metric is whole.metric
        }
        method = f"Δ is the difference from the {role} {reference.id} in {whole.metric.title}, with its 95% interval."
        table = section.summary[-1]
        section.summary[-1] = replace(
            table,
            header=[*table.header, f"Δ from the {role}"],
            rows=[[*row, cells.get(row[0])] for row in table.rows],
            note=note_of(table.note, method, *(f"Warning: {text}" for text in whole.warnings)),
        )
    elif whole:
        section.summary.append(comparisons.pop(None).table)
    section.details += [comparison.table for comparison in comparisons.values()]


def _compare(data: str, split: str, role: str, reference: ReferenceScores, arms: Sequence[Arm]) -> _Comparison | None:
    """Return None if the arms and the reference model have no metric in common."""
    shared = [metric for metric in arms[0].metrics if metric.read(reference.scores) is not None]
    metrics = [one for one in (LABELLED_F1 if LABELLED_F1 in shared else MACRO_F1, ACCURACY) if one in shared]
    if not metrics:
        return None
    gaps = [[difference(arm.predictions, [reference.predictions], metric) for metric in metrics] for arm in arms]
    rows = [{"model": f"{role} {reference.id}"} | {one.title: percent(one.read(reference.scores)) for one in metrics}]
    majority = slashed(reference.scores["majority"])
    for arm, own, p in zip(arms, gaps, holm([own[0].p_value for own in gaps])):
        row = {"model": arm.name} | {one.title: spread(list(map(one, arm.predictions))) for one in metrics}
        row |= {f"Δ {metric.title}": gap.cell for metric, gap in zip(metrics, own)}
        rows.append(row | {"verdict": verdict(own[0].estimate, p), "majority label": majority})
    warnings, where = [], f"the {split} split of {'the ' * ('by_data' in reference.scores)}{data}"
    if role == "parent" and all(row.get("verdict") != "better" for row in rows):
        best = max((own[0] for own in gaps), key=lambda gap: gap.estimate)
        claim = "no better than" if best.estimate <= 0 else "not shown to be better than"
        warnings.append(f"On {where}, the new model is {claim} its parent: {metrics[0].title} changes by {best.cell}.")
    if reference.seen:
        warnings.append(
            f"The {role} was trained on {reference.seen:,} of the texts in {where}, which flatters both models."
        )
    notes = [*(f"Warning: {text}" for text in warnings), _METHOD.format(role, metrics[0].title)]
    notes.append(SINGLE_RUNS * any(len(arm.records) == 1 for arm in arms))
    return _Comparison(
        Table.of(f"{data}, {split}: beside the {role}", rows, note_of(*notes)), metrics[0], gaps[0][0], warnings
    )
