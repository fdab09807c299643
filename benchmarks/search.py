"""How much of the machine a search spends on training and evaluating."""

import csv
import json
import os
import subprocess
import sys
from collections.abc import Iterator

from benchmarks.timing import Measurement, seconds
from benchmarks.workload import Workload


def measure(work: Workload) -> Iterator[Measurement]:
    """Time the whole command, from its imports to its report, on data without a test split."""
    data, out = work.scratch / "data", work.scratch / "search"
    data.mkdir()
    (data / "train.jsonl").write_text("\n".join(json.dumps(sentence.to_record()) for sentence in work.train))
    command = [sys.executable, "-m", "absa_ray.tune", "dmmn", "--data", str(data), "--out", str(out), "--trials", "16"]
    wall = seconds(lambda: subprocess.run(command, check=True, capture_output=True))
    with (out / "results.csv").open() as file:
        trials = list(csv.DictReader(file))
    threads = json.loads((out / "runs/trial-0001/progress.json").read_text())["environment"]["threads"]
    busy = threads * sum(float(trial["seconds"]) for trial in trials)
    result = f"{busy / wall / len(os.sched_getaffinity(0)):.0%} of {wall:.0f} s × cores"
    yield Measurement("A search of 16 `dmmn` trials: time in epochs", result)
