"""A report's section, and the one that sets arms side by side."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from absa_ray.evaluation.cautions import by_subject, one_label, too_few
from absa_ray.evaluation.metrics import MACRO_F1, Metric, majority_of
from absa_ray.experiments.store.folder import Plan, RunRecord
from absa_ray.io.tables import Table
from absa_ray.reports import plots
from absa_ray.reports.comparison import Arm, compare
from absa_ray.reports.run_rows import provenance
from absa_ray.reports.scores import pair, spread

Paper = Mapping[str, tuple[float, float | None]]
Groups = dict[str, list[RunRecord | None]]

_METHOD = (
    "Mean ± standard deviation over seeds. Δ is the difference from the first row, with a 95% interval that covers "
    "seeds and the sample of sentences. The verdict is on {}, after Holm's correction across the rows. "
    "'Not distinguishable' does not mean equal: any difference within the interval is still possible."
)
SINGLE_RUNS = (
    "Where a side is a single run, the test is paired over sentences and is about that very model: "
    "another seed might come out otherwise."
)
_SIDE_BY_SIDE = 2  # metrics whose intervals fit into one table
_PAPER = "The papers give single runs and mention no dev set; nothing of ours is chosen on test."
_PAPERS_START_FROM = {"encoder": ("bert-base-uncased", "BERT-base"), "vectors": ("glove", "GloVe")}


@dataclass(frozen=True)
class Plot:
    title: str
    svg: bytes


@dataclass
class Section:
    title: str
    summary: list[Table] = field(default_factory=list)  # shown in the terminal too
    details: list[Table | Plot] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # for the log; its tables' notes hold them too


def compared(
    data: str, groups: Groups, papers: Mapping[str, Paper], plan: Plan, *, single_runs: bool = False
) -> Section:
    """Test decides where there is one. Dev stands beside it, and is all of train under cross-validation.

    A pool has a table for the whole, and one for each of its data sets.
    """
    section, folds = Section(data), plan.config["split"]["folds"]
    records = [record for runs in groups.values() for record in runs if record and record.finished]
    method = _METHOD.format(records[0].task.objective.title) if records else ""
    for split in ("test", "dev"):
        if not (results := [found for record in records if (found := getattr(record.result, split))]):
            continue
        leading = not section.summary or folds > 1 or len(groups) == 1
        kind = f"{folds}-fold cross-validation" if split == "dev" and folds > 1 else split
        for source in (None, *results[0].get("by_data", ())):
            arms = compare(groups, split, source, single_runs=single_runs)
            published = papers.get(source or data, {}) if split == "test" else {}
            title = f"{source} in {data}, {kind}" if source else f"{data}, {kind}"
            notes = [] if source else [*doubts(split, records), provenance(records), method * (len(arms) > 1)]
            notes.append(SINGLE_RUNS * any(arm.differences is not None and arm.seeds_unknown for arm in arms))
            note = " ".join(filter(None, [*notes, about_the_paper(records) * bool(published)]))
            rows = [_arm_row(arm, records[0].task.metrics, published, len(arms) > 1) for arm in arms]
            if len(arms[0].metrics) > _SIDE_BY_SIDE and any(arm.differences for arm in arms):
                section.details.append(_further_differences(title, rows, arms[0]))
            table = Table.of(title, rows, note)
            (section.summary if leading else section.details).append(table)  # type: ignore[attr-defined, unused-ignore]
            if leading and any(arm.differences for arm in arms):
                base = published.get(arms[0].name, (0, None))[1]
                gaps = {
                    arm: f1 - base for arm, (_, f1) in published.items() if base and f1 and arms[0].deciding is MACRO_F1
                }
                section.details.append(Plot(f"{title}: differences", plots.forest(arms, gaps)))
    if changes := _changes(groups):
        section.details.insert(0, Table.of(f"{data}: what each arm changes", changes))
    return section


def about_the_paper(records: Iterable[RunRecord]) -> str:
    models = [record.spec.config["model"] for record in records]
    others = {
        (theirs, Path(model[key]).name)
        for model in models
        for key, (mark, theirs) in _PAPERS_START_FROM.items()
        if model.get(key) and mark not in model[key].lower()
    }
    cautions = [f"The papers used {theirs}, not {ours}, so part of any gap is that." for theirs, ours in sorted(others)]
    return " ".join([_PAPER, *cautions])


def _settings(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        yield from _settings(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


def _changes(groups: Groups) -> list[dict[str, str]]:
    """From the first arm's settings, of those that both have: another model has many of its own."""
    settings = {arm: dict(_settings(run.spec.config)) for arm, runs in groups.items() for run in runs if run}
    if (reference := next(iter(groups), "")) not in settings:
        return []
    return [
        {"arm": arm, "setting": key, "value": json.dumps(own[key]), f"in {reference}": json.dumps(value)}
        for arm, own in settings.items()
        for key, value in settings[reference].items()
        if key != "seed" and own.get(key, value) != value
    ]


def _further_differences(title: str, rows: Sequence[dict[str, Any]], reference: Arm) -> Table:
    """Takes them out of `rows`, which keep the one that the verdict is on."""
    moved = [f"Δ {metric.title}" for metric in reference.metrics if metric is not reference.deciding]
    return Table.of(
        f"{title}: further differences", [{"arm": row["arm"]} | {n: row.pop(n) for n in moved} for row in rows]
    )


def doubts(split: str, records: Iterable[RunRecord]) -> list[str]:
    found = []
    for record in records:
        result = getattr(record.result, split, None)
        crossed = split == "dev" and record.spec.config["split"]["folds"] > 1
        if crossed and "folds" not in record.progress.environment.get("code", {}):
            found.append("An earlier release let each fold choose its own epoch here, which flatters the score.")
        for subject, part in by_subject(f"{split} split", result).items() if result else ():
            found += too_few(f"The {subject}", part["n"]) + one_label(f"{record.spec.title}, {subject}", part)
    return [f"Warning: {text}" for text in dict.fromkeys(found)]


def _arm_row(arm: Arm, metrics: Sequence[Metric], paper: Paper, several: bool) -> dict[str, Any]:
    def interval(metric: Metric) -> str:
        return str((arm.differences or {}).get(metric.key, ""))

    done = len(arm.predictions)
    return {
        "arm": arm.name,
        "seeds": str(done) if done == arm.planned else f"{done} of {arm.planned}",
        **{one.title: spread(list(map(one, arm.predictions))) if one in arm.metrics else "" for one in metrics},
        "robustness": spread([result["robustness"] for result in arm.results if "robustness" in result]),
        **{f"Δ {one.title}": interval(one) for one in metrics},
        "Holm p": "" if arm.adjusted_p is None else f"{arm.adjusted_p:.3f}",
        "verdict": arm.verdict if several else "",
        "paper": published_pair(paper, arm.name),
        "majority label": pair(majority_of(arm.results[0])) if arm.results else "",
    }


def published_pair(paper: Paper, arm: str) -> str:
    return " / ".join("-" if value is None else f"{value:.2f}" for value in paper.get(arm, ()))
