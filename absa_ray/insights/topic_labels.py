"""Fill in a sheet of topics: label a few reviews as `analyze` would."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import pandas as pd

from absa_ray.cluster.backend import PredictionBackend
from absa_ray.data.records import Sentence
from absa_ray.data.topic_sheets import TopicLabels
from absa_ray.errors import UserError
from absa_ray.inference.rows import text_chunks
from absa_ray.inference.topics import OTHER, within_limits
from absa_ray.insights import EMBEDDER
from absa_ray.insights.grouping_file import read_grouping
from absa_ray.insights.mentions import collect, quoted, sides_of
from absa_ray.insights.reviews import READ, Export
from absa_ray.insights.topics import place
from absa_ray.models.encoders.embedder import Embedder
from absa_ray.tasks.classification import CANNOT_EXTRACT
from absa_ray.tasks.outputs import Options


class TopicLabeller:
    def __init__(self, backend: PredictionBackend, topics: Path) -> None:
        if not backend.manifest.config.task.extracts:
            raise UserError(f"--topics needs an extractor, but {CANNOT_EXTRACT}.")
        sides_of(backend.manifest)
        self._backend, self._grouping = backend, read_grouping(topics)
        self.topics = [topic for topic in self._grouping.topics if topic != OTHER]
        if not within_limits(self._grouping.described):
            raise UserError(f"--topics {topics}: it names no topic.")

    def __call__(self, reviews: Sequence[Sentence]) -> list[TopicLabels]:
        manifest, rows = self._backend.manifest, [{"text": one.text, "status": READ, "detail": ""} for one in reviews]
        export, learnt = Export("", pd.DataFrame(rows, dtype=object), {}), bool(manifest.topic_embedder)
        chunks = text_chunks({"text": text} for text in export.texts)
        predictions = chain.from_iterable(self._backend.run(chunks, None, None, Options(topic_vectors=learnt)))
        mentions, embed = quoted(*collect(export, predictions), manifest), Embedder(manifest.topic_embedder or EMBEDDER)
        mentions = place(mentions, embed, self._grouping, learnt=learnt, corrections=manifest.topics)
        labels = {review: frozenset(zip(own["topic"], own["label"])) for review, own in mentions.groupby("review")}
        return [labels.get(review, frozenset()) for review in range(len(reviews))]
