"""Draw what a model attended to: each series of weights over the words, and each whole attention matrix."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from absa_ray.inference.prediction import AspectPrediction, Prediction
from absa_ray.reports.figures import Plot

_INCHES_A_WORD = 0.24
_LONGEST_WORD = 20  # characters


def explanation_plots(predictions: Sequence[Prediction]) -> Iterator[Plot]:
    """Yield the figures of each explained aspect. A title is fit for a file's name: the row, the place and the term."""
    for row, prediction in enumerate(predictions, 1):
        for aspect in prediction.aspects:
            if explanation := aspect.explanation:
                term = re.sub(r"\W+", "-", aspect.term or "").strip("-")[:40]
                name, words = f"{row}-{aspect.start}-{term}", explanation["words"]
                if series := {key: [word["weights"][key] for word in words] for key in words[0]["weights"]}:
                    yield Plot(f"{name}-weights", _strips(aspect, series))
                for key, matrix in explanation.get("matrices", {}).items():
                    yield Plot(name + "-" + re.sub(r"\W+|_", "-", key), _matrix(aspect, matrix))


def _label_words(axes: Axes, aspect: AspectPrediction, side: str) -> None:
    """Write the words along the axis `side`, those of the aspect in red."""
    assert aspect.explanation and aspect.start is not None and aspect.end is not None
    words, axis = aspect.explanation["words"], axes.xaxis if side == "x" else axes.yaxis
    axis.set_ticks(range(len(words)), [word["word"][:_LONGEST_WORD] for word in words], rotation=90 * (side == "x"))
    for label, word in zip(axis.get_ticklabels(), words):
        if word["start"] < aspect.end and aspect.start < word["end"]:
            label.set(color="#cf222e", fontweight="bold")


def _title(aspect: AspectPrediction) -> str:
    return f"{(aspect.term or '')[:60]}: {aspect.label}"


def _strips(aspect: AspectPrediction, series: Mapping[str, Sequence[float]]) -> Figure:
    """Draw a strip for each series, on its own scale. White is zero."""
    words = len(next(iter(series.values())))
    figure = Figure(figsize=(3 + _INCHES_A_WORD * words, 1.6 + 0.5 * len(series)), layout="constrained")
    panels = figure.subplots(len(series), sharex=True, squeeze=False)[:, 0]
    for axes, (name, weights) in zip(panels, series.items()):
        cells = axes.imshow([weights], "Blues", vmin=0, vmax=max(*weights, 1e-6), aspect="auto", interpolation="none")
        axes.set_yticks([0], [name.replace("_", " ")])
        axes.tick_params(length=0)
        figure.colorbar(cells, ax=axes, aspect=3, pad=0.01, ticks=[0, max(weights)], format="%.2f")
    _label_words(panels[-1], aspect, "x")
    figure.suptitle(_title(aspect), fontsize="medium")
    return figure


def _matrix(aspect: AspectPrediction, matrix: Sequence[Sequence[float]]) -> Figure:
    side = 1.8 + _INCHES_A_WORD * len(matrix)
    figure = Figure(figsize=(side + 1, side), layout="constrained")
    axes = figure.add_subplot()
    figure.colorbar(axes.imshow(np.array(matrix), cmap="Blues", vmin=0, interpolation="none"), shrink=0.6)
    _label_words(axes, aspect, "x")
    _label_words(axes, aspect, "y")
    axes.set(xlabel="Attended word", ylabel="Attending word")
    axes.set_title(_title(aspect), fontsize="medium")
    return figure
