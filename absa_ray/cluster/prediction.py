"""Predict a file's chunks across the cluster, with one Ray Data pipeline whose actors last for the whole file."""

import gc
import logging
import pickle
import queue
import time
import warnings
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain, count, islice
from typing import Any

import ray
import ray.data
import torch
from ray.util.queue import Queue

from absa_ray.bundle.files import StoredBundle
from absa_ray.bundle.manifest import Manifest
from absa_ray.cluster.capacity import reachable_nodes
from absa_ray.cluster.connection import connect, this_node
from absa_ray.cluster.resources import Allocation, ClusterSettings, Resources, allocate
from absa_ray.cluster.waiting import Watch, in_background
from absa_ray.errors import UserError
from absa_ray.inference.prediction import Prediction, Record
from absa_ray.inference.predictor import Predictor
from absa_ray.models.user_code import code_in_use, trust_code
from absa_ray.tasks.outputs import Options

log = logging.getLogger(__name__)

_CHUNKS_EACH = 8  # for each worker at a time, which keeps the driver's memory flat
_STALL_SECONDS = 300
_RESTARTS = 5  # in a row, without a result between them
_LOSSES = ray.exceptions.RayActorError, ray.exceptions.ObjectLostError, ray.exceptions.OutOfMemoryError
_CLOSING_SECONDS = 5


class _Worker:
    """An actor of the pool. It loads the model once, for its first chunk."""

    def __init__(self, bundle: Any, code: tuple[bytes, ...], device: str, precision: str, options: Options) -> None:
        torch.set_num_threads(1)
        self.bundle, self.code, self.options = bundle, code, options
        self.placement = {"device": device, "precision": precision}
        self.predictor: Predictor | None = None

    def _stored(self) -> StoredBundle:
        manifest, contents, origin = ray.get(self.bundle)
        return StoredBundle(Manifest.model_validate(manifest), contents, origin)

    def __call__(self, row: Record) -> Record:
        result: object
        try:
            if not self.predictor:
                for content in self.code:
                    trust_code(content)
                self.predictor = Predictor.of(self._stored(), **self.placement)
            result = self.predictor.predictions(pickle.loads(row["chunk"]), self.options)
        except UserError as error:  # such as a missing parser; Ray Data would bury it in a traceback
            result = error
        return {"number": row["number"], "result": pickle.dumps(result)}


def _predicted(inbox: Queue, allocation: Allocation, up: int, worker_arguments: tuple[Any, ...]) -> ray.data.Dataset:
    """A Dataset wants its input up front, and its actors end with it. So its only input is a task that reads a queue.

    `up` actors start at once, and Ray Data asks for more if chunks pile up.
    """

    def feed(_: Record) -> Iterator[Record]:
        yield from iter(inbox.get, None)

    start = ray.data.from_items([0])
    start.context.enable_progress_bars = start.context.print_on_execution_start = False
    start.context.target_max_block_size = 1  # byte, so that each chunk moves on at once
    with warnings.catch_warnings(action="ignore"):  # that max_restarts will get a parameter of its own
        return start.flat_map(feed, num_cpus=0, label_selector=this_node()).map(
            _Worker,
            fn_constructor_args=worker_arguments,
            compute=ray.data.ActorPoolStrategy(min_size=1, max_size=allocation.concurrent, initial_size=up),
            num_cpus=1,
            num_gpus=allocation.gpus,
            max_restarts=0,  # Ray would restart for ever, even for a chunk that kills every worker
        )


class _Pool:
    """Chunks go in by `put` and come out by `take`, in any order. If a worker is lost, the pool starts again."""

    def __init__(self, watch: Watch, worker_arguments: tuple[Any, ...]) -> None:
        self.watch, self.worker_arguments = watch, worker_arguments
        self.unanswered: dict[int, Record] = {}
        self._start()

    def _start(self) -> None:
        self.inbox = Queue(actor_options={"num_cpus": 0, "label_selector": this_node()})
        self.inbox.put_nowait_batch(list(self.unanswered.values()))
        allocation, self.results = self.watch.allocation, queue.Queue[Record]()
        up = min(max(self.watch.places(), 1), allocation.concurrent)
        dataset, results = _predicted(self.inbox, allocation, up, self.worker_arguments), self.results

        def collect() -> str | None:
            """Return the cause if a worker is lost. The error itself would keep the other actors alive."""
            try:
                for rows in dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
                    for row in rows.to_pylist():  # type: ignore[union-attr]
                        results.put(row)
            except _LOSSES as error:
                return str(error).strip().splitlines()[0]
            return None

        self.running: Future[str | None] = in_background(collect)

    def put(self, number: int, chunk: list[Record]) -> None:
        self.inbox.put(self.unanswered.setdefault(number, {"number": number, "chunk": pickle.dumps(chunk)}))

    def take(self) -> Record:
        """Wait for a result. The work counts as waiting if no node fits it, or if nothing has come for a long time."""
        since, losses = time.monotonic(), 0
        while True:
            with suppress(queue.Empty):
                row = self.results.get(timeout=1)
                del self.unanswered[row["number"]]
                return row
            if self.running.done():
                cause, losses = self.running.result(), losses + 1
                if losses > _RESTARTS:
                    raise UserError(f"A worker was lost {losses} times in a row: {cause}")
                log.warning("A worker was lost. The workers start again, and go on from where they were.")
                self.close()
                self._start()
            running = int(self.watch.places() > 0 and time.monotonic() - since < _STALL_SECONDS)
            self.watch.check(waiting=1 - running, running=running)

    def close(self) -> None:
        """End the input and free the actors, whose resources a caller that stays connected needs back."""
        if not ray.is_initialized():  # any call would start Ray again
            return
        self.inbox.put(None)
        wait([self.running], _CLOSING_SECONDS)
        self.inbox.shutdown(force=True)
        gc.collect()  # an actor lives until its last handle is freed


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
        ahead = list(islice(chunks, _CHUNKS_EACH * allocation.concurrent))
        allocation = replace(allocation, concurrent=min(allocation.concurrent, len(ahead)))
        watch = Watch(allocation, asked.wait_minutes, prefix="", subject="task")
        watch.until_free()
        # The manifest travels as JSON, because its config may be of a class that a worker has yet to load.
        plain = ray.put((bundle.manifest.model_dump(mode="json"), bundle.contents, bundle.origin))
        with closing(_Pool(watch, (plain, code_in_use(), device, precision, options))) as pool:
            yield from _in_order(pool, chain(ahead, chunks), len(ahead))


def _in_order(pool: _Pool, chunks: Iterator[list[Record]], most: int) -> Iterator[list[Prediction]]:
    """Keep at most `most` chunks in the pool, or finished and waiting for an earlier one."""
    numbered, finished = enumerate(chunks), dict[int, bytes]()
    for wanted in count():
        for number, chunk in islice(numbered, most - len(pool.unanswered) - len(finished)):
            pool.put(number, chunk)
        if not (pool.unanswered or finished):
            return
        while wanted not in finished:
            row = pool.take()
            finished[row["number"]] = row["result"]
        if isinstance(result := pickle.loads(finished.pop(wanted)), UserError):
            raise UserError(f"On a worker: {result}")
        yield result
