"""The `absa-ray` command. Each command imports what it needs when it runs, so that --help is instant."""

import atexit
import gc
import os
import signal
import sys
from typing import NoReturn

import typer

from absa_ray.cli import data, experiments, inference, serve
from absa_ray.cli.options import Command
from absa_ray.cli.terminal import printable, show_progress
from absa_ray.errors import UserError

app = typer.Typer(
    help="Search, train, ablate and serve aspect-based sentiment models on Ray.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    experiments.tune,
    experiments.train,
    experiments.ablate,
    experiments.report,
    inference.evaluate,
    inference.predict,
    inference.analyze,
    serve.serve,
):
    app.command()(command)
app.add_typer(serve.models, name="models")
app.add_typer(data.data, name="data")
app.add_typer(data.parser, name="parser")
for group in (app, serve.models, data.data, data.parser):
    for registered in group.registered_commands:
        registered.cls = Command


def main(command: str | None = None) -> NoReturn:
    """`command` is set by the `python -m` entry points."""
    show_progress()
    atexit.register(gc.freeze)  # on its way out, Python would spend seconds collecting torch's and Ray's objects
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # `ray job stop` and containers send it
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app([command, *sys.argv[1:]] if command else None, prog_name="absa-ray")
    except (UserError, OSError) as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
    sys.exit(0)
