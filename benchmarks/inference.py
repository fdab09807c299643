"""GDD's prediction speed in each number format. On sentences that come parsed, it needs no parser."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from importlib.util import find_spec

import numpy as np

import absa_ray
from absa_ray.training.evaluation import evaluate
from benchmarks.timing import Row, in_turn, profiled, spread
from benchmarks.workload import Workload, count_aspects, raw_records


def measure(work: Workload, pyabsa: tuple[str, np.ndarray] | None) -> Iterator[Row]:
    sentences, parsing = work.train[: 3 * work.size], find_spec("spacy") is not None
    records = raw_records(sentences) if parsing else [sentence.to_record() for sentence in sentences]
    load = partial(absa_ray.load, work.bundle(), device=str(work.device))
    predictors = {"float32": load()}
    for precision in ("bfloat16", "int8"):
        with suppress(absa_ray.UserError):  # a format that this hardware lacks
            predictors[precision] = load(precision=precision)
    times = in_turn({name: partial(predictor.predict_batch, records) for name, predictor in predictors.items()})

    if pyabsa:
        yield Row(f"(a) PyABSA's {pyabsa[0]}, inference", spread(pyabsa[1], " aspects/s"))
    for name, predictor in predictors.items():
        rates = count_aspects(sentences) / times[name]
        yield Row(f"GDD inference from {'raw' if parsing else 'parsed'} text, {name}", spread(rates, " aspects/s", 0))
        if pyabsa:
            yield Row("… against (a)", spread(rates / pyabsa[1], "×"), "6×" if name == "float32" else "15×")
        yield profiled(partial(predictor.predict_batch, records), work.device)
        if work.model:
            found = evaluate(predictor, work.dataset, "dev")
            scores = f"{100 * found['accuracy']:.2f} / {100 * found['macro_f1']:.2f}"
            yield Row("… dev accuracy / macro-F1", scores, "" if name == "float32" else "within 0.5 of float32")
