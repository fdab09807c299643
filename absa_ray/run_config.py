"""Everything that decides what one run learns."""

from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, SerializeAsAny, field_validator, model_validator

from absa_ray.config import Settings
from absa_ray.data.dataset import SplitConfig
from absa_ray.models.base import ModelConfig
from absa_ray.models.registry import model_class
from absa_ray.tasks import Task, task_of


class SourceMix(Settings):
    """How much an epoch uses of one data set in a pool. A share above 1 repeats its windows."""

    complaints: float = Field(1, gt=0, le=10)  # the share of the windows that have a complaint
    others: float = Field(1, gt=0, le=10)
    aspects: bool = True  # whether it teaches which words are aspects; data sets disagree on "this laptop"


class TrainConfig(Settings):
    epochs: PositiveInt = 5
    keep: Literal["best", "last"] = "best"  # which epoch is saved: the best on dev, or the last
    patience: PositiveInt = 3  # with keep=best, stop after this many epochs without a better dev score
    batch_size: PositiveInt = 16  # windows per step, summed over all workers
    optimizer: Literal["adamw", "adam"] = "adamw"  # with adam, weight_decay is L2 in the gradient
    learning_rate: PositiveFloat = 3e-4
    encoder_learning_rate: PositiveFloat = 3e-5  # for pretrained weights
    layer_decay: float = Field(1, gt=0, le=1)  # an encoder layer's learning rate over that of the next layer up
    label_smoothing: float = Field(0, ge=0, lt=1)
    loss_count: Literal["batch", "fixed"] = "batch"  # the loss's divisor: this batch's aspects, or a mean batch's
    weight_decay: float = Field(0.01, ge=0)
    schedule: Literal["linear", "constant"] = "linear"
    warmup: float = Field(0.1, ge=0, lt=1)  # the share of steps in which the linear schedule rises
    clip: PositiveFloat | None = 1.0
    average: float | None = Field(None, gt=0, lt=1)  # the decay per step of a moving average of the weights
    precision: Literal["auto", "float32", "bfloat16"] = "float32"
    temperature: PositiveFloat | None = None  # calibrates a run that has no dev split to fit one on
    confidence: tuple[PositiveFloat, float] | None = None  # likewise, Platt's slope and intercept for extraction
    opinion_confidence: tuple[PositiveFloat, float] | None = None  # and for unnamed opinions
    mix: dict[str, SourceMix] = {}  # by the name of a data set in the pool
    parent_rate: PositiveFloat = 0.5  # with `init`, the factor on `encoder_learning_rate`
    parent_share: float = Field(0.1, ge=0, lt=1)  # with `init`, the parent's share in the saved weights
    teacher_passes: PositiveFloat = 3  # passes over the teacher's texts in the whole run; at most one per epoch


class PinnedModel(Settings):
    """A run's parent or teacher. Only its id is stored and identifies the run, so its folder may move."""

    model: str = Field("", exclude=True)
    id: str


class Teacher(PinnedModel):
    texts: str = Field("", exclude=True)
    content: str  # the checksum of `texts`
    columns: str | None = None
    device: str = "cpu"
    precision: str = "float32"


class RunConfig(Settings):
    model: SerializeAsAny[ModelConfig]
    train: TrainConfig = TrainConfig()
    split: SplitConfig = SplitConfig()
    parser: str = "auto"
    seed: int = Field(0, ge=0, lt=2**31)
    init: PinnedModel | None = None
    teacher: Teacher | None = None

    @property
    def task(self) -> Task:
        return task_of(self.model.name)

    @property
    def reference_models(self) -> dict[str, PinnedModel]:
        """The run's parent and teacher, if it has them, under "parent" and "teacher"."""
        return {role: one for role, one in (("parent", self.init), ("teacher", self.teacher)) if one}

    @field_validator("model", mode="before")
    @classmethod
    def _of_the_named_model(cls, value: Any) -> Any:
        if isinstance(value, dict) and isinstance(value.get("name"), str):
            return model_class(value["name"]).config_class.model_validate(value)
        return value

    @model_validator(mode="after")
    def _folds_describe_the_saved_model(self) -> Self:
        if self.split.train_on_dev and self.split.folds > 1 and self.train.keep != "last":
            raise ValueError("train_on_dev keeps the last epoch, so the folds must too: set train.keep=last")
        return self
