"""What `analyze` costs beyond its model. It needs a trained finder and real reviews: the work follows what is found."""

import csv
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import absa_ray
from absa_ray.inference.predictor import Predictor
from absa_ray.insights import EMBEDDER, files
from absa_ray.insights.embedding import Embedder
from absa_ray.insights.findings import analyse
from absa_ray.insights.mentions import collect
from absa_ray.insights.reviews import Breakdown, read_export
from benchmarks.timing import Row, in_turn, seconds, spread
from benchmarks.workload import Workload


def _beyond(model: Predictor, file: Path, answers: list[dict[str, Any]]) -> None:
    export = read_export(file, None, Breakdown(by="product", date="date"))
    found = analyse(*collect(export, answers), model.manifest, Embedder(EMBEDDER))
    files.write_findings(found, file.with_suffix(""), None)


def _export(folder: Path, answers: list[dict[str, Any]], size: int) -> tuple[Path, list[dict[str, Any]]]:
    """The reviews over and over, each with a number, over 20 products and 5 years."""
    rng, path = np.random.default_rng(0), folder / f"reviews-{size}.csv"
    answers = [answers[at % len(answers)] for at in range(size)]
    days = np.datetime64("2021-01-01") + rng.integers(5 * 365, size=size)
    texts = (f"{answer['text']} {at}" for at, answer in enumerate(answers))
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "product", "date"), *zip(texts, rng.integers(20, size=size), days)])
    return path, answers


def measure(work: Workload) -> Iterator[Row]:
    if not work.finders or not work.reviews:
        yield Row("Analysing reviews", "not measured: give --finder and --reviews")
        return
    model, answers = absa_ray.load(work.finders[-1]), []
    records = [{"text": text} for text in read_export(work.reviews, None, Breakdown()).texts]
    modelling = seconds(lambda: answers.extend(model.predict_grouped(records)))
    yield Row(f"`analyze`'s model on {len(records):,} reviews, once", f"{len(records) / modelling:.0f} reviews/s")
    beyond = in_turn({"": partial(_beyond, model, *_export(work.scratch, answers, len(answers)))})[""]
    yield Row("… all else, of the whole time", spread(100 * beyond / (beyond + modelling), "%", 0))
    path, many = _export(work.scratch, answers, 10 * len(answers))
    ratio = seconds(partial(_beyond, model, path, many)) / beyond
    yield Row("… all else, on ten times as many", spread(ratio, "×"))
    size = (path.with_suffix("") / files.PAGE).stat().st_size
    yield Row(f"… the page of those {len(many):,}", f"{size / 1e6:.1f} MB")
