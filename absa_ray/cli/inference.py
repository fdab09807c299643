"""evaluate and predict. Neither needs a Ray cluster."""

import json
import logging
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from absa_ray.cli.options import DATA_HELP, AsJson, Columns, Device, Labels, Model, Precision, SkipInvalid
from absa_ray.cli.terminal import show_tables
from absa_ray.errors import UserError

log = logging.getLogger(__name__)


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
    from absa_ray.inference.devices import hardware, open_device
    from absa_ray.inference.predictor import Predictor
    from absa_ray.reporting.scores import score_tables
    from absa_ray.training import evaluation

    dataset = read_data(data, ReadOptions(columns, labels))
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
    file: Annotated[Path, Argument(help="Texts and their aspects, in any format that is read.")],
    out: Annotated[Path | None, Option(help="A .jsonl, .csv or .parquet file. Standard output by default.")] = None,
    explain: Annotated[bool, Option("--explain", help="Add what the model attended to, word by word.")] = False,
    summary: Annotated[bool, Option("--summary", help="Tabulate sentiment by aspect term.")] = False,
    distributed: Annotated[bool, Option("--distributed", help="Spread the work with Ray Data.")] = False,
    device: Device = "cpu",
    precision: Precision = "float32",
    columns: Columns = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="With --distributed: nodes or wait_minutes.")
    ] = None,
) -> None:
    """Classify the aspects in a file, row by row and in order. A bad row gets an `error`; the rest go on."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from absa_ray.data.readers import rows
    from absa_ray.inference.bundle import find_bundle, read_bundle
    from absa_ray.inference.files import InputFile, predict_chunk
    from absa_ray.inference.predictor import Predictor
    from absa_ray.reporting import outputs

    if settings and not distributed:
        raise UserError("--set describes a cluster. Add --distributed, or leave it out.")
    if out:
        outputs.check_target(out, file)
    source = InputFile(file, rows.Columns.parse(columns))
    if distributed:
        from absa_ray.cluster.prediction import predict_on_cluster
        from absa_ray.experiments.definition import parse_settings

        bundle = read_bundle(find_bundle(model))
        predictor = Predictor.of(bundle)  # a bundle that does not load fails here, before any node starts
        answered = predict_on_cluster(
            bundle, source.chunks(), parse_settings(settings or []), device=device, precision=precision, explain=explain
        )
    else:
        predictor = Predictor.load(model, device=device, precision=precision)
        answered = (predict_chunk(predictor, chunk, explain=explain) for chunk in source.chunks())

    terms, faulty = outputs.TermSummary(predictor.labels), 0
    bar = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True),
        redirect_stdout=False,
        disable=not sys.stderr.isatty() or (out is None and sys.stdout.isatty()),
    )
    with (
        outputs.writer(out, outputs.output_types(source.types, predictor.labels, explain=explain)) as write,
        bar,
    ):
        task = bar.add_task("Rows", total=source.rows)
        for records in answered:
            write(records)
            faulty += sum(any("error" in part for part in (record, *record["aspects"])) for record in records)
            if summary:
                terms.add(records)
            bar.advance(task, len(records))
    if faulty:
        log.warning("%d of %d rows have an `error`.", faulty, source.rows)
    if summary:
        show_tables([terms.table()], stderr=out is None)
