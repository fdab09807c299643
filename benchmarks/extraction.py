"""From raw sentences to aspects and sentiment. It needs trained finders: the work follows what they find."""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial

from benchmarks.formats import in_each_format, title
from benchmarks.peer import pyabsa
from benchmarks.timing import Row, in_turn, outside_the_encoder, spread
from benchmarks.workload import Workload, raw_records

_FOR_THE_PEER = 32  # sentences: one of its batches


def measure(work: Workload) -> Iterator[Row]:
    if not work.finders:
        yield Row("Finding aspects", "not measured: give --finder")
        return
    named = raw_records(work.train[: 5 * work.size])
    raw = [{"text": record["text"]} for record in named]
    models = {
        f"{title(model)}, {precision}": model
        for finder in work.finders
        for precision, model in in_each_format(work, finder).items()
    }
    with pyabsa(work, "finding", work.train[:_FOR_THE_PEER]) if work.pyabsa else nullcontext() as peer:
        last, model = list(models.items())[-1]
        times = in_turn(
            {name: partial(model.predict_batch, raw) for name, model in models.items()}
            | {"named": partial(model.predict_batch, named)}
            | ({"peer": peer.turn} if peer else {})
        )
    if peer:
        yield Row("PyABSA's LCF_ATEPC, raw sentences", spread(peer.size / times["peer"], " sentences/s"))
    for name, model in models.items():
        yield Row(name, spread(len(raw) / times[name], " sentences/s", 0))
        if peer:
            yield Row("… against PyABSA", spread(len(raw) / times[name] * times["peer"] / peer.size, "×"))
        yield outside_the_encoder(model, raw)
    yield Row("… time against judging their gold aspects", spread(times[last] / times["named"], "×", 2))
