"""Predict a file's chunks across the cluster, with one Ray Data pipeline whose actors last for the whole file."""

import pickle
import queue
import time
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import ray
import ray.data
import torch
from ray.util.queue import Queue
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from absa_ray.bundle.files import StoredBundle
from absa_ray.bundle.manifest import Manifest
from absa_ray.cluster.capacity import reachable_nodes
from absa_ray.cluster.connection import connect
from absa_ray.cluster.resources import Allocation, ClusterSettings, Resources, allocate
from absa_ray.cluster.waiting import Watch, in_background
from absa_ray.errors import UserError
from absa_ray.inference.prediction import Prediction, Record
from absa_ray.inference.predictor import Predictor
from absa_ray.models.user_code import code_in_use, trust_code
from absa_ray.tasks.outputs import Options

_CHUNKS_EACH = 8  # for each worker at a time, which keeps the driver's memory flat
_STALL_SECONDS = 300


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


class _Pipeline:
    """Chunks go in by `put` and come out by `take`, in any order.

    A Dataset wants its input up front, and its actors end with it. So its only input is a task that reads a queue.
    """

    def __init__(self, allocation: Allocation, watch: Watch, worker_arguments: tuple[Any, ...]) -> None:
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        self.watch, self.results = watch, queue.Queue[Record]()
        self.inbox = inbox = Queue(actor_options={"num_cpus": 0, "scheduling_strategy": here})

        def feed(_: Record) -> Iterator[Record]:
            yield from iter(inbox.get, None)

        start = ray.data.from_items([0])
        start.context.enable_progress_bars = start.context.print_on_execution_start = False
        start.context.target_max_block_size = 1  # byte, so that each chunk moves on at once
        up = min(max(watch.places(), 1), allocation.concurrent)  # Ray Data asks for more nodes if work piles up
        dataset = start.flat_map(feed, num_cpus=0, scheduling_strategy=here).map(
            _Worker,
            fn_constructor_args=worker_arguments,
            compute=ray.data.ActorPoolStrategy(min_size=1, max_size=allocation.concurrent, initial_size=up),
            num_cpus=1,
            num_gpus=allocation.gpus,
        )
        self.running: Future[None] = in_background(lambda: self._collect(dataset))

    def _collect(self, dataset: ray.data.Dataset) -> None:
        for rows in dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
            for row in rows.to_pylist():  # type: ignore[union-attr]
                self.results.put(row)

    def put(self, number: int, chunk: list[Record]) -> None:
        self.inbox.put({"number": number, "chunk": pickle.dumps(chunk)})

    def take(self) -> Record:
        """Wait for a result. The work counts as waiting if no node fits it, or if nothing has come for a long time."""
        since = time.monotonic()
        while True:
            with suppress(queue.Empty):
                return self.results.get(timeout=1)
            if self.running.done():
                self.running.result()
            running = int(self.watch.places() > 0 and time.monotonic() - since < _STALL_SECONDS)
            self.watch.check(waiting=1 - running, running=running)

    def close(self, *, orderly: bool) -> None:
        """Free the actors. Without its queue, an unfinished pipeline fails, and so ends too."""
        if orderly:
            self.inbox.put(None)
            self.running.result()
        self.inbox.shutdown(force=True)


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
        watch = Watch(allocation, asked.wait_minutes, prefix="", subject="worker")
        watch.until_free()
        ahead = list(islice(chunks, _CHUNKS_EACH * allocation.concurrent))
        allocation = replace(allocation, concurrent=min(allocation.concurrent, len(ahead)))
        # The manifest travels as JSON, because its config may be a class that a worker has yet to load.
        plain = ray.put((bundle.manifest.model_dump(mode="json"), bundle.contents, bundle.origin))
        pipeline = _Pipeline(allocation, watch, (plain, code_in_use(), device, precision, options))
        try:
            yield from _in_order(pipeline, chain(ahead, chunks), len(ahead))
        except BaseException:
            pipeline.close(orderly=False)
            raise
        pipeline.close(orderly=True)


def _in_order(pipeline: _Pipeline, chunks: Iterator[list[Record]], most: int) -> Iterator[list[Prediction]]:
    """Keep at most `most` chunks in the pipeline, or finished and waiting for an earlier one."""
    numbered, sent, finished = enumerate(chunks), deque[int](), dict[int, bytes]()
    while True:
        for number, chunk in islice(numbered, most - len(sent)):
            pipeline.put(number, chunk)
            sent.append(number)
        if not sent:
            return
        while sent[0] not in finished:
            row = pipeline.take()
            finished[row["number"]] = row["result"]
        if isinstance(result := pickle.loads(finished.pop(sent.popleft())), UserError):
            raise UserError(f"On a worker: {result}")
        yield result
