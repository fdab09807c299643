"""Run a command after its dry run, and compare the two: python -m benchmarks.dry_run train gdd-small --out FOLDER"""

import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

_ESTIMATE = re.compile(r"([\d,.]+) (?:\(([\d.]+) min\))?\s+([\d.]+) GiB")


def _workers_peak(command: psutil.Process) -> float:
    """Return the largest peak resident size among the command's workers, in GiB."""
    peaks = [0.0]
    for process in command.children(recursive=True):
        with suppress(psutil.Error, OSError):
            if process.name().startswith("ray::"):
                peaks += map(float, re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()))
    return max(peaks) / 2**20


def main(*arguments: str) -> None:
    command, started = [sys.executable, "-m", "absa_ray", *arguments], time.perf_counter()
    print(output := subprocess.check_output([*command, "--dry-run"], text=True), flush=True)
    dry, [(hours, minutes, memory)] = time.perf_counter() - started, _ESTIMATE.findall(output)
    seconds = 60 * float(minutes) if minutes else 3600 * float(hours.replace(",", ""))
    started, peak = time.perf_counter(), 0.0
    with psutil.Popen(command) as process:
        while process.poll() is None:
            peak = max(peak, _workers_peak(process))
            time.sleep(0.5)
    taken = time.perf_counter() - started
    print(f"\nThe dry run took {dry:.0f} s.")
    print(f"Minutes: {seconds / 60:.1f} estimated, {taken / 60:.1f} taken ({seconds / taken - 1:+.0%})")
    print(f"GiB: {memory} estimated, {peak:.1f} at the peak ({float(memory) / peak - 1:+.0%})")
    sys.exit(process.returncode)


if __name__ == "__main__":
    main(*sys.argv[1:])
