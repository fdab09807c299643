"""Dynamic batching with no timer: whatever arrived while the model was busy is its next batch.

So a lone request never waits. Ray's `serve.batch` would add its timeout, and fail a whole batch for one bad request.
A request larger than BATCH_SIZE pauses regularly. Each pause runs one batch, led by a request of at most half its size.
"""

import asyncio
import math
import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from absa_ray.inference.prediction import Prediction, Record
from absa_ray.inference.predictor import Predictor
from absa_ray.serving.limits import AspectCounter
from absa_ray.tasks.outputs import Hooks, Options

BATCH_SIZE = 12_000  # in characters, as `checked_size` counts them: about 100 sentences


class Overloaded(Exception):
    """The queue is full."""


class _Abandoned(Exception):
    """Every request in the batch has been cancelled."""


@dataclass(frozen=True, eq=False)
class _Request:
    predictor: Predictor
    options: Options
    records: list[Record]
    size: int
    result: Future[list[Prediction]] = field(default_factory=Future)  # cancelled if the caller stops waiting


class Batcher:
    def __init__(self, *, max_batch: int, max_queue: int, on_batch: Callable[[int], None]) -> None:
        self.max_batch, self.max_queue, self.on_batch = max_batch, max_queue, on_batch
        self._waiting: list[_Request] = []
        self._lock = threading.Lock()  # for `_waiting`
        self._thread = ThreadPoolExecutor(1, "model")

    @property
    def queued(self) -> int:
        return sum(not request.result.done() for request in self._waiting)

    async def submit(
        self, predictor: Predictor, records: list[Record], size: int, options: Options
    ) -> list[Prediction]:
        request = _Request(predictor, options, records, size)
        with self._lock:
            if len(self._waiting) >= self.max_queue and self.queued >= self.max_queue:
                raise Overloaded
            self._waiting.append(request)
        self._thread.submit(self._run_next, math.inf)
        return await asyncio.wrap_future(request.result)

    def _run_next(self, max_size: float) -> None:
        if batch := self._take(max_size):
            self._run(batch)

    def _take(self, max_size: float) -> list[_Request]:
        """Take the oldest request no larger than `max_size`, and others that fit in its batch. Drop cancelled ones."""
        batch, rest, records, size = list[_Request](), list[_Request](), 0, 0
        with self._lock:
            for request in self._waiting:
                if request.result.done():
                    continue
                alike = batch and (request.predictor, request.options) == (batch[0].predictor, batch[0].options)
                fits = records + len(request.records) <= self.max_batch and size + request.size <= BATCH_SIZE
                if (alike and fits) if batch else request.size <= max_size:
                    batch.append(request)
                    records, size = records + len(request.records), size + request.size
                else:
                    rest.append(request)
            self._waiting = rest
        return batch

    def _run(self, batch: list[_Request]) -> None:
        first, records = batch[0], [record for request in batch for record in request.records]

        def pause() -> None:
            if all(request.result.done() for request in batch):
                raise _Abandoned
            if first.size > BATCH_SIZE:
                self._run_next(first.size / 2)

        self.on_batch(len(records))
        count = AspectCounter(explain=first.options.explain).add  # a batch over the limit fails, and is split below
        try:
            predictions = iter(first.predictor.predictions(records, first.options, Hooks(pause, count)))
        except _Abandoned:
            return
        except Exception as error:
            if len(batch) > 1:  # retry each alone, so that only the request at fault fails
                for request in batch:
                    self._run([request])
            else:
                with suppress(InvalidStateError):
                    first.result.set_exception(error)
            return
        for request in batch:
            with suppress(InvalidStateError):
                request.result.set_result(list(islice(predictions, len(request.records))))
