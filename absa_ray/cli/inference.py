"""The commands that run a trained model: evaluate, predict, analyze and suggest. None needs a Ray cluster."""

import json
import logging
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from absa_ray.cli.options import (
    DATA_HELP,
    MODEL_HELP,
    AsJson,
    By,
    Columns,
    Device,
    Distributed,
    LabelNames,
    Labels,
    Model,
    Ordered,
    Precision,
    SetCluster,
    SkipInvalid,
    cluster_settings,
)
from absa_ray.cli.terminal import printable, progress_bar, resumable, show_tables

log = logging.getLogger(__name__)

Stars = Annotated[
    str | None, Option(metavar="COLUMN", help="The column of ratings, unless it is named stars or rating.")
]


def _api_arguments(context: Context) -> dict[str, Any]:
    """Name a command's arguments as its function in `absa_ray.api` does."""
    arguments = dict(context.params)
    cluster = cluster_settings(arguments.pop("distributed"), arguments.pop("settings"))
    return {"reviews": arguments.pop("file"), "cluster": cluster, **arguments}


def evaluate(
    context: Context,
    data: Annotated[list[str], Option(help=f"{DATA_HELP} Several are scored together and one by one.")],
    model: Annotated[str | None, Argument(help=f"{MODEL_HELP} Leave it out with --predictions.")] = None,
    predictions: Annotated[
        Path | None, Option(metavar="FILE", help="Score this file of another system's predictions, not a model.")
    ] = None,
    by: By = None,
    split: Annotated[
        str | None,
        Option(help="train, dev, test or all. The default is test, or all for a file that the model has not seen."),
    ] = None,
    each: Annotated[
        bool, Option("--each", help="Score every model that the run retained, and show the mean ± standard deviation.")
    ] = False,
    as_json: AsJson = False,
    device: Device = "cpu",
    precision: Precision = "float32",
    columns: Columns = None,
    labels: Labels = None,
    label_set: LabelNames = None,
    ordered: Ordered = False,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Score a model, or a file of predictions, on labelled data."""
    from absa_ray import api

    scores = api.evaluate(**{name: value for name, value in context.params.items() if name != "as_json"})
    if as_json:
        print(json.dumps(scores.scores, indent=1))
    else:
        show_tables(scores.summary)


def predict(
    context: Context,
    model: Model,
    file: Annotated[Path, Argument(help="Texts, with or without aspects, in any supported format.")],
    out: Annotated[
        Path | None, Option(help="A .jsonl, .csv, .xlsx or .parquet file. The default is standard output.")
    ] = None,
    aspects: Annotated[
        list[str] | None, Option(metavar="A,B", help="Classify these words wherever they occur.")
    ] = None,
    topics: Annotated[
        Path | None, Option(help="Place each aspect and opinion under one of this file's topics, one on each line.")
    ] = None,
    explain: Annotated[bool, Option("--explain", help="Add what the model attended to, word by word.")] = False,
    figures: Annotated[
        Path | None,
        Option(metavar="DIR", help="Explain, and draw the weights and attention matrices into this folder."),
    ] = None,
    summary: Annotated[bool, Option("--summary", help="Tabulate sentiment by aspect term.")] = False,
    distributed: Distributed = False,
    device: Device = "cpu",
    precision: Precision = "float32",
    columns: Columns = None,
    settings: SetCluster = None,
) -> None:
    """Classify a file's aspects, or extract them, row by row. A bad row gets an `error`, and the rest go on."""
    from absa_ray import api

    arguments: dict[str, Any] = {**_api_arguments(context), "out": out or sys.stdout}
    with resumable() if out else nullcontext(), progress_bar(hidden=not out and sys.stdout.isatty()) as bar:
        predicted = api.predict(progress=partial(bar.track, description="Rows"), **arguments)
    show_tables(predicted.summary, stderr=out is None)


def analyze(
    context: Context,
    model: Model,
    file: Annotated[Path, Argument(help="An export of reviews, in any supported format.")],
    out: Annotated[Path, Option(help="The folder for the page, the workbook and the tables.")] = Path("insights"),
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Compare the groups in this column, such as products.")
    ] = None,
    date: Annotated[
        str | None, Option(metavar="COLUMN", help="The column of dates, to see what is getting worse.")
    ] = None,
    date_order: Annotated[
        str | None, Option(help="day-first, month-first or year-first, for dates that could be read in several ways.")
    ] = None,
    stars: Stars = None,
    topics: Annotated[
        Path | None, Option(help="An edited grouping.csv, or a file of your own topics with one name on each line.")
    ] = None,
    checked: Annotated[
        Path | None,
        Option(
            metavar="SHEET", help="Correct the topics' shares with a checked sheet from `suggest --random --topics`."
        ),
    ] = None,
    embedder: Annotated[
        str | None,
        Option(help="The sentence encoder for topics: a name or a folder. The default is the model's own, or MiniLM."),
    ] = None,
    keep_other_languages: Annotated[
        bool, Option("--keep-other-languages", help="Count reviews in a language that the model has not learnt.")
    ] = False,
    distributed: Distributed = False,
    device: Device = "cpu",
    precision: Precision = "float32",
    columns: Columns = None,
    settings: SetCluster = None,
) -> None:
    """Turn raw reviews into findings: what to fix first, which product draws complaints, and what is getting worse."""
    from absa_ray import api

    with resumable(), progress_bar() as bar:
        analysis = api.analyze(progress=partial(bar.track, description="Reviews"), **_api_arguments(context))
    show_tables(analysis.summary)
    print("", *map(printable, analysis.remarks), sep="\n")
    log.info(
        "Open %s. To rename or merge problems and topics, edit %s and give it as --topics.",
        analysis.page,
        analysis.grouping,
    )


def suggest(
    context: Context,
    model: Model,
    file: Annotated[Path, Argument(help="Reviews without labels, in any supported format.")],
    out: Annotated[Path, Option(help="A new .xlsx file, or a .json file for Label Studio.")],
    rows: Annotated[int, Option(min=1, help="How many reviews to pick.")] = 100,
    topics: Annotated[
        Path | None, Option(help="Write a row for each review and a column for each of this file's topics.")
    ] = None,
    random: Annotated[
        bool, Option("--random", help="Draw the reviews at random, as `analyze --checked` needs them.")
    ] = False,
    stars: Stars = None,
    skip: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Leave out the reviews in this file. May be repeated.")
    ] = None,
    distributed: Distributed = False,
    device: Device = "cpu",
    precision: Precision = "float32",
    columns: Columns = None,
    settings: SetCluster = None,
) -> None:
    """Pick the reviews to label next, and write them with the model's labels for you to check."""
    from absa_ray import api

    with resumable():
        out, *interface = api.suggest(**_api_arguments(context))
    if interface:
        print(f"In Label Studio, paste {interface[0]} as the labelling interface and import {out}. Export as JSON.")
    else:
        use = "`analyze` as --checked, or to " * bool(topics and random) + "`train` as --data"
        print(f"Correct the rows of {out}, and put an x under `checked` in each. Then give it to {use}.")
