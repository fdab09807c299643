"""GDD's speed on named aspects, in each number format."""

from collections.abc import Iterator
from functools import partial

from benchmarks.formats import in_each_format
from benchmarks.pair_classifier import pair_prediction
from benchmarks.peer import fastest, judges
from benchmarks.timing import Row, in_turn, outside_the_encoder, spread
from benchmarks.workload import Workload, count_aspects, raw_records


def measure(work: Workload) -> Iterator[Row]:
    sentences, predictors = work.train[: 3 * work.size], in_each_format(work, work.bundle())
    records = raw_records(sentences)
    with judges(work, "judging") as peers:
        times = in_turn(
            {name: partial(predictor.predict_batch, records) for name, predictor in predictors.items()}
            | {name: peer.turn for name, peer in peers.items()}
            | {"pair": pair_prediction(work, sentences)}
        )
    if peers:
        name, pyabsa = fastest(peers, times)
        yield Row(f"PyABSA's {name}, named aspects", spread(pyabsa, " aspects/s"))
    yield Row("Pair classifier, named aspects", spread(count_aspects(sentences) / times["pair"], " aspects/s", 0))
    for name, predictor in predictors.items():
        rates = count_aspects(sentences) / times[name]
        yield Row(f"GDD from raw text, {name}", spread(rates, " aspects/s", 0))
        if peers:
            yield Row("… against PyABSA", spread(rates / pyabsa, "×"))
        yield Row("… against the pair classifier", spread(times["pair"] / times[name], "×", 2))
        yield outside_the_encoder(predictor, records)
