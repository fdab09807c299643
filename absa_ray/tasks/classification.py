"""The task of classifying the sentiment of aspects that the caller names."""

from collections.abc import Sequence
from typing import Any

from absa_ray.data.pool import Data
from absa_ray.data.records import Sentence
from absa_ray.errors import UserError
from absa_ray.evaluation.metrics import ACCURACY, MACRO_F1
from absa_ray.tasks.base import Task
from absa_ray.tasks.outputs import Hooks, ModelOutput, Options
from absa_ray.text.windows import Window, windows

CANNOT_EXTRACT = (
    "this model classifies the aspects that you name, and cannot extract them. "
    "To get one that can, run `absa-ray train general-small`, or train `extract-small` on your own data"
)


class Classification(Task):
    name = "classifies named aspects"
    extracts = False
    objective = MACRO_F1
    metrics = (ACCURACY, MACRO_F1)

    def select(self, data: Data) -> Data:
        return data.for_classification()

    def check(self, name: str, train: Sequence[Sentence], dev: Sequence[Sentence]) -> None:
        """Any labelled aspects will do."""

    def windows(self, sentences: Sequence[Sentence], per_sentence: bool = False) -> list[Window]:
        return [window for sentence in sentences for window in windows(sentence, per_sentence)]

    def weight(self, window: Window) -> int:
        return len(window.targets)

    def extract(self, model: Any, sentences: Sequence[Sentence], options: Options, hooks: Hooks) -> list[ModelOutput]:
        raise UserError(f"No aspects are given, and {CANNOT_EXTRACT}.")
