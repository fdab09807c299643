"""A section of a report: the scores of an experiment's arms on one data set or pool."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from absa_ray.evaluation.cautions import by_subject, constant_predictions, too_few
from absa_ray.evaluation.metrics import ACCURACY, MACRO_F1, Metric, SplitScores
from absa_ray.experiments.store.folder import FULL, Plan, RunRecord
from absa_ray.io.tables import Figures, Table
from absa_ray.reports import plots
from absa_ray.reports.comparison import Arm, RunsByArm, compare
from absa_ray.reports.figures import Plot
from absa_ray.reports.overview import curves
from absa_ray.reports.run_rows import provenance
from absa_ray.reports.scores import POOL_NOTE, data_title, legend, note_of, pool_table, side_by_side, slashed, spread

PaperScores = Mapping[str, tuple[float, float | None]]  # by arm: the published accuracy and macro-F1

METHOD = (
    "Each score is the mean ± standard deviation over seeds. Δ is the difference from the first row, with a 95% "
    "interval that covers seeds, paired where both rows have the same, and the sample of sentences. The verdict "
    "is on {}, after Holm's correction across the rows. 'Not distinguishable' does not mean equal: any difference "
    "within the interval is still possible."
)
SINGLE_RUNS = (
    "Where a side is a single run, the test resamples only sentences, so its verdict is about that one model: "
    "another seed might give another verdict."
)
_MOST_DIFFERENCES = 2  # with more metrics than this, their intervals do not fit into one table
_MOST_WARNINGS = 4  # below a summary table
_PAPER = "The papers report single runs and mention no dev split. Nothing in this report was chosen on test."
_PAPERS_START_FROM = {"encoder": ("bert-base-uncased", "BERT-base"), "vectors": ("glove", "GloVe")}


@dataclass
class Section:
    title: str
    summary: list[Table] = field(default_factory=list)  # shown in the terminal and on the page
    details: list[Table | Plot] = field(default_factory=list)  # shown only on the page
    warnings: list[str] = field(default_factory=list)  # to be logged; the tables' notes have them too


def finished_runs(arms: RunsByArm) -> list[RunRecord]:
    return [record for runs in arms.values() for record in runs if record and record.finished]


def scores_on(split: str, records: Iterable[RunRecord]) -> list[SplitScores]:
    return [record.scores[split] for record in records if split in record.scores]


def section_titles(sections: Sequence[tuple[str, RunsByArm]]) -> list[str]:
    """Return a short title for each section's data. Pools of the same size are told apart by their full names."""
    titles = []
    for data, arms in sections:
        records = finished_runs(arms)
        titles.append(data_title(data, scores_on("test", records) + scores_on("dev", records)))
    return [
        f"pool of {data}" if title != data and titles.count(title) > 1 else title
        for (data, _), title in zip(sections, titles)
    ]


def arms_section(
    data: str, title: str, arms: RunsByArm, plan: Plan, papers: Mapping[str, PaperScores], *, single_runs: bool = False
) -> Section:
    """Tabulate the arms on test and on dev.

    The summary is on test or, without a test split, on dev. Cross-validation scores all the training data, so it
    leads the summary of a single arm, and stands beside test where arms are compared.
    """
    section, folds, records = Section(title), plan.config["split"]["folds"], finished_runs(arms)
    split_titles = {"test": "test", "dev": f"{folds}-fold cross-validation" if folds > 1 else "dev"}
    split_titles = {split: name for split, name in split_titles.items() if scores_on(split, records)}
    if len(arms) == 1:
        _add_single_arm(section, data, arms, sorted(split_titles.items(), reverse=folds == 1), papers)
        return section
    for split, split_title in split_titles.items():
        leading = not section.summary or folds > 1
        first = scores_on(split, records)[0]
        for member in (None, *first.get("by_data", ())):
            compared = compare(arms, split, member, single_runs=single_runs)
            paper = papers.get(member or data, {}) if split == "test" else {}
            subject = f"{member} in the {title}, {split_title}" if member else f"{title}, {split_title}"
            notes = [] if member else [*score_warnings(records, split), POOL_NOTE * ("by_data" in first), legend(first)]
            notes += [] if member else [provenance(records), METHOD.format(plan.task.objective.title)]
            notes.append(SINGLE_RUNS * any(arm.single_run for arm in compared))
            notes.append(about_the_paper(records) if paper else "")
            rows = [arm_row(arm, plan.task.metrics, paper) | {"verdict": arm.verdict} for arm in compared]
            tested = any(arm.differences for arm in compared)
            if tested and len(compared[0].metrics) > _MOST_DIFFERENCES:
                section.details.append(_move_other_differences(subject, rows, compared[0]))
            table = Table.of(subject, rows, note_of(*notes), comparison_caption(subject, compared[0]))
            if leading and not member:
                section.summary.append(table)
            else:
                section.details.append(table)
            if leading and tested:
                forest = plots.forest(compared, _published_differences(paper, compared[0]))
                section.details.append(Plot(f"{subject}: differences", forest))
            if leading:
                section.details += curves(subject, compared, _settings(arms))
    if changes := _changed_settings(arms):
        section.details.insert(0, Table.of(f"{title}: what each arm changes", changes))
    return section


def comparison_caption(subject: str, reference: Arm) -> str:
    difference = f"Δ is the difference from {reference.name}, with its 95% interval."
    return f"{subject}: mean ± standard deviation over seeds. {difference}"


def _add_single_arm(
    section: Section, data: str, arms: RunsByArm, splits: Sequence[tuple[str, str]], papers: Mapping[str, PaperScores]
) -> None:
    """Add a table for each of `splits`, which come with their titles. The first is the summary, and cites the other."""
    [name], records = arms, finished_runs(arms)
    for at, (split, split_title) in enumerate(splits):
        runs, title, objective = scores_on(split, records), f"{section.title}, {split_title}", records[0].task.objective
        papers_here = {one: papers[one] for one in runs[0].get("by_data", [data]) if one in papers and split == "test"}
        notes = []
        for other, other_title in splits[1:] if at == 0 else ():
            if values := [value for run in scores_on(other, records) if (value := objective.read(run)) is not None]:
                notes.append(f"On {other_title}, {objective.title} is {spread(values)}.")
        notes += [provenance(records), about_the_paper(records) if papers_here else ""]
        notes += summary_warnings(section, records) if at == 0 else score_warnings(records, split)
        if "by_data" in runs[0]:
            published = {one: published_scores(paper, name) for one, paper in papers_here.items()}
            table = pool_table(
                title, runs, published, note_of(f"The scores are those of {name}." * (name != FULL), *notes)
            )
        else:
            row = arm_row(compare(arms, split)[0], records[0].task.metrics, papers_here.get(data, {}))
            table = Table.of(title, [row], note_of(legend(runs[0]), *notes))
        if at == 0:
            section.summary.append(table)
        else:
            section.details.append(table)


def about_the_paper(records: Iterable[RunRecord]) -> str:
    """Say how the papers' protocol, and their encoder or word vectors, differ from those of `records`."""
    models = [record.spec.config["model"] for record in records]
    others = {
        (theirs, Path(model[key]).name)
        for model in models
        for key, (mark, theirs) in _PAPERS_START_FROM.items()
        if model.get(key) and mark not in model[key].lower()
    }
    gaps = [f"The papers used {theirs}, not {ours}, which explains part of any gap." for theirs, ours in sorted(others)]
    return note_of(_PAPER, *gaps)


def published_scores(paper: PaperScores, arm: str) -> str:
    return side_by_side(dict(zip((ACCURACY.title, MACRO_F1.title), paper.get(arm, ()))))


def _published_differences(paper: PaperScores, reference: Arm) -> dict[str, float]:
    """Return each arm's published difference from the reference in macro-F1, if that is the metric plotted."""
    base = paper.get(reference.name, (0, None))[1]
    return {arm: f1 - base for arm, (_, f1) in paper.items() if base and f1 and reference.deciding is MACRO_F1}


def _flat_settings(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        yield from _flat_settings(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


def _settings(arms: RunsByArm) -> dict[str, dict[str, Any]]:
    configs = {arm: run.spec.config for arm, runs in arms.items() for run in runs if run}
    return {
        arm: {key: value for key, value in _flat_settings(config) if key != "seed"} for arm, config in configs.items()
    }


def _changed_settings(arms: RunsByArm) -> list[dict[str, str]]:
    """List where each arm differs from the first. Settings that only one has are left out: another model has many."""
    settings = _settings(arms)
    if (reference := next(iter(arms), "")) not in settings:
        return []
    return [
        {"arm": arm, "setting": key, "value": json.dumps(own[key]), f"in {reference}": json.dumps(value)}
        for arm, own in settings.items()
        for key, value in settings[reference].items()
        if own.get(key, value) != value
    ]


def _move_other_differences(subject: str, rows: Sequence[dict[str, str]], reference: Arm) -> Table:
    """Move the Δ columns out of `rows` into a table of their own, except the one that the verdict is on."""
    moved = [f"Δ {metric.title}" for metric in reference.metrics if metric is not reference.deciding]
    others = [{"arm": row["arm"]} | {name: row.pop(name) for name in moved} for row in rows]
    return Table.of(f"{subject}: differences in the other metrics", others)


def summary_warnings(section: Section, records: Sequence[RunRecord]) -> list[str]:
    """Return the warnings for a summary table. If they would bury it, return the first and list all in the details."""
    warnings = score_warnings(records, "test", "dev")
    if len(warnings) <= _MOST_WARNINGS:
        return warnings
    section.details.append(Table(f"{section.title}: warnings", ["warning"], [[text] for text in warnings]))
    return [*warnings[:2], f"The report lists all {len(warnings):,} warnings."]


def score_warnings(records: Sequence[RunRecord], *splits: str) -> list[str]:
    """Warn of whatever makes the runs' scores mean less than they seem to. Small splits, the least grave, come last."""
    warnings, small = [], []
    for split, record in product(splits, records):
        scores = record.scores.get(split)
        if split == "dev" and record.folds_chose_their_epochs:
            warnings.append(
                "The release that made this run let each fold choose its own epoch, which flatters the score."
            )
        for subject, part in by_subject(f"{split} split", scores).items() if scores else ():
            warnings += constant_predictions(f"{record.spec.title}, {subject}", part)
            small += too_few(f"The {subject}", part["n"])
    return [f"Warning: {text}" for text in dict.fromkeys(warnings + small)]


def arm_row(arm: Arm, metrics: Sequence[Metric], paper: PaperScores) -> dict[str, str]:
    done, gaps = len(arm.predictions), arm.differences or {}
    seeds = Figures(f"{done} of {arm.planned}", {"": done, "planned": arm.planned})
    return {
        "arm": arm.name,
        "seeds": str(done) if done == arm.planned else seeds,
        **{one.title: spread(list(map(one, arm.predictions))) if one in arm.metrics else "" for one in metrics},
        "robustness": spread([scores["robustness"] for scores in arm.results if "robustness" in scores]),
        **{f"Δ {one.title}": gaps[one.key].cell if one.key in gaps else "" for one in metrics},
        "Holm p": "" if arm.adjusted_p is None else f"{arm.adjusted_p:.3f}",
        "verdict": "",  # keeps the column's place for a comparison to fill in
        "paper": published_scores(paper, arm.name),
        "majority label": slashed(arm.results[0]["majority"]) if arm.results else "",
    }
