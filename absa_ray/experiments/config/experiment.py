"""An experiment: a base config, a search space over it, and arms, which are named variants of the base config."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from absa_ray.cluster.resources import Resources
from absa_ray.config import Overrides, Settings, lookup, override
from absa_ray.data.pool import absolute_paths
from absa_ray.errors import UserError
from absa_ray.experiments.config.parent_and_teacher import without_passwords
from absa_ray.experiments.store.folder import FULL, RetainedCount
from absa_ray.models.registry import model_class
from absa_ray.run_config import RunConfig
from absa_ray.tasks import Task, task_of


class Dimension(Settings):
    """The values that a search may choose for one setting."""

    choice: list[bool | int | float | str] | None = Field(None, min_length=1)
    uniform: tuple[float, float] | None = None
    loguniform: tuple[PositiveFloat, PositiveFloat] | None = None
    integer: tuple[int, int] | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(value is not None for _, value in self) != 1:
            raise ValueError("give exactly one of choice, uniform, loguniform and integer")
        if not self.choice and self.extremes[0] > self.extremes[1]:
            raise ValueError("a range is [low, high]")
        return self

    @property
    def extremes(self) -> Sequence[Any]:
        """Every choice, or both ends of the range."""
        return self.choice or self.uniform or self.loguniform or self.integer or ()


def _check_can_vary(keys: Sequence[str]) -> None:
    for key in keys:
        if key.split(".")[0] not in ("model", "train", "parser"):
            raise ValueError(f"{key} cannot vary between runs; only model, train and parser can")


class Search(Settings):
    trials: PositiveInt = 16
    minutes: PositiveFloat | None = None
    grace: PositiveInt = 2  # epochs, or folds, before ASHA may stop a trial
    reduction: int = Field(2, ge=2)
    space: dict[str, Dimension] = {}

    @field_validator("space")
    @classmethod
    def _keys(cls, space: dict[str, Dimension]) -> dict[str, Dimension]:
        _check_can_vary(list(space))
        return space


class Ablation(Settings):
    seeds: PositiveInt = 5
    arms: dict[str, Overrides] = {}

    @field_validator("arms")
    @classmethod
    def _keys(cls, arms: dict[str, Overrides]) -> dict[str, Overrides]:
        if arms.get(FULL):
            raise ValueError(f"the arm {FULL!r} is the base config and cannot change it")
        _check_can_vary([key for changes in arms.values() for key in changes])
        return arms


class ReadingOptions(Settings):
    """How the experiment's data is read. Each field means the same as the flag of its name."""

    columns: str | None = None
    labels: str | None = None
    label_set: str | list[str | int] | None = None
    ordered: bool = False
    skip_invalid: bool = False


class Sections(Settings):
    """All of an experiment file but the base config."""

    data: str | Annotated[list[str], Field(min_length=1)] | None = "sample"  # None: only a teacher's pseudo-labels
    reading: ReadingOptions = ReadingOptions()
    resources: Resources = Resources()
    search: Search = Search()
    ablation: Ablation = Ablation()
    paper: dict[str, dict[str, tuple[float, float | None]]] = {}  # by data and arm: accuracy and macro-F1, in %
    mlflow: str | None = None  # a tracking URI
    keep_models: RetainedCount = None


@dataclass(frozen=True)
class Experiment:
    name: str
    base: dict[str, Any]  # as written, without defaults, so that an arm may name another model
    sections: Sections

    def config(self, changes: Mapping[str, Any] | None = None, *, where: str = "") -> RunConfig:
        """Return the base config with `changes`. In messages, `where` follows the experiment's name."""
        changes = dict(changes or {})
        whole = {key: changes.pop(key) for key in ("model", "train") if key in changes}
        base = for_other_model(self.base, changes.get("model.name"))
        config = RunConfig.parse(override(base, whole | changes), f"{self.name}{where}")
        if config.init and (whole or changes):
            fixed = (key for key in ("name", *config.model.asset_fields) if key in self.base["model"])
            if other := [key for key in fixed if getattr(config.model, key) != self.base["model"][key]]:
                raise UserError(f"{self.name}{where}: a run that starts from a parent keeps its model.{other[0]}.")
        if (whole or changes) and (task := task_of(config.model.name)) is not self.task:
            raise UserError(
                f"{self.name}{where}: {config.model.name} {task.name}, and the base config's model {self.task.name}. "
                "Their scores do not compare, so give each an experiment of its own."
            )
        return config

    @property
    def task(self) -> Task:
        return task_of(self.config().model.name)

    @property
    def arms(self) -> dict[str, Overrides]:
        return {FULL: {}} | self.sections.ablation.arms

    def definition(self) -> dict[str, Any]:
        """Return the experiment as a file that works from any folder, without `mlflow`, which may hold a password."""
        sections = self.sections.model_dump(mode="json", exclude_defaults=True, exclude={"mlflow", "data"})
        model = self.config().model
        assets = {f"model.{name}": Path(str(getattr(model, name))).expanduser() for name in model.asset_fields}
        base = override(self.base, {key: os.path.abspath(path) for key, path in assets.items() if path.exists()})
        return {"data": self.sections.data and absolute_paths(self.sections.data)} | without_passwords(base) | sections

    def check_space(self) -> None:
        """Raise unless every choice and both ends of every range give a valid config."""
        if not self.sections.search.space:
            raise UserError(f"{self.name} has nothing to search. Add search.space to it, or use `train`.")
        for key, dimension in self.sections.search.space.items():
            for value in dimension.extremes:
                self.config({key: value}, where=f", search space {key}={value}")


def for_other_model(values: dict[str, Any], name: Any) -> dict[str, Any]:
    """Prepare an experiment's `values` for the model `name`: drop the present model's paper and own settings."""
    present = lookup(values, "model.name")
    if not (isinstance(name, str) and isinstance(present, str)) or name == present:
        return values
    own = model_class(present).config_class.model_fields.keys() - model_class(name).config_class.model_fields.keys()
    kept = {key: value for key, value in values.items() if key != "paper"}
    return kept | {"model": {key: value for key, value in values["model"].items() if key not in own}}
