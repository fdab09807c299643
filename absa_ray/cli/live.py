"""Live progress in a terminal: a bar for each run that is under way, and one for the whole command."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from absa_ray.cli.terminal import printable
from absa_ray.experiments.status import Display, Status

_BAR_WIDTH = 12


def _bars(status: Status) -> Table:
    rows = [
        (run.title, run.position.share_done if run.position else 0, str(run.position or "starting"), run.ends)
        for run in status.running
    ]
    if status.runs > 1 or not rows:
        share = (status.done + sum(row[1] for row in rows)) / max(status.runs, 1)
        idle = "" if rows else f", {status.idle}"
        rows.insert(0, ("All runs", share, f"{status.done} of {status.runs} done{idle}", status.ends))
    grid = Table.grid(padding=(0, 1))
    for wraps in (True, False, True, False):
        grid.add_column(no_wrap=not wraps)
    for title, share, facts, ends in rows:
        grid.add_row(Text(printable(title)), ProgressBar(1, share, _BAR_WIDTH), Text(facts), Text(status.left(ends)))
    return grid


@contextmanager
def live_display() -> Iterator[Display | None]:
    """Yield a display that redraws below the log. Without a terminal, yield None, which means timed log lines."""
    if not (console := Console(stderr=True)).is_interactive:
        yield None
        return
    with Live(Text(), console=console, auto_refresh=False, transient=True, redirect_stdout=False) as live:
        yield lambda status: live.update(_bars(status), refresh=True)
