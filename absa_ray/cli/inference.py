"""evaluate, predict and analyze. None needs a Ray cluster."""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from absa_ray.cli.options import DATA_HELP, AsJson, Columns, Device, Labels, Model, Precision, SkipInvalid
from absa_ray.cli.terminal import resumable, show_tables
from absa_ray.errors import UserError
from absa_ray.insights import EMBEDDER

Distributed = Annotated[bool, Option("--distributed", help="Spread the work with Ray Data.")]
ClusterSettings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="With --distributed: nodes or wait_minutes.")
]


def evaluate(
    model: Model,
    data: Annotated[list[str], Option(help=f"{DATA_HELP} Several are scored together and one by one.")],
    split: Annotated[str | None, Option(help="train, dev, test or all. Test by default; all of a new file.")] = None,
    as_json: AsJson = False,
    device: Device = "cpu",
    precision: Precision = "float32",
    columns: Columns = None,
    labels: Labels = None,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Score a model on labelled data."""
    from absa_ray.data.dataset import ReadOptions
    from absa_ray.data.pool import read_data
    from absa_ray.inference.bundle import find_bundle, read_manifest
    from absa_ray.inference.devices import hardware, open_device
    from absa_ray.inference.predictor import Predictor
    from absa_ray.reporting.scores import score_tables
    from absa_ray.training import evaluation
    from absa_ray.training.tasks import task_of

    dataset = read_data(data, ReadOptions(columns, labels))
    dataset = task_of(read_manifest(find_bundle(model)).config.model.name).select(dataset)
    dataset.require_valid(skip_invalid=skip_invalid)
    result = evaluation.evaluate(Predictor.load(model, device=device, precision=precision), dataset, split)
    result |= {"hardware": hardware(open_device(device)), "precision": precision}
    if as_json:
        print(json.dumps(result, indent=1))
    else:
        facts = ("model", "encoder", "parser", "seed", "hardware", "precision")
        note = "; ".join(f"{name} {result[name]}" for name in facts)
        show_tables(score_tables(result, f"{dataset.name}, {result['split']}", f"Of {note}."))


def predict(
    model: Model,
    file: Annotated[Path, Argument(help="Texts, with or without aspects, in any format that is read.")],
    out: Annotated[Path | None, Option(help="A .jsonl, .csv, .xlsx or .parquet file; else standard output.")] = None,
    aspects: Annotated[list[str] | None, Option(metavar="A,B", help="Judge these words wherever they occur.")] = None,
    explain: Annotated[bool, Option("--explain", help="Add what the model attended to, word by word.")] = False,
    summary: Annotated[bool, Option("--summary", help="Tabulate sentiment by aspect term.")] = False,
    distributed: Distributed = False,
    device: Device = "cpu",
    precision: Precision = "float32",
    columns: Columns = None,
    settings: ClusterSettings = None,
) -> None:
    """Judge a file's aspects, or find them, row by row and in order. A bad row gets an `error`; the rest go on."""
    from absa_ray.cli.predict import Job, predict_file
    from absa_ray.data.cleaning import clean

    cluster = _cluster(distributed, settings)
    terms = tuple(term for given in aspects or () for part in given.split(",") if (term := clean(part).text))
    if aspects and not terms:
        raise UserError("--aspects names no word. Write them as in --aspects sound,price")
    job = Job(model, file, columns, explain, device, precision, terms)
    with resumable() if out else nullcontext():
        predict_file(job, out, summary=summary, cluster=cluster)


def analyze(
    model: Model,
    file: Annotated[Path, Argument(help="An export of reviews, in any format that is read.")],
    out: Annotated[Path, Option(help="The folder for the page, the workbook and the tables.")] = Path("insights"),
    by: Annotated[str | None, Option(metavar="COLUMN", help="Compare its groups, such as products.")] = None,
    date: Annotated[str | None, Option(metavar="COLUMN", help="Follow the topics month by month.")] = None,
    date_order: Annotated[str | None, Option(help="day-first, month-first or year-first, if in doubt.")] = None,
    stars: Annotated[str | None, Option(metavar="COLUMN", help="The ratings, if not named stars or rating.")] = None,
    topics: Annotated[Path | None, Option(help="An edited grouping.csv, or your own topics, a name a line.")] = None,
    embedder: Annotated[
        str, Option(help="The sentence encoder that groups terms: a name on Hugging Face, or a folder.")
    ] = EMBEDDER,
    distributed: Distributed = False,
    device: Device = "cpu",
    precision: Precision = "float32",
    columns: Columns = None,
    settings: ClusterSettings = None,
) -> None:
    """Turn raw reviews into findings: what customers talk about, what they dislike, and what is changing."""
    from absa_ray.cli.analyze import analyze_file
    from absa_ray.cli.predict import Job
    from absa_ray.insights.reviews import Breakdown

    job, breakdown = Job(model, file, columns, False, device, precision), Breakdown(by, date, date_order, stars)
    with resumable():
        analyze_file(job, out, breakdown, topics=topics, embedder=embedder, cluster=_cluster(distributed, settings))


def _cluster(distributed: bool, settings: list[str] | None) -> list[str] | None:
    if settings and not distributed:
        raise UserError("--set describes a cluster. Add --distributed, or leave it out.")
    return settings or [] if distributed else None
