"""Time and memory on the hardest legal inputs."""

import random
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from typing import Any

import absa_ray
from absa_ray.data.schema import MAX_ASPECTS, MAX_TERM, MAX_TEXT
from benchmarks.scaling import peak_memory
from benchmarks.timing import Measurement, in_turn, spread
from benchmarks.workload import Workload

_RUNS = {"`!`": "!", "emoji": "😀🍜👍", "brackets": "([{)]}", "combining marks": "\u0301\u0316"}


def _run_of(characters: str, length: int) -> dict[str, Any]:
    return {"text": "Great soup " + "".join(random.Random(0).choices(characters, k=length)), "aspects": ["soup"]}


def _prose(work: Workload, texts: int, length: int) -> list[dict[str, Any]]:
    """Return texts that each start at a different sentence, and have every "the" as an aspect."""
    streams = (islice(cycle(sentence.text for sentence in work.train), 7 * at, 7 * at + length) for at in range(texts))
    return [{"text": " ".join(stream)[:length], "aspects": ["the"]} for stream in streams]


def _spans(text: str, count: int, step: int, length: int) -> list[dict[str, Any]]:
    return [{"text": text, "aspects": [{"start": at * step, "end": at * step + length} for at in range(count)]}]


def measure(work: Workload) -> Iterator[Measurement]:
    predictor = absa_ray.load(work.bundle())
    for name, characters in _RUNS.items():
        runs = {str(size): partial(predictor.predict_batch, [_run_of(characters, size)]) for size in (6000, 60_000)}
        long, short = (times := in_turn(runs))["60000"], times["6000"]
        result = f"{spread(long / short, '×')}; {spread(long, ' s', 2)}"
        yield Measurement(f"A run of 60,000 against 6,000: {name}", result)

    pieces = " ".join("".join(random.Random(at).choices("寿司很好x1", k=40)) for at in range(MAX_TEXT // 41))
    inputs = {
        "13 texts of 100,000 characters": _prose(work, 13, 100_000),
        "128 of 6,000": _prose(work, 128, 6000),
        "400 of 6,000": _prose(work, 400, 6000),
        "200,000 emoji": [_run_of(_RUNS["emoji"], MAX_TEXT - 11)],
        "words of 40 pieces, each an aspect": _spans(pieces, 1000, 41, 40),
        "5,000 aspects in a row": _spans("a " * MAX_ASPECTS, MAX_ASPECTS, 2, 1),
        "the longest aspects, overlapping": _spans("a! " * 1000, 300, 3, MAX_TERM),
    }
    for name, records in inputs.items():
        yield Measurement(f"Peak memory: {name}", peak_memory(work, work.bundle(), records))
