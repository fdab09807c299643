"""GDD's speed on named aspects, in each precision."""

from collections.abc import Iterator
from functools import partial

from benchmarks.pair_classifier import pair_prediction
from benchmarks.peer import fastest, pyabsa_classifiers
from benchmarks.precision import in_each_precision
from benchmarks.timing import Measurement, in_turn, spread, time_outside_encoder
from benchmarks.workload import Workload, count_aspects, raw_records


def measure(work: Workload) -> Iterator[Measurement]:
    sentences, predictors = work.train[: 3 * work.size], in_each_precision(work, work.bundle())
    records = raw_records(sentences)
    with pyabsa_classifiers(work, "classification") as peers:
        times = in_turn(
            {name: partial(predictor.predict_batch, records) for name, predictor in predictors.items()}
            | {name: peer.turn for name, peer in peers.items()}
            | {"pair": pair_prediction(work, sentences)}
        )
    if peers:
        name, pyabsa = fastest(peers, times)
        yield Measurement(f"PyABSA's {name}, named aspects", spread(pyabsa, " aspects/s"))
    yield Measurement(
        "Pair classifier, named aspects", spread(count_aspects(sentences) / times["pair"], " aspects/s", 0)
    )
    for name, predictor in predictors.items():
        rates = count_aspects(sentences) / times[name]
        yield Measurement(f"GDD from raw text, {name}", spread(rates, " aspects/s", 0))
        if peers:
            yield Measurement("… against PyABSA", spread(rates / pyabsa, "×"))
        yield Measurement("… against the pair classifier", spread(times["pair"] / times[name], "×", 2))
        yield time_outside_encoder(predictor, records)
