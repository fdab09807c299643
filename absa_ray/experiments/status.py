"""How far a command's runs have come and how long they will take, for a terminal or a log. It needs no Ray."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from statistics import fmean

log = logging.getLogger(__name__)

_REFRESH_SECONDS = 1
_LOG_SECONDS = 30


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"


@dataclass(frozen=True)
class Position:
    """A run's latest step. Folds, epochs and the steps of an epoch count from 1."""

    fold: int
    folds: int
    epoch: int
    epochs: int
    step: int
    steps: int
    loss: float  # the mean over this epoch so far

    @property
    def share_done(self) -> float:
        return (self.fold - 1 + (self.epoch - 1 + self.step / self.steps) / self.epochs) / self.folds

    def __str__(self) -> str:
        fold = f"fold {self.fold} of {self.folds}, " * (self.folds > 1)
        return f"{fold}epoch {self.epoch} of {self.epochs}, step {self.step:,} of {self.steps:,}, loss {self.loss:.3f}"


@dataclass(frozen=True)
class RunStatus:
    """A run that is under way. Its times are readings of `time.monotonic()`."""

    number: int
    title: str
    started: float
    position: Position | None = None
    first: tuple[float, float] | None = None  # the time and the share done at its first report, which may be a resume
    ends: float | None = None  # at its pace so far, if nothing stops it early


@dataclass(frozen=True)
class Status:
    runs: int
    done: int
    running: tuple[RunStatus, ...]
    now: float
    ends: float | None  # of all the runs

    def left(self, ends: float | None) -> str:
        return "" if ends is None else f"{duration(max(ends - self.now, 0))} left"

    def lines(self) -> list[str]:
        """Return a line for each run that is under way or, if none is, a line that says why."""
        whole = f"; all runs: {self.left(self.ends)}" if self.ends and self.runs - self.done > 1 else ""
        lines = []
        for run in self.running:
            facts = ", ".join(filter(None, [str(run.position or "starting"), self.left(run.ends)]))
            lines.append(f"run {run.number} of {self.runs} ({run.title}): {facts}{whole}")
        return lines or [f"{self.done} of {self.runs} runs done: {self.idle}"]

    @property
    def idle(self) -> str:
        return "preparing the data or waiting for a worker" if self.done < self.runs else "saving the best model"


#: Shows a command's status. It is called every second, from another thread.
Display = Callable[[Status], None]


class LogDisplay:
    """Logs the status twice a minute, with the time of day."""

    def __init__(self) -> None:
        self._due = time.monotonic() + _LOG_SECONDS

    def __call__(self, status: Status) -> None:
        if status.now >= self._due:
            self._due = status.now + _LOG_SECONDS
            for line in status.lines():
                log.info("[%s] %s", time.strftime("%H:%M:%S"), line)


class StatusBoard:
    """Tracks a command's `runs`, of which `done` had already finished. No run goes on for long past `deadline`."""

    def __init__(self, runs: int = 0, done: int = 0, deadline: float = math.inf) -> None:
        self.runs, self._done_before, self._deadline = runs, done, deadline
        self.concurrent = 1
        self._numbers: dict[str, int] = {}
        self._running: dict[str, RunStatus] = {}
        self._ended = 0
        self._seconds: list[float] = []  # of each run that has trained and ended

    def number(self, id: str) -> int:
        """Return the run's number. A run that has none yet gets the next."""
        return self._numbers.setdefault(id, min(self._done_before + len(self._numbers) + 1, self.runs))

    def start(self, id: str, title: str) -> None:
        self._running[id] = RunStatus(self.number(id), title, time.monotonic())

    def advance(self, id: str, position: Position) -> None:
        run, now, share = self._running[id], time.monotonic(), position.share_done
        since, before = first = run.first or (now, share)
        ends = now + (1 - share) * (now - since) / (share - before) if share > before else None
        self._running[id] = replace(run, position=position, first=first, ends=ends)

    def interrupt(self, id: str) -> None:
        self._running.pop(id, None)

    def end(self, id: str) -> None:
        self._ended += 1
        if (run := self._running.pop(id, None)) and run.position:
            self._seconds.append(time.monotonic() - run.started)

    def status(self) -> Status:
        """A waiting run is expected to take as long as the mean of those that have ended or are under way."""
        now, running = time.monotonic(), tuple(self._running.values())
        done = min(self._done_before + self._ended, self.runs - len(running))
        paced = [(run.started, run.ends) for run in running if run.ends]
        ends = None
        if seconds := [*self._seconds, *(end - start for start, end in paced)]:
            left = [max(end - now, 0) for _, end in paced]
            left += [fmean(seconds)] * (self.runs - done - len(paced))
            ends = min(now + max([*left, sum(left) / self.concurrent]), self._deadline)
        return Status(self.runs, done, running, now, ends)

    @contextmanager
    def displaying(self, display: Display | None) -> Iterator[None]:
        """Show the status during the block, by default in the log. A thread does it, since the driver is often busy."""
        show, over = display or LogDisplay(), threading.Event()

        def refresh() -> None:
            while not over.wait(_REFRESH_SECONDS):
                show(self.status())

        (thread := threading.Thread(target=refresh, daemon=True)).start()
        try:
            yield
        finally:
            over.set()
            thread.join()
