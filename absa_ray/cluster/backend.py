"""Where a model predicts: in this process, or across the cluster. Only the latter imports Ray."""

import os
from collections.abc import Generator, Iterator, Mapping
from dataclasses import asdict
from functools import cached_property, partial
from typing import Any

from absa_ray.bundle.files import StoredBundle, find_bundle, read_bundle
from absa_ray.inference.journal import Journal, resumable_pass
from absa_ray.inference.prediction import Prediction, Record
from absa_ray.inference.predictor import Predictor
from absa_ray.inference.rows import Chunk
from absa_ray.tasks.outputs import PLAIN, Options


def placement(model: object, device: str | None = None, precision: str | None = None) -> tuple[str, str]:
    """Return the device and precision to use. They default to those of a loaded Predictor, or to cpu and float32."""
    default = (model.device, model.precision) if isinstance(model, Predictor) else ("cpu", "float32")
    return device or default[0], precision or default[1]


class PredictionBackend:
    """Predicts with one model. Its folder is read only once, so `manifest` always matches the weights in use.

    A loaded Predictor keeps its device and precision unless others are given.
    `cluster` holds the cluster's settings, or is None to predict in this process.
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

    @cached_property
    def predictor(self) -> Predictor:
        """The model, loaded in this process. With a cluster it is on the CPU: only the workers need the device."""
        if isinstance(self._model, Predictor):
            return self._model
        if self._cluster is not None:
            return Predictor.of(self._model)
        self._model = Predictor.of(self._model, device=self.device, precision=self.precision)  # frees the StoredBundle
        return self._model

    def run(
        self, chunks: Iterator[Chunk], journal: Journal | None, input_identity: object, options: Options = PLAIN
    ) -> Generator[list[Prediction], None, None]:
        """Yield each chunk's predictions. Reuse those in the journal if the model, options and input are the same."""
        identity = [self.manifest.id, self.device, self.precision, asdict(options), input_identity]
        return resumable_pass(chunks, partial(self._predict, options), journal, identity)

    def _predict(self, options: Options, chunks: Iterator[list[Record]]) -> Iterator[list[Prediction]]:
        predictor = self.predictor  # a bundle that does not load fails here, before any node starts
        if self._cluster is None:
            return (predictor.predictions(chunk, options) for chunk in chunks)
        from absa_ray.cluster.prediction import predict_on_cluster

        assert isinstance(self._model, StoredBundle)
        return predict_on_cluster(
            self._model, chunks, self._cluster, device=self.device, precision=self.precision, options=options
        )
