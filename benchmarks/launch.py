"""The time from a command that trains to its first step, beside that of another checkout of absa-ray."""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.timing import REPEATS, Measurement, spread
from benchmarks.workload import Workload

# The same probe works in every release: each worker's Python loads it, and it notes the end of the first step.
_PROBE = """
import sys
def note(event, arguments):
    if event == "import" and arguments[0] == "absa_ray.training.ranks" and not done:
        done.append(True)
        from torch.optim.optimizer import register_optimizer_step_post_hook
        register_optimizer_step_post_hook(lambda *_: open({mark!r}, "w").close())
done = []
sys.addaudithook(note)
"""


def _to_first_step(work: Workload, checkout: Path, command: str) -> float:
    site, out, mark = (work.scratch / name for name in ("site", "launched", "stepped"))
    site.mkdir(exist_ok=True)
    (site / "sitecustomize.py").write_text(_PROBE.format(mark=str(mark)))
    shutil.rmtree(out, ignore_errors=True)
    mark.unlink(missing_ok=True)
    arguments = [command, "gdd-small", "--data", work.dataset.name, "--out", str(out)]
    arguments += ["--set", f"model.encoder={work.encoder}"]
    environment = os.environ | {"PYTHONPATH": f"{site}{os.pathsep}{checkout}"}
    started = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-m", "absa_ray", *arguments], cwd=checkout, env=environment, stderr=subprocess.DEVNULL
    ) as process:
        while not mark.exists():
            if process.poll() is not None:
                raise RuntimeError(f"absa-ray {' '.join(arguments)} ended before its first step")
            time.sleep(0.02)
        taken = time.perf_counter() - started
        process.send_signal(signal.SIGTERM)
    return taken


def measure(work: Workload) -> Iterator[Measurement]:
    checkouts = [Path(__file__).parents[1], *filter(None, [work.against])]
    for command in ("train", "tune"):
        rounds = [[_to_first_step(work, checkout, command) for checkout in checkouts] for _ in range(1 + REPEATS)]
        own, *other = np.array(rounds[1:]).T
        yield Measurement(f"`{command} gdd-small`, from the shell to the end of the first step", spread(own, " s"))
        for times in other:
            yield Measurement(f"… against the other checkout's {spread(times, ' s')}", spread(own / times, "×", 2))
