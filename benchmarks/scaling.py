"""Time and memory at ten times the input."""

import json
import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, cycle, islice
from typing import Any

import absa_ray
from absa_ray.data.records import Sentence
from benchmarks.timing import Measurement, in_turn, spread
from benchmarks.workload import Workload, raw_records

# Prints the kernel's count of peak memory. getrusage would start from the parent's peak.
_PEAK = """
import atexit, re, runpy
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
runpy.run_module("absa_ray", run_name="__main__")
"""


def measure(work: Workload) -> Iterator[Measurement]:
    some = work.train[:500]
    trainers = {str(times): work.trainer("dmmn", some * times, {}) for times in (1, 10)}
    times = in_turn({name: partial(trainer.train_epoch, 1) for name, trainer in trainers.items()})
    yield Measurement("A DMMN-SDCM epoch, 5,000 against 500 sentences", spread(times["10"] / times["1"], "×"))

    rows = [row | {"text": f"{row['text']} {at}"} for at, row in enumerate(islice(cycle(raw_records(some)), 15_000))]
    memory = [peak_memory(work, work.bundle("dmmn"), part) for part in (rows[:1500], rows)]
    yield Measurement("`predict`'s peak memory, 1,500 and 15,000 rows", " and ".join(memory))

    reviews = {words: review_of(work.train, words) for words in (1000, 10_000)}
    predictor = absa_ray.load(work.bundle())
    times = in_turn({str(words): partial(predictor.predict_batch, [review]) for words, review in reviews.items()})
    yield Measurement("GDD on one review, 10,000 against 1,000 words", spread(times["10000"] / times["1000"], "×"))
    yield Measurement(
        "… peak memory", " and ".join(peak_memory(work, work.bundle(), [one]) for one in reviews.values())
    )

    for extractor in work.extractors[-1:]:
        predictor = absa_ray.load(extractor)
        raw = {str(words): [{"text": review["text"]}] for words, review in reviews.items()}
        times = in_turn({words: partial(predictor.predict_batch, review) for words, review in raw.items()})
        yield Measurement(
            "An extractor on one review, 10,000 against 1,000 words", spread(times["10000"] / times["1000"], "×")
        )
        memory = [peak_memory(work, extractor, [{"text": row["text"]} for row in part]) for part in (rows[:1500], rows)]
        yield Measurement("… `predict`'s peak memory, 1,500 and 15,000 rows", " and ".join(memory))


def review_of(sentences: Sequence[Sentence], words: int) -> dict[str, Any]:
    """Return a review that repeats the same thousand words, so that reviews differ only in length."""
    totals = accumulate(len(sentence.text.split()) for sentence in sentences)
    chosen = [sentence for sentence, total in zip(sentences, totals) if total <= 1000] * (words // 1000)
    starts = accumulate((len(sentence.text) + 1 for sentence in chosen), initial=0)
    spans = [{"start": at + one.start, "end": at + one.end} for item, at in zip(chosen, starts) for one in item.aspects]
    return {"text": " ".join(sentence.text for sentence in chosen), "aspects": spans}


def peak_memory(work: Workload, bundle: str, records: list[dict[str, Any]]) -> str:
    (file := work.scratch / "rows.jsonl").write_text("\n".join(map(json.dumps, records)))
    command = [sys.executable, "-c", _PEAK, "predict", bundle, str(file), "--out", str(work.scratch / "out.jsonl")]
    return f"{int(subprocess.check_output(command)) / 1024:,.0f} MiB"
