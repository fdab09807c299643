"""Speed from raw sentences to aspects and sentiment. Extractors must be trained: their time depends on the output."""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial

from benchmarks.peer import pyabsa
from benchmarks.precision import in_each_precision, title
from benchmarks.timing import Measurement, in_turn, spread, time_outside_encoder
from benchmarks.workload import Workload, raw_records

_FOR_THE_PEER = 32  # sentences: one batch of PyABSA's


def measure(work: Workload) -> Iterator[Measurement]:
    if not work.extractors:
        yield Measurement("Extracting aspects", "not measured: give --extractor")
        return
    named = raw_records(work.train[: 5 * work.size])
    raw = [{"text": record["text"]} for record in named]
    models = {
        f"{title(model)}, {precision}": model
        for extractor in work.extractors
        for precision, model in in_each_precision(work, extractor).items()
    }
    with pyabsa(work, "extraction", work.train[:_FOR_THE_PEER]) if work.pyabsa else nullcontext() as peer:
        last, model = list(models.items())[-1]
        times = in_turn(
            {name: partial(model.predict_batch, raw) for name, model in models.items()}
            | {"named": partial(model.predict_batch, named)}
            | ({"peer": peer.turn} if peer else {})
        )
    if peer:
        yield Measurement("PyABSA's LCF_ATEPC, raw sentences", spread(peer.size / times["peer"], " sentences/s"))
    for name, model in models.items():
        yield Measurement(name, spread(len(raw) / times[name], " sentences/s", 0))
        if peer:
            yield Measurement("… against PyABSA", spread(len(raw) / times[name] * times["peer"] / peer.size, "×"))
        yield time_outside_encoder(model, raw)
    yield Measurement("… time against classifying their gold aspects", spread(times[last] / times["named"], "×", 2))
