import asyncio
import threading

import pytest

from absa_ray.serving.batcher import Batcher, Overloaded


class Echo:
    def __init__(self):
        self.go = threading.Event()

    def predict_batch(self, records, explain):
        assert self.go.wait(30), "the event loop was blocked"
        if "poison" in records:
            raise ValueError("poison")
        return [record.upper() for record in records]


def submit_together(requests, **limits):
    async def main():
        model, sizes = Echo(), []
        batcher = Batcher(on_batch=sizes.append, **limits)
        calls = [asyncio.create_task(batcher.submit(model, records, explain=False)) for records in requests]
        await asyncio.sleep(0.01)
        model.go.set()
        return await asyncio.gather(*calls, return_exceptions=True), sizes

    return asyncio.run(main())


def test_waiting_requests_share_a_batch_and_the_queue_is_bounded():
    answers, sizes = submit_together([["a"], ["b", "c"], ["d"], ["e"]], max_batch=3, max_queue=3)
    assert answers[:3] == [["A"], ["B", "C"], ["D"]] and isinstance(answers[3], Overloaded) and sizes == [3, 1]


@pytest.mark.parametrize("place", range(3))
def test_a_request_that_raises_fails_no_other(place):
    answers, _ = submit_together([["poison" if at == place else "a"] for at in range(3)], max_batch=8, max_queue=8)
    assert isinstance(answers.pop(place), ValueError) and answers == [["A"], ["A"]]
