"""The time that `analyze` takes outside its model.

That time depends on what is extracted, so this part needs a trained extractor and real reviews.
"""

import csv
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import absa_ray
from absa_ray.inference.prediction import Prediction
from absa_ray.inference.predictor import Predictor
from absa_ray.insights import EMBEDDER, files
from absa_ray.insights.findings import analyse
from absa_ray.insights.mentions import collect
from absa_ray.insights.reviews import Breakdown, read_export
from absa_ray.models.encoders.embedder import Embedder
from absa_ray.tasks.outputs import Options
from benchmarks.timing import Measurement, in_turn, seconds, spread
from benchmarks.workload import Workload


def _analyse_and_write(model: Predictor, file: Path, predictions: list[Prediction]) -> None:
    export = read_export(file, None, Breakdown(by="product", date="date"))
    found = analyse(*collect(export, predictions), model.manifest, Embedder(EMBEDDER))
    files.write_findings(found, file.with_suffix(""), None)


def _export(folder: Path, predictions: list[Prediction], size: int) -> tuple[Path, list[Prediction]]:
    """Write `size` rows over 20 products and 5 years. The reviews repeat, each with a number that makes it unique."""
    rng, path = np.random.default_rng(0), folder / f"reviews-{size}.csv"
    predictions = [predictions[at % len(predictions)] for at in range(size)]
    days = np.datetime64("2021-01-01") + rng.integers(5 * 365, size=size)
    texts = (f"{prediction.text} {at}" for at, prediction in enumerate(predictions))
    cells = zip(texts, rng.integers(20, size=size), days, rng.integers(1, 6, size=size))
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "product", "date", "stars"), *cells])
    return path, predictions


def measure(work: Workload) -> Iterator[Measurement]:
    if not work.extractors or not work.reviews:
        yield Measurement("Analysing reviews", "not measured: give --extractor and --reviews")
        return
    model, predictions = absa_ray.load(work.extractors[-1]), []
    records = [{"text": text} for text in read_export(work.reviews, None, Breakdown()).texts]
    modelling = seconds(lambda: predictions.extend(model.predictions(records, Options(topic_vectors=True))))
    yield Measurement(
        f"`analyze`'s model on {len(records):,} reviews, once", f"{len(records) / modelling:.0f} reviews/s"
    )
    beyond = in_turn({"": partial(_analyse_and_write, model, *_export(work.scratch, predictions, len(predictions)))})[
        ""
    ]
    yield Measurement("… all else, of the whole time", spread(100 * beyond / (beyond + modelling), "%", 0))
    path, many = _export(work.scratch, predictions, 10 * len(predictions))
    ratio = seconds(partial(_analyse_and_write, model, path, many)) / beyond
    yield Measurement("… all else, on ten times as many", spread(ratio, "×"))
    size = (path.with_suffix("") / files.PAGE).stat().st_size
    yield Measurement(f"… the page of those {len(many):,}", f"{size / 1e6:.1f} MB")
