"""The report's figures of differences between arms, learning curves and a search's history."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from itertools import accumulate, zip_longest
from statistics import fmean
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from absa_ray.evaluation.metrics import Metric
from absa_ray.experiments.store.folder import RunRecord
from absa_ray.reports.comparison import Arm

RunsByName = Mapping[str, Sequence[RunRecord]]  # by arm or by trial

_PANELS_ACROSS = 4
_COLOURS = {"better": "#1a7f37", "worse": "#cf222e"}


def _one_panel(height: float = 3.4) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(8, height), layout="constrained")
    return figure, figure.add_subplot()


def forest(arms: Sequence[Arm], paper: Mapping[str, float]) -> Figure:
    """Plot each arm's difference from the first, with its interval. `paper` has the published differences."""
    metric = arms[0].deciding
    tested = [(arm, arm.differences[metric.key]) for arm in arms if arm.differences]
    figure, axes = _one_panel(1.2 + 0.32 * len(tested))
    axes.axvline(0, color="#999", linewidth=1)
    for row, (arm, gap) in enumerate(tested):
        colour = _COLOURS.get(arm.verdict, "#444")
        axes.plot([100 * gap.low, 100 * gap.high], [row, row], color=colour)
        axes.plot(100 * gap.estimate, row, "o", color=colour)
    if published := [(paper[arm.name], row) for row, (arm, _) in enumerate(tested) if arm.name in paper]:
        axes.plot(*zip(*published), "x", color="#0969da", label="paper")
        axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    axes.set_yticks(range(len(tested)), [arm.name for arm, _ in tested])
    axes.set_ylim(len(tested) - 0.5, -0.5)
    axes.set_xlabel(f"Difference from {arms[0].name} in points of {metric.title}, with its 95% interval")
    return figure


def _curves(groups: RunsByName, metric: Metric) -> tuple[dict[str, list[list[float]]], str]:
    """Return a curve for each run and fold, and the axis's label: the dev score, or the loss if there is no dev."""
    epochs = (epoch for records in groups.values() for record in records for epoch in record.progress.history)
    on_dev = any(epoch[f"dev_{metric.key}"] is not None for epoch in epochs)
    key, scale = (f"dev_{metric.key}", 100) if on_dev else ("loss", 1)
    by_name = {}
    for name, records in groups.items():
        curves: dict[tuple[str, int], list[float]] = {}
        for record in records:
            for epoch in record.progress.history:
                if epoch[key] is not None:
                    curves.setdefault((record.run.id, epoch["fold"]), []).append(scale * epoch[key])
        by_name[name] = list(curves.values())
    return by_name, f"Dev {metric.title}" if on_dev else "Training loss"


def _by_epoch(axes: Axes, curve: Sequence[float], **style: Any) -> None:
    axes.plot(range(1, len(curve) + 1), curve, marker=".", **style)
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))


def trial_curves(groups: RunsByName, metric: Metric) -> Figure:
    """Plot the learning curves of a search in one panel, with a colour for each trial."""
    figure, axes = _one_panel(4)
    palette, (by_trial, measure) = matplotlib.colormaps["tab10"], _curves(groups, metric)
    for number, (name, curves) in enumerate(by_trial.items()):
        style = {"color": palette(number % 10), "linestyle": "-" if number < 10 else "--", "alpha": 0.7}
        for index, curve in enumerate(curves):
            _by_epoch(axes, curve, label=None if index else name, **style)
    axes.set(xlabel="Epoch", ylabel=measure)
    if 1 < len(groups) <= 16:
        axes.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def arm_curves(groups: RunsByName, metric: Metric) -> Figure:
    """Plot a panel for each arm, all on one scale: its runs, their mean, and the first arm's mean for comparison."""
    by_arm, measure = _curves(groups, metric)
    means = {
        name: [fmean(value for value in epoch if value is not None) for epoch in zip_longest(*curves)]
        for name, curves in by_arm.items()
    }
    reference, columns = next(iter(by_arm)), min(len(by_arm), _PANELS_ACROSS)
    rows = math.ceil(len(by_arm) / columns)
    figure = Figure(figsize=(max(2.6 * columns, 6), 1 + 2.1 * rows), layout="constrained")
    panels = list(figure.subplots(rows, columns, sharey=True, squeeze=False).flat)
    for axes, (name, curves) in zip(panels, by_arm.items()):
        for curve in curves:
            _by_epoch(axes, curve, color="#0969da", alpha=0.25, linewidth=1, label="a run")
        _by_epoch(axes, means[name], color="#0969da", label="mean")
        if name != reference:
            _by_epoch(axes, means[reference], color="#666", linestyle="--", label=f"mean of {reference}")
        axes.set_title(textwrap.fill(name, 28), fontsize="medium")
    for axes in panels[len(by_arm) :]:
        axes.remove()
    lines = {line.get_label(): line for axes in figure.axes for line in axes.lines}
    figure.legend(lines.values(), map(str, lines), frameon=False, loc="outside upper center", ncols=3)
    figure.supxlabel("Epoch", fontsize="medium")
    figure.supylabel(measure, fontsize="medium")
    return figure


def search_history(records: Sequence[RunRecord], metric: Metric) -> Figure:
    scored = [(at, 100 * one.dev_score, one) for at, one in enumerate(records, 1) if one.dev_score is not None]
    figure, axes = _one_panel()
    best = list(accumulate((score for _, score, _ in scored), max))
    axes.step([number for number, _, _ in scored], best, where="post", color="#999", label="best so far")
    for label, marker, finished in (("finished", "o", True), ("stopped early", "x", False)):
        if points := [(x, y) for x, y, record in scored if ("dev" in record.scores) == finished]:
            axes.plot(*zip(*points), marker, label=label)
    axes.set(xlabel="Trial", ylabel=f"Dev {metric.title}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False)
    return figure
