"""Predict a file's chunks across the cluster, with Ray Data."""

import pickle
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import wait
from functools import lru_cache, partial
from itertools import islice
from typing import Any

import ray
import ray.data
import torch

from absa_ray.bundle.files import StoredBundle
from absa_ray.cluster.capacity import reachable_nodes
from absa_ray.cluster.connection import connect
from absa_ray.cluster.resources import ClusterSettings, Resources, allocate
from absa_ray.cluster.waiting import Watch, in_background
from absa_ray.errors import UserError
from absa_ray.inference.prediction import Prediction, Record
from absa_ray.inference.predictor import Predictor
from absa_ray.tasks.outputs import Options

_CHUNKS_EACH = 8  # for each worker in one wave; waves keep the driver's memory flat
_STALL_SECONDS = 300


@lru_cache(maxsize=1)
def _predictor(bundle: "ray.ObjectRef[StoredBundle]", device: str, precision: str) -> Predictor:
    torch.set_num_threads(1)
    return Predictor.of(ray.get(bundle), device=device, precision=precision)


def _predict_chunk(row: Record, *, bundle: Any, device: str, precision: str, options: Options) -> Record:
    result: object
    try:
        result = _predictor(bundle, device, precision).predictions(pickle.loads(row["chunk"]), options)
    except UserError as error:  # such as a missing parser; Ray Data would bury it in a traceback
        result = error
    return {"number": row["number"], "result": pickle.dumps(result)}


def _take_all(dataset: ray.data.Dataset, watch: Watch) -> list[Record]:
    """Collect the rows. Tasks count as waiting if no node fits them, or if none has finished for a long time."""
    rows: list[Record] = []
    last_done = time.monotonic()

    def take() -> None:
        nonlocal last_done
        for row in dataset.iter_rows():
            rows.append(row)
            last_done = time.monotonic()

    taken = in_background(take)
    while not wait([taken], timeout=1).done:
        running = int(watch.places() > 0 and time.monotonic() - last_done < _STALL_SECONDS)
        watch.check(waiting=1 - running, running=running)
    taken.result()
    return rows


def predict_on_cluster(
    bundle: StoredBundle,
    chunks: Iterator[list[Record]],
    settings: Mapping[str, Any],
    *,
    device: str,
    precision: str,
    options: Options,
) -> Iterator[list[Prediction]]:
    """Records and model travel through Ray's object store, so workers need not see the driver's files."""
    cluster = ClusterSettings.parse(settings, "--set")
    asked = Resources.parse(dict(cluster) | {"device": device, "cpus_per_worker": 1}, "--device")
    with connect():
        allocation = allocate(asked, reachable_nodes(asked, prefix=""), 256)
        watch = Watch(allocation, asked.wait_minutes, prefix="", subject="task")
        watch.until_free()
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        predict = partial(_predict_chunk, bundle=ray.put(bundle), device=device, precision=precision, options=options)
        while wave := list(islice(chunks, _CHUNKS_EACH * allocation.concurrent)):
            rows = [{"number": number, "chunk": pickle.dumps(chunk)} for number, chunk in enumerate(wave)]
            blocks = ray.data.from_items(rows, override_num_blocks=len(rows))
            done = _take_all(blocks.map(predict, num_cpus=1, num_gpus=allocation.gpus), watch)
            for row in sorted(done, key=lambda row: row["number"]):
                if isinstance(result := pickle.loads(row["result"]), UserError):
                    raise UserError(f"On a worker: {result}")
                yield result
