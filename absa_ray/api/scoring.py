"""Score a model, each of a run's retained models, or a file of predictions, on labelled data."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from absa_ray.api.arguments import (
    DataArgument,
    ModelArgument,
    ReadArguments,
    as_flag,
    data_location,
    data_locations,
    log_progress,
)
from absa_ray.bundle.manifest import Manifest, read_manifest
from absa_ray.cluster.backend import PredictionBackend, placement
from absa_ray.data.dataset import WHOLE, ReadOptions, SplitConfig
from absa_ray.data.labels import parse_set
from absa_ray.data.pool import Data, parts_of, read_data
from absa_ray.data.records import USUAL_LABELS, Sentence
from absa_ray.errors import UserError
from absa_ray.evaluation.cautions import cautions
from absa_ray.evaluation.prediction_file import PredictionFile, score_file
from absa_ray.evaluation.slices import by_column
from absa_ray.experiments.store.folder import FULL
from absa_ray.experiments.store.retained import retained_models
from absa_ray.inference import scoring
from absa_ray.inference.devices import hardware, open_device
from absa_ray.inference.predictor import Predictor
from absa_ray.inference.scoring import Evaluation
from absa_ray.io.tables import Table, TabularResult
from absa_ray.reports.scores import evaluation_rows, evaluation_tables
from absa_ray.reports.transfer import transfer_tables

log = logging.getLogger(__name__)


class Scores(TabularResult):
    """The result of `evaluate`. `scores` is what `evaluate --json` prints."""

    def __init__(self, scores: Evaluation | list[Evaluation], summary: list[Table]) -> None:
        self.scores, self.summary = scores, summary

    @property
    def frame(self) -> Any:
        """A DataFrame with a row for each model and data set, and scores from 0 to 1."""
        import pandas as pd

        every = self.scores if isinstance(self.scores, list) else [self.scores]
        return pd.DataFrame([row for result in every for row in evaluation_rows(result)])


def _read(sources: Sequence[str], manifest: Manifest, given: ReadArguments) -> Data:
    label_set = parse_set(given.label_set, given.ordered) or manifest.label_set
    data = read_data(sources, ReadOptions(as_flag(given.columns), as_flag(given.labels), label_set))
    data = manifest.config.task.select(data)
    data.require_valid(skip_invalid=given.skip_invalid)
    return data


def read_gold(sources: Sequence[str], split: str | None, given: ReadArguments) -> tuple[str, str, list[Sentence]]:
    """Return the data's name, the split's name and its sentences. The default is test, or all of a single file."""
    label_set = parse_set(given.label_set, given.ordered) or USUAL_LABELS
    data = read_data(sources, ReadOptions(as_flag(given.columns), as_flag(given.labels), label_set))
    data.require_valid(skip_invalid=given.skip_invalid)
    splits = [split or (WHOLE if WHOLE in part.files else "test") for part in parts_of(data)]
    sentences = [one for part, own in zip(parts_of(data), splits) for one in part.sentences_in(own, SplitConfig())]
    return data.name, "+".join(dict.fromkeys(splits)), sentences


def _evaluate_file(
    path: Path, sources: Sequence[str], split: str | None, columns: Sequence[str], given: ReadArguments
) -> Scores:
    name, split, gold = read_gold(sources, split, given)
    slices = {column: by_column(gold, column) for column in columns}
    scored = score_file(PredictionFile(path, gold[0].label_set, as_flag(given.labels)), gold)
    warnings = scored.warnings + cautions("The scored split", scored.scores)
    for warning in warnings:
        log.warning("%s", warning)
    about = {"data": name, "split": split, "warnings": warnings, "missing": scored.missing, "model": scored.name}
    unknown = dict.fromkeys(("version", "encoder", "parser", "seed", "hardware", "precision"))
    result: Any = {**scoring.with_columns(scored.scores, scored.predictions, slices), **about, **unknown}
    return Scores(result, evaluation_tables(result if scored.extracts else _without_extraction(result)))


def _without_extraction(scores: Any) -> Any:
    parts = (
        {"by_data": {name: _without_extraction(part) for name, part in scores["by_data"].items()}}
        if "by_data" in scores
        else {}
    )
    return {key: value for key, value in scores.items() if key != "extraction"} | parts


def evaluate(
    model: ModelArgument | None = None,
    data: DataArgument = None,
    *,
    predictions: DataArgument = None,
    split: str | None = None,
    by: str | Sequence[str] | None = None,
    each: bool = False,
    device: str | None = None,
    precision: str | None = None,
    **options: Any,
) -> Scores:
    """Score a model, or a file or DataFrame of `predictions`, on labelled data.

    Several data sets are scored together and one by one. `by` names columns of the data by which to slice the scores.
    With `each`, every model that a run has retained is scored on every data set.
    `device` and `precision` are by default a loaded model's own, or else cpu and float32.
    `options` mean the same as the flags: columns, labels, label_set, ordered and skip_invalid.
    """
    log_progress()
    given, (device, precision) = ReadArguments(**options), placement(model, device, precision)
    if not (sources := data_locations(data)):
        raise UserError("evaluate needs labelled data: give a data set's name, a path or a DataFrame.")
    columns = [by] if isinstance(by, str) else list(by or ())
    if (model is None) == (predictions is None):
        raise UserError("Give either a model or --predictions FILE to score.")
    if each and (columns or model is None):
        raise UserError("--each scores the models of an output folder, so it takes neither --predictions nor --by.")
    if model is None:
        return _evaluate_file(Path(data_location(predictions)).expanduser(), sources, split, columns, given)
    machine = hardware(open_device(device))

    def score(predictor: Predictor, dataset: Data) -> Evaluation:
        return {**scoring.evaluate(predictor, dataset, split, columns), "hardware": machine, "precision": precision}

    if not each:
        backend = PredictionBackend(model, device, precision)
        dataset = _read(sources, backend.manifest, given)
        result = score(backend.predictor, dataset)
        return Scores(result, evaluation_tables(result))

    models: list[tuple[ModelArgument, str, str]]  # each with the data that it was trained on, and its arm
    if isinstance(model, Predictor):
        models, manifest = [(model, model.manifest.data.name, FULL)], model.manifest
    else:
        retained = retained_models(os.fspath(model))
        models = [(one.bundle.location, one.data, one.arm) for one in retained]
        manifest = read_manifest(retained[0].bundle)
    datasets, results = [_read([source], manifest, given) for source in sources], list[Evaluation]()
    if len({dataset.name for dataset in datasets}) < len(datasets):
        raise UserError("Two data sets have the same name. Give each once, or rename a file.")
    for one, trained_on, arm in models:
        predictor = PredictionBackend(one, device, precision).predictor
        results += [{**score(predictor, dataset), "trained_on": trained_on, "arm": arm} for dataset in datasets]
    return Scores(results, transfer_tables(results))
