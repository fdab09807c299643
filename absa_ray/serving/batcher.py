"""Dynamic batching with no timer: whatever arrived while the model was busy is its next batch.

So a lone request waits for nothing. `serve.batch` would add its timeout, and fail a whole batch for one request.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Any

from absa_ray.inference.predictor import Predictor

Answers = list[dict[str, Any]]


class Overloaded(Exception):
    pass


@dataclass(frozen=True, eq=False)
class _Request:
    predictor: Predictor
    explain: bool
    records: list[dict[str, Any]]
    answers: "asyncio.Future[Answers]"


class Batcher:
    def __init__(self, *, max_batch: int, max_queue: int, on_batch: Callable[[int], None]) -> None:
        self.max_batch, self.max_queue, self.on_batch = max_batch, max_queue, on_batch
        self.waiting: deque[_Request] = deque()
        self._thread = ThreadPoolExecutor(1, "model")
        self._worker: asyncio.Task[None] | None = None

    async def submit(self, predictor: Predictor, records: list[dict[str, Any]], *, explain: bool) -> Answers:
        if len(self.waiting) >= self.max_queue:
            raise Overloaded
        request = _Request(predictor, explain, records, asyncio.get_running_loop().create_future())
        self.waiting.append(request)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._drain())
        return await request.answers

    async def _drain(self) -> None:
        while self.waiting:
            if batch := self._take():
                await self._run(batch)

    def _take(self) -> list[_Request]:
        """The oldest request, and those like it that fit. Requests whose callers have gone are dropped."""
        batch: list[_Request] = []
        size, rest = 0, deque[_Request]()
        for request in self.waiting:
            if request.answers.done():
                continue
            alike = batch and (request.predictor, request.explain) == (batch[0].predictor, batch[0].explain)
            if not batch or (alike and size + len(request.records) <= self.max_batch):
                batch.append(request)
                size += len(request.records)
            else:
                rest.append(request)
        self.waiting = rest
        return batch

    async def _run(self, batch: list[_Request]) -> None:
        records = [record for request in batch for record in request.records]
        self.on_batch(len(records))
        try:
            answers = await asyncio.get_running_loop().run_in_executor(
                self._thread, lambda: batch[0].predictor.predict_batch(records, explain=batch[0].explain)
            )
        except Exception as error:
            if len(batch) > 1:  # so that only the request at fault fails
                for request in batch:
                    await self._run([request])
            elif not batch[0].answers.done():
                batch[0].answers.set_exception(error)
            return
        remaining = iter(answers)
        for request in batch:
            own = list(islice(remaining, len(request.records)))
            if not request.answers.done():
                request.answers.set_result(own)
