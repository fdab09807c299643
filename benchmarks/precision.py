"""A model's scores in each precision that this hardware supports."""

from collections.abc import Iterator
from contextlib import suppress

import absa_ray
from absa_ray.data.dataset import read_dataset
from absa_ray.evaluation.metrics import split_scores
from absa_ray.inference.precision import PRECISIONS
from absa_ray.inference.predictor import Predictor
from absa_ray.inference.scoring import predict_labelled
from benchmarks.timing import Measurement
from benchmarks.workload import Workload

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
