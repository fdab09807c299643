"""A model's scores and speed in each precision that this hardware supports."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import torch

import absa_ray
from absa_ray.data.dataset import read_dataset
from absa_ray.data.problems import counted
from absa_ray.data.records import Sentence
from absa_ray.evaluation.metrics import split_scores
from absa_ray.inference.precision import PRECISIONS
from absa_ray.inference.predictor import Predictor
from absa_ray.inference.scoring import predict_labelled
from benchmarks.timing import Measurement, in_turn, spread
from benchmarks.workload import Workload, raw_records

_ASPECTS = 2500


def in_each_precision(work: Workload, model: str) -> dict[str, Predictor]:
    found = {"float32": absa_ray.load(model, device=str(work.device))}
    for precision in PRECISIONS[1:]:
        with suppress(absa_ray.UserError):
            found[precision] = absa_ray.load(model, device=str(work.device), precision=precision)
    return found


def title(predictor: Predictor) -> str:
    facts = predictor.manifest.provenance()
    return f"`{facts['model']}` on {facts['encoder'].rpartition('/')[2]}"


def measure(work: Workload) -> Iterator[Measurement]:
    """Score on another data set's training split, so that no precision is chosen on a test split."""
    if not (models := [*filter(None, [work.model]), *work.extractors]):
        yield Measurement("Scores in each precision", "not measured: give --model or --extractor")
        return
    offered = read_dataset(work.unseen).for_classification().files["train"].sentences
    for model in models:
        predictors = in_each_precision(work, model)
        known, sentences, count = predictors["float32"].manifest.seen(offered), [], 0
        for sentence in (one for one, seen in zip(offered, known) if not seen):
            if count < _ASPECTS:
                sentences.append(sentence)
                count += len(sentence.aspects)
        for name, predictor in predictors.items():
            scores = split_scores(sentences, predict_labelled(predictor, sentences))
            figures = [scores["accuracy"], scores["macro_f1"], scores.get("extraction", {}).get("labelled_f1")]
            shown = " / ".join(f"{100 * figure:.2f}" for figure in figures if figure is not None)
            yield Measurement(f"{title(predictor)}, {name}, on {scores['n']:,} unseen aspects of {work.unseen}", shown)
        yield from _speeds(predictors, sentences[: 5 * work.size])


def _speeds(predictors: dict[str, Predictor], sentences: list[Sentence]) -> Iterator[Measurement]:
    """Time whole predictions from raw text, on one thread as a cluster's worker has, and on all."""
    extracts, most = predictors["float32"].finds_aspects, torch.get_num_threads()
    records = [{"text": one.text} for one in sentences] if extracts else raw_records(sentences)
    for threads in dict.fromkeys([1, most]):
        torch.set_num_threads(threads)
        times = in_turn({name: partial(predictor.predict_batch, records) for name, predictor in predictors.items()})
        for name in list(times)[1:]:
            gain = spread(times["float32"] / times[name], "×", 2)
            yield Measurement(f"… speed in {name} against float32, on {counted(threads, 'thread')}", gain)
