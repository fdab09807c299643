import asyncio
import threading

import pytest

from absa_ray.inference.prediction import Prediction
from absa_ray.inference.rows import record_size
from absa_ray.serving.batcher import BATCH_SIZE, Batcher, Overloaded
from absa_ray.serving.limits import MAX_CLASSIFIED, TooLarge
from absa_ray.tasks.outputs import PLAIN


class Echo:
    """A model that waits for `go`, and then pauses before each record."""

    def __init__(self):
        self.started, self.go, self.done = threading.Event(), threading.Event(), []

    def predictions(self, records, options, hooks):
        self.started.set()
        assert self.go.wait(30), "the event loop was blocked"
        for record in records:
            hooks.pause()
            hooks.count(record.get("extracts", 0))
            if record["id"] == "poison":
                raise ValueError("poison")
            self.done.append(record["id"])
        return [Prediction(id=record["id"].upper(), text="", aspects=[]) for record in records]


def records(ids, size=1):
    return [{"id": id, "text": "x" * size} for id in ids]


def submit(first, *others, leaving=None, max_batch=8, max_queue=8):
    """Send `others` while the model works on `first`. Return the results, the batch sizes and the order of work."""

    async def main():
        model, sizes = Echo(), []
        batcher = Batcher(on_batch=sizes.append, max_batch=max_batch, max_queue=max_queue)
        calls = [asyncio.create_task(batcher.submit(model, first, sum(map(record_size, first)), PLAIN))]
        await asyncio.to_thread(model.started.wait)
        calls += [
            asyncio.create_task(batcher.submit(model, some, sum(map(record_size, some)), PLAIN)) for some in others
        ]
        await asyncio.sleep(0)
        if leaving is not None:
            calls[leaving].cancel()
            await asyncio.wait([calls[leaving]])
        model.go.set()
        found = await asyncio.gather(*calls, return_exceptions=True)
        results = ["".join(one.id for one in some) if isinstance(some, list) else type(some) for some in found]
        return results, sizes, "".join(model.done)

    return asyncio.run(main())


def test_waiting_requests_share_a_batch_and_the_queue_is_bounded():
    results, sizes, _ = submit(*map(records, ["z", "a", "bc", "d", "e"]), max_batch=3, max_queue=3)
    assert (results, sizes) == (["Z", "A", "BC", "D", Overloaded], [1, 3, 1])


def test_a_batch_is_bounded_by_characters_too():
    assert submit(records("z"), *(records(id, BATCH_SIZE // 3) for id in "abc"))[1] == [1, 2, 1]


@pytest.mark.parametrize("place", range(3))
def test_a_request_that_raises_fails_no_other(place):
    results = submit(records("z"), *(records(["poison" if at == place else "a"]) for at in range(3)))[0][1:]
    assert results.pop(place) is ValueError and results == ["A", "A"]


def test_requests_that_share_a_batch_each_have_the_whole_limit_on_aspects():
    extracted = {"a": MAX_CLASSIFIED, "b": MAX_CLASSIFIED + 1, "c": MAX_CLASSIFIED}
    requests = [[{"id": id, "text": "x", "extracts": aspects}] for id, aspects in extracted.items()]
    assert submit(records("z"), *requests)[0] == ["Z", "A", TooLarge, "C"]


def test_a_large_request_takes_turns_with_smaller_ones():
    results, _, order = submit(
        records("zzzzz", BATCH_SIZE),
        records("yyyyy", BATCH_SIZE),
        records("mm", BATCH_SIZE),
        *map(records, "abcd"),
        max_batch=1,
    )
    assert (results, order) == (["ZZZZZ", "YYYYY", "MM", *"ABCD"], "ambmzczdzzzyyyyy")


@pytest.mark.parametrize(("leaving", "order"), [(0, "a"), (1, "zzz")])
def test_no_work_is_done_for_a_caller_who_has_gone(leaving, order):
    assert submit(records("zzz", BATCH_SIZE), records("a"), leaving=leaving)[2] == order
