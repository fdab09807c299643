"""A model that answers chunks of records, in this process or across the cluster. Only the latter imports Ray."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from absa_ray.inference.bundle import find_bundle, read_bundle
from absa_ray.inference.journal import Answers
from absa_ray.inference.predictor import Predictor

Work = Callable[[Predictor, Answers], Answers]
Answer = Callable[[Iterator[Answers]], Iterator[Answers]]


@dataclass(frozen=True)
class Answerer:
    model: str
    device: str = "cpu"
    precision: str = "float32"
    cluster: Mapping[str, Any] | None = None  # its settings, or None to answer here

    def load(self, work: Work) -> tuple[Predictor, Answer]:
        if self.cluster is None:
            predictor = Predictor.load(self.model, device=self.device, precision=self.precision)
            return predictor, partial(map, partial(work, predictor))
        from absa_ray.cluster.prediction import predict_on_cluster

        bundle = read_bundle(find_bundle(self.model))
        how: dict[str, Any] = {"device": self.device, "precision": self.precision, "work": work}
        answer = partial(predict_on_cluster, bundle, settings=self.cluster, **how)
        return Predictor.of(bundle), answer  # a bundle that does not load fails here, before any node starts
