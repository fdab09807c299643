"""What a search shows beside its winner: which settings matter, and whether the runner-up is any worse."""

import math
from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, MaxNLocator, NullFormatter

from absa_ray.evaluation.importance import Importance, importances
from absa_ray.evaluation.metrics import Metric
from absa_ray.evaluation.significance import ALPHA, difference
from absa_ray.experiments.store.folder import Plan, RunRecord
from absa_ray.io.tables import Figures, Table
from absa_ray.reports.figures import Plot

_PANELS_ACROSS = 4
_IMPORTANCE = (
    "A setting's importance is the share of the variance in the {} trials' ranks that it explains by itself. It is "
    "stated only where shuffled scores rarely explain as much (p below 0.05, after Holm's correction). A setting "
    "without one may still matter: more trials would tell."
)


def runner_up_note(winner: RunRecord, records: Sequence[RunRecord]) -> str:
    """Say whether the winner's dev score can be told from that of the next finished trial."""
    others = [one for one in records if one is not winner and "dev" in one.scores]
    if not others:
        return "No other trial has finished, so the winner is compared with none."
    second, metric = max(others, key=lambda one: one.dev_score or 0), winner.task.objective
    own, theirs = winner.run.predictions("dev"), second.run.predictions("dev")
    if not (own and theirs):
        return ""
    gap = difference([own], [theirs], metric)
    lead = f"its lead in dev {metric.title} is {gap.cell}, with a 95% interval over the dev sentences"
    if gap.p_value >= ALPHA:
        return f"The winner cannot be told from the runner-up, {second.run.id}: {lead}."
    return f"The winner beats the runner-up, {second.run.id}: {lead}. Each had one seed, and another may differ."


def settings_against_scores(plan: Plan, records: Sequence[RunRecord]) -> list[Table | Plot]:
    scored = [one for one in records if one.result and one.result.status != "failed" and one.dev_score is not None]
    if not (scored and plan.space):
        return []
    rated = importances([one.spec.sample for one in scored], [one.dev_score or 0 for one in scored])
    plot = Plot("The score against each setting", _scatter(plan, scored, rated, plan.task.objective))
    rows = [
        {
            "setting": key,
            "importance": Figures(f"{one.share:.0%}", {"": 100 * one.share}) if one.above_noise else "",
            "Holm p": f"{one.p_value:.3f}",
            "verdict": "matters" if one.above_noise else "within noise",
        }
        for key, one in sorted(rated.items(), key=lambda item: item[1].p_value)
    ]
    return [plot, *[Table.of("Which settings matter", rows, _IMPORTANCE.format(len(scored)))] * bool(rows)]


def _scatter(plan: Plan, records: Sequence[RunRecord], rated: Mapping[str, Importance], metric: Metric) -> Figure:
    columns = min(len(plan.space), _PANELS_ACROSS)
    rows = math.ceil(len(plan.space) / columns)
    figure = Figure(figsize=(max(2.6 * columns, 5), 0.8 + 2.4 * rows), layout="constrained")
    panels = list(figure.subplots(rows, columns, sharey=True, squeeze=False).flat)
    for axes, (key, dimension) in zip(panels, plan.space.items()):
        [(kind, values)] = dimension.items()
        for label, marker, finished in (("finished", "o", True), ("stopped early", "x", False)):
            if some := [one for one in records if one.finished == finished]:
                chosen = [one.spec.sample[key] for one in some]
                places = list(map(values.index, chosen)) if kind == "choice" else chosen
                scores = [100 * (one.dev_score or 0) for one in some]
                axes.plot(places, scores, marker, label=label, color="#0969da" if finished else "#999")
        if kind == "choice":
            names = [str(value).rpartition("/")[2] for value in values]
            axes.set_xticks(range(len(values)), names, rotation=30 * (max(map(len, names)) > 6))
            axes.set_xlim(-0.5, len(values) - 0.5)
        elif kind == "loguniform":
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if values[1] < 50 * values[0] else (1,), numticks=5))
            axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
            axes.xaxis.set_minor_formatter(NullFormatter())
        else:
            axes.xaxis.set_major_locator(MaxNLocator(4, integer=kind == "integer"))
        axes.set_xlabel(key)
        if key in rated and rated[key].above_noise:
            axes.set_title(f"importance {rated[key].share:.0%}", fontsize="medium")
    for axes in panels[len(plan.space) :]:
        axes.remove()
    figure.legend(*panels[0].get_legend_handles_labels(), frameon=False, loc="outside upper center", ncols=2)
    figure.supylabel(f"Dev {metric.title}", fontsize="medium")
    return figure
