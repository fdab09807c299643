"""`predict --distributed` on two CPU workers against one."""

import time
from collections.abc import Iterator
from itertools import cycle, islice

import numpy as np

from absa_ray.bundle.files import find_bundle, read_bundle
from absa_ray.cluster.connection import environment
from absa_ray.cluster.prediction import predict_on_cluster
from absa_ray.inference.rows import CHUNK
from absa_ray.tasks.outputs import PLAIN
from benchmarks.timing import REPEATS, Measurement, spread
from benchmarks.workload import Workload

_CHUNKS, _STARTING = 12, 4  # by the end of the first few, every worker has loaded its model


def _seconds(work: Workload, workers: int) -> tuple[float, float]:
    """Return the time for all the chunks, with the start of Ray, and the time for those after the first few."""
    texts = ({"text": one.text} for one in cycle(work.train))
    chunks, bundle = (list(islice(texts, CHUNK)) for _ in range(_CHUNKS)), read_bundle(find_bundle(work.extractors[-1]))
    started = time.perf_counter()
    with environment({"RAY_OVERRIDE_RESOURCES": f'{{"CPU": {workers}}}'}):
        results = predict_on_cluster(bundle, chunks, {}, device="cpu", precision="float32", options=PLAIN)
        ends = [time.perf_counter() for _ in results]
    return ends[-1] - started, ends[-1] - ends[_STARTING - 1]


def measure(work: Workload) -> Iterator[Measurement]:
    if not work.extractors:
        yield Measurement("`predict --distributed`", "not measured: give --extractor")
        return
    one, two = np.array([[_seconds(work, workers) for workers in (1, 2)] for _ in range(REPEATS)]).transpose(1, 2, 0)
    yield Measurement("One worker, once started", spread((_CHUNKS - _STARTING) * CHUNK / one[1], " sentences/s", 0))
    yield Measurement("Two workers against one, once started", spread(one[1] / two[1], "×", 2))
    yield Measurement(f"… on {_CHUNKS * CHUNK:,} sentences, with the start of Ray", spread(one[0] / two[0], "×", 2))
