"""Finding and judging, beside judging alone. It needs a trained model: the work follows what it finds."""

from collections.abc import Iterator
from functools import partial

import absa_ray
from benchmarks.scaling import peak_memory, review_of
from benchmarks.timing import Row, in_turn, spread
from benchmarks.workload import Workload, raw_records


def measure(work: Workload) -> Iterator[Row]:
    if not work.finder:
        yield Row("Finding aspects", "not measured: give --finder")
        return
    model, named = absa_ray.load(work.finder), raw_records(work.train[: 5 * work.size])
    raw = [{"text": record["text"]} for record in named]
    times = in_turn({"named": partial(model.predict_batch, named), "raw": partial(model.predict_batch, raw)})
    yield Row("Finding and judging", spread(len(raw) / times["raw"], " sentences/s", 0))
    yield Row(
        "… time against judging their gold aspects", spread(times["raw"] / times["named"], "×", 2), "at most 1.3×"
    )

    reviews = {str(words): {"text": review_of(work.train, words)["text"]} for words in (1000, 10_000)}
    times = in_turn({words: partial(model.predict_batch, [review]) for words, review in reviews.items()})
    yield Row("… one review, 10,000 against 1,000 words", spread(times["10000"] / times["1000"], "×"), "linear")
    rows = [{"text": f"{raw[at % len(raw)]['text']} {at}"} for at in range(15_000)]
    memory = [peak_memory(work, work.finder, part) for part in (rows[:1500], rows)]
    yield Row("… `predict`'s peak memory, 1,500 and 15,000 rows", " and ".join(memory), "flat")
