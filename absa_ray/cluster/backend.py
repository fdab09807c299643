"""A model that answers chunks of records, in this process or across the cluster. Only the latter imports Ray."""

import os
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any

from absa_ray.bundle.files import StoredBundle, find_bundle, read_bundle
from absa_ray.inference.journal import Answers
from absa_ray.inference.predictor import Predictor

Work = Callable[[Predictor, Answers], Answers]
Answer = Callable[[Iterator[Answers]], Iterator[Answers]]


def placement(model: object, device: str | None = None, precision: str | None = None) -> tuple[str, str]:
    """The device and precision that are given, or else a loaded model's own, or else cpu and float32."""
    own = (model.device, model.precision) if isinstance(model, Predictor) else ("cpu", "float32")
    return device or own[0], precision or own[1]


class PredictionBackend:
    """One version of a model. Its folder is read once, so `manifest` is of the weights that answer.

    A Predictor answers itself, or else its very weights do. Its device and precision hold unless others are given.
    `cluster`: its settings, or None to answer here.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | StoredBundle | Predictor,
        device: str | None = None,
        precision: str | None = None,
        cluster: Mapping[str, Any] | None = None,
    ) -> None:
        (self.device, self.precision), self._cluster = placement(model, device, precision), cluster
        if not isinstance(model, Predictor | StoredBundle):
            model = read_bundle(find_bundle(model))
        elif isinstance(model, Predictor) and (
            cluster is not None or (self.device, self.precision) != placement(model)
        ):
            model = model.stored()
        self._model, self.manifest = model, model.manifest

    @property
    def identity(self) -> list[str]:
        """Answers that were stored under it may be used again."""
        return [self.manifest.id, self.device, self.precision]

    @cached_property
    def predictor(self) -> Predictor:
        """In this process. Beside a cluster it is on the CPU, since only the workers need have the device."""
        if isinstance(self._model, Predictor):
            return self._model
        if self._cluster is not None:
            return Predictor.of(self._model)
        self._model = Predictor.of(self._model, device=self.device, precision=self.precision)  # frees the bytes
        return self._model

    def answer(self, work: Work, chunks: Iterator[Answers]) -> Iterator[Answers]:
        predictor = self.predictor  # a bundle that does not load fails here, before any node starts
        if self._cluster is None:
            return map(partial(work, predictor), chunks)
        from absa_ray.cluster.prediction import predict_on_cluster

        assert isinstance(self._model, StoredBundle)
        return predict_on_cluster(
            self._model, chunks, self._cluster, device=self.device, precision=self.precision, work=work
        )
