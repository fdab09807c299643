"""The start-up time: `predict` on one row, from the shell."""

import json
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

import absa_ray
from benchmarks.precision import title
from benchmarks.timing import Measurement, in_turn, spread
from benchmarks.workload import Workload, raw_records


def measure(work: Workload) -> Iterator[Measurement]:
    (file := work.scratch / "row.jsonl").write_text(json.dumps(raw_records(work.train[:1])[0]))
    models = [work.bundle(), *work.extractors[-1:]]
    commands = {title(absa_ray.load(model)): ["-m", "absa_ray", "predict", model, str(file)] for model in models}
    commands["torch"] = ["-c", "import os, torch; os._exit(0)"]
    run = partial(subprocess.run, check=True, capture_output=True)
    times = in_turn({name: partial(run, [sys.executable, *command]) for name, command in commands.items()})
    floor = times.pop("torch")
    for name, taken in times.items():
        yield Measurement(f"`predict` on one row from the shell, {name}", spread(taken, " s"))
        yield Measurement("… against importing torch alone", spread(taken / floor, "×"))
