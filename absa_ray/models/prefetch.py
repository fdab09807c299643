"""Keep a GPU fed: the host makes the next batch while the device works on this one."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

Item = TypeVar("Item")
Made = TypeVar("Made")


def prefetch(make: Callable[[Item], Made], items: Iterable[Item], device: torch.device) -> Iterator[Made]:
    """Yield `make(item)` for each item, in order. On a CPU nothing is made early: the model keeps all cores busy."""
    if device.type == "cpu":
        yield from map(make, items)
        return
    with ThreadPoolExecutor(1, "batches") as thread:
        waiting: list[Future[Made]] = []
        for item in items:
            waiting.append(thread.submit(make, item))
            if len(waiting) > 1:
                yield waiting.pop(0).result()
        yield from (last.result() for last in waiting)
