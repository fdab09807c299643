"""The load test, on loopback. Its client shares the machine's cores with the service."""

import asyncio
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from itertools import cycle, islice
from typing import Any, NamedTuple

import aiohttp
import numpy as np
import torch

import absa_ray
from absa_ray.serving.schemas import MAX_INPUTS
from benchmarks.timing import REPEATS, Measurement, seconds, spread
from benchmarks.workload import Workload, raw_records
from tests.processes import absa, free_port

CLIENTS = 32
Records = Sequence[dict[str, Any]]


class Reply(NamedTuple):
    record: int
    seconds: float
    status: int
    body: Any


def call(port: int, records: Records, clients: int, meanwhile: Callable[[], object] | None = None) -> list[Reply]:
    """Send one record a request: each once, or, given `meanwhile`, repeatedly until that function returns."""
    replies: list[Reply] = []
    numbers = cycle(range(len(records))) if meanwhile else iter(range(len(records)))

    async def client(session: aiohttp.ClientSession, other: "asyncio.Future[Any] | None") -> None:
        for at in numbers:
            started = time.perf_counter()
            async with session.post("/v1/predict", json={"inputs": [records[at]]}) as response:
                body = await response.json() if response.ok else None
            replies.append(Reply(at, time.perf_counter() - started, response.status, body))
            if other and other.done():
                other.result()
                break

    async def main() -> None:
        other = asyncio.ensure_future(asyncio.to_thread(meanwhile)) if meanwhile else None
        async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as session:
            await asyncio.gather(*(client(session, other) for _ in range(clients)))

    asyncio.run(main())
    return replies


@contextmanager
def service(work: Workload, *settings: str) -> Iterator[tuple[int, Any]]:
    port, options = free_port(), [part for setting in settings for part in ("--set", setting)]
    with absa("serve", f"m={work.bundle()}", "--port", port, "--store", work.scratch / "store", *options) as command:
        command.until("Serving")
        yield port, command
        command.interrupt()
        command.finish()


def measure(work: Workload) -> Iterator[Measurement]:
    records, predictor = raw_records(work.train[: 3 * work.size]), absa_ray.load(work.bundle())
    predictor.predict_batch(records[:CLIENTS])

    def rate(port: int, some: Records, replies: list[Reply]) -> float:
        taken = seconds(lambda: replies.extend(call(port, some, CLIENTS)))
        return sum(reply.status == 200 for reply in replies[-len(some) :]) / taken

    def beside_offline(port: int, replies: list[Reply]) -> np.ndarray:
        """Return the offline rate and the served rate, measured in alternating turns."""
        call(port, records[: 3 * CLIENTS], CLIENTS)
        offline = partial(predictor.predict_batch, records)
        return np.array([(len(records) / seconds(offline), rate(port, records, replies)) for _ in range(REPEATS)]).T

    replies: list[Reply] = []
    with service(work, "max_replicas=1") as (port, _):
        offline, batched = beside_offline(port, replies)
        added = []
        for record in records[:60]:
            served = call(port, [record] * 2, 1)[1].seconds  # the first opens the connection
            added.append(served - [seconds(lambda: predictor.predict_batch([record])) for _ in range(2)][1])  # noqa: B023
        behind = _behind_a_large_request(port, raw_records(work.train))
    with service(work, "max_replicas=1", "max_batch=1") as (port, _):
        call(port, records[:CLIENTS], CLIENTS)
        unbatched = np.array([rate(port, records, []) for _ in range(REPEATS)])
    with service(work, "cpus_per_replica=1", f"min_replicas={torch.get_num_threads()}") as (port, _):
        offline_again, spread_out = beside_offline(port, [])

    p50, p99 = 1000 * np.percentile([reply.seconds for reply in replies], [50, 99])
    yield Measurement(f"Serving {CLIENTS} clients, float32", spread(batched, " requests/s"))
    yield Measurement("… latency", f"p50 {p50:,.0f} ms, p99 {p99:,.0f} ms")
    yield Measurement("… against the offline Predictor", spread(100 * batched / offline, "%", 0))
    yield Measurement("… against unbatched serving", spread(batched / unbatched, "×", 2))
    yield Measurement("A replica on each core", spread(spread_out, " requests/s"))
    yield Measurement("… against the offline Predictor", spread(100 * spread_out / offline_again, "%", 0))
    low, middle, high = 1000 * np.percentile(added, [25, 50, 75])
    yield Measurement("A lone request adds", f"{middle:.1f} ms (quartiles {low:.1f}–{high:.1f})")
    yield Measurement("One sentence behind a request of 2,048", spread(behind, " s", 2))
    yield from _disturb(work, records[: 2 * CLIENTS])


def _behind_a_large_request(port: int, records: Records) -> np.ndarray:
    """Return the latencies of a few single sentences that are sent just after the largest request allowed."""
    large = HTTPConnection("127.0.0.1", port)
    large.request("POST", "/v1/predict", json.dumps({"inputs": list(islice(cycle(records), MAX_INPUTS))}))
    time.sleep(1)
    with closing(large):
        return np.array([reply.seconds for reply in call(port, records[:9], 1)])


def _disturb(work: Workload, records: Records) -> Iterator[Measurement]:
    """Count failed and wrong replies while a model is replaced, and while a replica is killed."""
    models = map(absa_ray.load, (work.bundle(), work.bundle("dmmn")))
    expected = {model.manifest.id: model.predict_batch(records) for model in models}

    def wrong(reply: Reply) -> bool:
        found, wanted = reply.body["outputs"][0], expected[reply.body["version"]][reply.record]
        scores = [[list(aspect["scores"].values()) for aspect in record["aspects"]] for record in (found, wanted)]
        return found["text"] != wanted["text"] or not np.allclose(*scores, atol=1e-3)

    def outcome(replies: list[Reply]) -> str:
        answered = [reply for reply in replies if reply.status == 200]
        versions = len({reply.body["version"] for reply in answered})
        failed = len(replies) - len(answered)
        return (
            f"{len(replies):,} requests: {failed:,} failed, {sum(map(wrong, answered)):,} wrong; versions: {versions}"
        )

    with service(work, "min_replicas=2", "max_replicas=2") as (port, command):
        store = "--store", str(work.scratch / "store")

        def swap() -> None:
            for change in (["replace", "m", work.bundle("dmmn")], ["rollback", "m"]):
                subprocess.run(
                    [sys.executable, "-m", "absa_ray", "models", *change, *store], check=True, capture_output=True
                )
                time.sleep(10)

        def kill() -> None:
            time.sleep(3)
            command.titled("ray::ServeReplica")[0].kill()
            time.sleep(20)

        yield Measurement("Replace and roll back under that load", outcome(call(port, records, CLIENTS, swap)))
        yield Measurement("Kill one of two replicas under it", outcome(call(port, records, CLIENTS, kill)))
