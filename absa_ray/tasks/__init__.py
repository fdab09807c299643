"""A task owns what is particular to a kind of prediction: its training data, its decoding and its metrics.

A model declares its task in `Model.task`. All other code asks the task, and never which class a model is.
"""

from absa_ray.models.registry import model_class
from absa_ray.tasks.base import SplitOutput, Task
from absa_ray.tasks.classification import Classification
from absa_ray.tasks.extraction import Extraction

__all__ = ["CLASSIFICATION", "EXTRACTION", "TASKS", "SplitOutput", "Task", "task_of"]

CLASSIFICATION, EXTRACTION = Classification(), Extraction()
TASKS: dict[str, Task] = {"classification": CLASSIFICATION, "extraction": EXTRACTION}


def task_of(model_name: str) -> Task:
    return TASKS[model_class(model_name).task]
