"""A grid as a paper shows it: one table of models by data sets, and a curve for each setting that arms step through."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

from matplotlib.figure import Figure

from absa_ray.evaluation.metrics import SplitScores
from absa_ray.io.tables import Table
from absa_ray.reports.comparison import Arm
from absa_ray.reports.figures import Plot
from absa_ray.reports.scores import spread

Settings = Mapping[str, Any]  # an arm's, by dotted key


def models_by_data(arms_by_data: Mapping[str, Sequence[Arm]], split: str, note: str) -> Table:
    """Give each data set, also within a pool, two columns: accuracy and macro-F1, or span F1 and labelled F1."""
    rows: dict[str, dict[str, object]] = {}
    for data, arms in arms_by_data.items():
        for arm in (arm for arm in arms if arm.results):
            row = rows.setdefault(arm.name, {"model": arm.name})
            parts: list[Mapping[str, SplitScores]] = [run.get("by_data", {data: run}) for run in arm.results]
            for name in parts[0]:
                column = f"{name} (pool of {data})" if name != data and len(arms_by_data) > 1 else name
                for metric in arm.task.metrics[:2]:
                    values = [value for part in parts if (value := metric.read(part[name])) is not None]
                    row[f"{column} {metric.title}"] = spread(values)
    counts = sorted({len(arm.results) for arms in arms_by_data.values() for arm in arms if len(arm.results) > 1})
    seeds = f": mean ± standard deviation over {' or '.join(map(str, counts))} seeds" * bool(counts)
    return Table.of("Models by data sets", list(rows.values()), note, f"{split.capitalize()} scores in percent{seeds}.")


def _steps(settings: Mapping[str, Settings]) -> Iterator[tuple[str, dict[float, str]]]:
    """Yield (setting, {value: arm}) for arms that differ only in one numeric setting. Two must follow the first."""
    reference = next(iter(settings))
    for key in dict.fromkeys(key for own in settings.values() for key in own):
        groups: dict[str, dict[float, str]] = {}
        for arm, own in settings.items():
            if type(own.get(key)) in (int, float):
                others = repr(sorted((name, value) for name, value in own.items() if name != key))
                groups.setdefault(others, {}).setdefault(own[key], arm)
        yield from ((key, arms) for arms in groups.values() if len(set(arms.values()) - {reference}) > 1)


def curves(subject: str, arms: Sequence[Arm], settings: Mapping[str, Settings]) -> Iterator[Plot]:
    """Plot the score against each numeric setting that the arms vary, beside the first arm's mean."""
    if not arms[0].results:
        return
    metric = arms[0].deciding
    scores = {arm.name: [100 * metric(run) for run in arm.predictions] for arm in arms if metric in arm.metrics}
    for key, by_value in _steps({arm: settings[arm] for arm in scores}):
        values = sorted(by_value)
        runs = [scores[by_value[value]] for value in values]
        figure = Figure(figsize=(5, 3.2), layout="constrained")
        axes = figure.add_subplot()
        deviations = [stdev(own) if len(own) > 1 else 0 for own in runs]
        axes.errorbar(values, list(map(fmean, runs)), deviations, marker="o", capsize=3, color="#0969da")
        axes.axhline(fmean(scores[arms[0].name]), color="#666", linestyle="--", label=f"mean of {arms[0].name}")
        if values[0] > 0 and values[-1] >= 20 * values[0]:
            axes.set_xscale("log")
            axes.minorticks_off()
        axes.set_xticks(values, [f"{value:g}" for value in values])
        axes.set(xlabel=key, ylabel=metric.title[0].upper() + metric.title[1:])
        axes.legend(frameon=False)
        yield Plot(f"{subject}: {metric.title} against {key}", figure, "The mean ± standard deviation over seeds.")
