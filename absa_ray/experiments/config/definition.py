"""An experiment file: a base config, a search space over it, and named arms."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from absa_ray.cluster.resources import Resources
from absa_ray.config import Settings, lookup, override
from absa_ray.data.pool import absolute_paths
from absa_ray.errors import UserError
from absa_ray.experiments.config.parent_and_teacher import with_sources, without_passwords
from absa_ray.experiments.store.folder import FULL, PLAN, ExperimentFolder, KeptModels
from absa_ray.experiments.store.winner import read_winner
from absa_ray.io.storage import open_folder
from absa_ray.models.registry import model_class
from absa_ray.run_config import RunConfig
from absa_ray.shipped import shipped_experiments
from absa_ray.tasks import Task, task_of

log = logging.getLogger(__name__)


class Dimension(Settings):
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
        return self.choice or self.uniform or self.loguniform or self.integer or ()


def _varies_only_the_method(keys: Sequence[str]) -> None:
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
        _varies_only_the_method(list(space))
        return space


class Ablation(Settings):
    seeds: PositiveInt = 5
    arms: dict[str, dict[str, Any]] = {}

    @field_validator("arms")
    @classmethod
    def _keys(cls, arms: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        if arms.get(FULL):
            raise ValueError(f"the arm {FULL!r} is the base config and cannot change it")
        _varies_only_the_method([key for changes in arms.values() for key in changes])
        return arms


class Reading(Settings):
    """The flags of the same names, for the experiment's own data."""

    columns: str | None = None
    labels: str | None = None
    label_set: str | list[str | int] | None = None
    ordered: bool = False
    skip_invalid: bool = False


class _Sections(Settings):
    data: str | Annotated[list[str], Field(min_length=1)] | None = "sample"  # None: a teacher's labels alone
    reading: Reading = Reading()
    resources: Resources = Resources()
    search: Search = Search()
    ablation: Ablation = Ablation()
    paper: dict[str, dict[str, tuple[float, float | None]]] = {}  # data, arm: accuracy and macro-F1 in percent
    mlflow: str | None = None  # a tracking URI
    keep_models: KeptModels = None


@dataclass(frozen=True)
class Experiment:
    name: str
    base: dict[str, Any]  # as written, so that an arm may name another model
    sections: _Sections

    def config(self, changes: Mapping[str, Any] | None = None, *, where: str = "") -> RunConfig:
        changes = dict(changes or {})
        whole = {key: changes.pop(key) for key in ("model", "train") if key in changes}
        base = _for_other_model(self.base, changes.get("model.name"))
        config = RunConfig.parse(override(base, whole | changes), f"{self.name}{where}")
        if config.init and (whole or changes):
            fixed = (key for key in ("name", *config.model.asset_fields) if key in self.base["model"])
            if other := [key for key in fixed if getattr(config.model, key) != self.base["model"][key]]:
                raise UserError(f"{self.name}{where}: a run that starts from a model keeps its model.{other[0]}.")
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
    def arms(self) -> dict[str, dict[str, Any]]:
        return {FULL: {}} | self.sections.ablation.arms

    def definition(self) -> dict[str, Any]:
        """As a file that works from any folder. A tracking URI may hold a password, so it is left out."""
        sections = self.sections.model_dump(mode="json", exclude_defaults=True, exclude={"mlflow", "data"})
        model = self.config().model
        sources = {f"model.{name}": Path(str(getattr(model, name))).expanduser() for name in model.asset_fields}
        base = override(self.base, {key: os.path.abspath(path) for key, path in sources.items() if path.exists()})
        return {"data": self.sections.data and absolute_paths(self.sections.data)} | without_passwords(base) | sections

    def check_space(self) -> None:
        if not self.sections.search.space:
            raise UserError(f"{self.name} has nothing to search. Add search.space to it, or use `train`.")
        for key, dimension in self.sections.search.space.items():
            for value in dimension.extremes:
                self.config({key: value}, where=f", search space {key}={value}")


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"{key.value!r} is given twice", key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _parse_yaml(content: str | bytes, source: str) -> Any:
    try:
        return yaml.load(content, _Loader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UserError(f"{source} is not valid YAML: {' '.join(str(error).split())}") from None


def _read(name: str, beside: Path, chain: tuple[Path, ...] = ()) -> dict[str, Any]:
    shipped = shipped_experiments()
    if name in shipped and (beside / name / PLAN).is_file():
        log.warning("%s means the shipped experiment. For your folder of that name, write ./%s", name, name)
    path = shipped.get(name) or beside / Path(name).expanduser()
    if "://" in name or (path / PLAN).is_file():
        return read_winner(ExperimentFolder(open_folder(name if "://" in name else path)))
    if not path.is_file():
        raise UserError(f"{name!r} is neither a file, a run's folder nor a shipped experiment ({', '.join(shipped)}).")
    if path.resolve() in chain:
        raise UserError(f"{path} extends itself.")
    values = _parse_yaml(path.read_bytes(), str(path))
    if not isinstance(values, dict):
        raise UserError(f"{path} is not an experiment: it should hold keys such as model and train.")
    if "extends" not in values:
        return values
    parent = _read(str(values.pop("extends")), path.parent, (*chain, path.resolve()))
    return _merge(_for_other_model(_for_other_data(parent, values), lookup(values, "model.name")), values)


def _for_other_data(values: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A way of reading belongs to its data: on other data it could relabel rows unnoticed."""
    return {key: value for key, value in values.items() if key != "reading" or "data" not in changes}


def _for_other_model(values: dict[str, Any], name: Any) -> dict[str, Any]:
    """Another model inherits the settings that it has too, and leaves the former model's own behind."""
    former = lookup(values, "model.name")
    if not (isinstance(name, str) and isinstance(former, str)) or name == former:
        return values
    own = model_class(former).config_class.model_fields.keys() - model_class(name).config_class.model_fields.keys()
    return values | {"model": {key: value for key, value in values["model"].items() if key not in own}}


def _merge(base: dict[str, Any], changes: dict[str, Any], *, inside: str = "") -> dict[str, Any]:
    """Sections merge key by key. A dimension or an arm is replaced whole, and removed by null."""
    merged = dict(base)
    for key, value in changes.items():
        entry = inside in ("space", "arms")
        if entry and value is None:
            merged.pop(key, None)
        elif not entry and value and isinstance(value, dict) and isinstance(merged.get(key), dict):
            merged[key] = _merge(merged[key], value, inside=key)
        else:
            merged[key] = value
    return merged


def parse_settings(assignments: Sequence[str]) -> dict[str, Any]:
    """Those of --set."""
    given = []
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals or not key.strip():
            raise UserError(f"--set {assignment}: write KEY=VALUE, as in model.dropout=0.3")
        given.append((key.strip(), _parse_yaml(value, f"--set {assignment}")))
    return last_of_each(given)


def last_of_each(given: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    for key, value in given:
        for earlier in [earlier for earlier in changes if f"{earlier}.".startswith(f"{key}.")]:
            if changes.pop(earlier) != value:
                log.warning("%s is given twice; it is set by %s=%s.", earlier, key, value)
        changes[key] = value
    return changes


def load_experiment(name: str, changes: Mapping[str, Any] | None = None) -> Experiment:
    """A key set in `changes` is fixed: it leaves the search space."""
    changes = changes or {}
    values = _for_other_model(_for_other_data(_read(name, Path()), changes), changes.get("model.name"))
    values = override(values, changes)
    if values.get("data", "") is None and not values.get("teacher"):
        raise UserError(f"{name} does not say where its data is. Add --data.")
    if "model" not in values and not values.get("init"):
        raise UserError(f"{name} names no model. Set model.name, or start from one with --init.")
    values = with_sources(values)
    sections = _Sections.parse({key: values.pop(key) for key in _Sections.model_fields if key in values}, name)
    space = {
        key: dimension
        for key, dimension in sections.search.space.items()
        if not any(f"{key}.".startswith(f"{fixed}.") for fixed in changes)
    }
    sections = sections.model_copy(update={"search": sections.search.model_copy(update={"space": space})})
    experiment = Experiment(Path(name.partition("?")[0]).stem or "run", values, sections)
    experiment.config()
    return experiment
