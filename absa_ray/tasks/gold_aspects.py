"""Classify the gold aspects of a split in the same pass of the encoder that extracts from it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from absa_ray.data.records import Sentence, Span
from absa_ray.models.base import to_device
from absa_ray.models.extractor.base import Tagging
from absa_ray.tasks.decoding import AnyExtractor
from absa_ray.tasks.forward import prediction_batches
from absa_ray.text.windows import Window, windows


class GoldAspects:
    """Collects the logits of one pass. The model never sees a gold label."""

    def __init__(self, model: AnyExtractor, sentences: Sequence[Sentence]) -> None:
        self.model, first = model, 0
        self.unclassified: dict[tuple[int, tuple[Span, ...]], list[Window]] = {}  # by text and words' offsets
        for at, sentence in enumerate(one.for_classification() for one in sentences):
            for window in windows(sentence, model.per_sentence):
                numbered = replace(window.unlabelled(), aspects=tuple(first + index for index in window.aspects))
                self.unclassified.setdefault((at, window.spans), []).append(numbered)
            first += len(sentence.aspects)
        self._logits = np.zeros((first, len(model.labels)), np.float32)

    def classify(self, indices: Sequence[int], tagged: Sequence[Window], tagging: Tagging) -> None:
        """Classify the aspects whose context is one of the windows `tagged`, which are of the texts at `indices`."""
        keys = ((at, window.spans) for at, window in zip(indices, tagged))
        parts = [(row, window) for row, key in enumerate(keys) for window in self.unclassified.pop(key, ())]
        for members in prediction_batches([window for _, window in parts], self.model.device):
            rows, group = zip(*(parts[at] for at in members))
            logits = self.model.classify_tagged(tagging, rows, group, False).logits
            self._logits[[at for window in group for at in window.aspects]] = logits.float().cpu().numpy()

    def logits(self) -> np.ndarray:
        """Return all logits, after a pass for any aspect with a context of its own, as across two sentences."""
        for (at, _), [window, *_] in list(self.unclassified.items()):
            prepared = self.model.prepare_tagging([replace(window, targets=(), labels=(), aspects=())])
            self.classify([at], [window], self.model.tag(to_device(prepared, self.model.device)))
        return self._logits
