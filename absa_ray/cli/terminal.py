"""Results go to standard output; progress, warnings and errors go to standard error."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text
from typer import Exit

if TYPE_CHECKING:
    from rich.progress import Progress

    from absa_ray.io.tables import Table

_CONTROLS = {code: "\ufffd" for code in (*range(32), *range(127, 160)) if chr(code) not in "\n\t"}
_LONGEST_UNWRAPPED = 20  # characters


def printable(text: str) -> str:
    """Replace control characters, so that a user's text cannot steer the terminal."""
    return text.translate(_CONTROLS)


class _LogFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        lead = "Warning: " if record.levelno >= logging.WARNING else ""
        return lead + printable(record.getMessage())


class _ToStandardError(logging.Handler):
    """Looks the stream up each time, because a live display replaces it to keep the lines above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # a closed pipe must not end a run
            sys.stderr.write(f"{self.format(record)}\n")
            sys.stderr.flush()


def show_progress() -> None:
    handler = _ToStandardError()
    handler.setFormatter(_LogFormatter())
    logger = logging.getLogger("absa_ray")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)


@contextmanager
def resumable() -> Iterator[None]:
    """On Ctrl-C, say how to resume, and exit with status 130."""
    try:
        yield
    except KeyboardInterrupt:
        logging.getLogger(__name__).info("Interrupted. Repeat the command to resume from here.")
        raise Exit(130) from None


def progress_bar(*, hidden: bool = False) -> "Progress":
    from rich.progress import MofNCompleteColumn, Progress

    return Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True),
        redirect_stdout=False,
        disable=hidden or not sys.stderr.isatty(),
    )


def show_tables(tables: Iterable["Table"], *, stderr: bool = False) -> None:
    console = Console(stderr=stderr, highlight=False)
    if not console.is_terminal:
        console.width = 200
    for table in tables:
        grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for name in table.header:
            grid.add_column(Text(printable(name.replace("_", " "))), overflow="fold")
        if table.rows and max(len(row[0]) for row in table.cells) <= _LONGEST_UNWRAPPED:
            grid.columns[0].no_wrap = True  # a narrow terminal wraps the headers instead of the rows' names
        for row in table.cells:
            grid.add_row(*(Text(printable(cell)) for cell in row))
        console.print(Text(f"\n{printable(table.title)}", style="bold"))
        console.print(grid)
        if table.note:
            console.print(Text(printable(table.note), style="dim"))
