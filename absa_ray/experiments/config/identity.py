"""What makes two runs the same run: their settings, the content of their files, and the version of the code."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from absa_ray.config import digest
from absa_ray.data.dataset import Splits
from absa_ray.data.pool import Data, Pool
from absa_ray.data.records import Sentence
from absa_ray.data.spans.markup import has_markup
from absa_ray.data.texts import read_texts
from absa_ray.experiments.store.folder import RunRecord
from absa_ray.io.storage import file_checksum
from absa_ray.models.registry import model_class
from absa_ray.run_config import RunConfig, Teacher
from absa_ray.text.context import WINDOW_WORDS
from absa_ray.text.passages import LONGEST_RUN
from absa_ray.training import loop

_FIRST_VERSION = {"model": 1, "loop": 1}  # of every run that records none; it is left out of identities
_FOLDS_VERSION = 2  # under 1, a fold chose its epoch on the sentences that it scored
_CONTEXT_VERSION = 2  # under 1, an aspect of a long text had only its own sentence
_READING_VERSION = 2  # under 1, markup was read as words, and only a pool left held-out texts out of training
_CALIBRATION = ("temperature", "confidence")
_WORD, _LONG_RUN = re.compile(r"\w{1,40}|[^\w\s]"), re.compile(rf"(?<!\S)\S{{{LONGEST_RUN + 1}}}")


def code_version(model: str, folds: int = 1) -> dict[str, int]:
    versions = {"model": model_class(model).version, "loop": loop.VERSION}
    return versions | {"folds": _FOLDS_VERSION} if folds > 1 else versions


def context_version(sentences: Iterable[Sentence], parser: str) -> dict[str, int]:
    """Only data that the changes since version 1 can touch: texts past one window, and tokens that Stanza splits."""
    long = any(len(_WORD.findall(one.text)) > WINDOW_WORDS or _LONG_RUN.search(one.text) for one in sentences)
    splits = parser.startswith("stanza:") and parser != "stanza:en"
    return {"context": _CONTEXT_VERSION} if long or splits else {}


def reading_version(datasets: Sequence[Data], splits: Sequence[Splits], teacher: Teacher | None) -> dict[str, int]:
    """Only data that the changes since version 1 touch. A teacher's texts count, as they train too."""
    leaks = any(split.left_out and not isinstance(data, Pool) for data, split in zip(datasets, splits))
    texts = [one for data in datasets for one in data.sentences]
    if teacher and texts[0].soft_tags is None:  # otherwise they are the data
        texts += read_texts(Path(teacher.texts), teacher.columns, with_aspects=False, quiet=True)
    return {"reading": _READING_VERSION} if leaks or any(has_markup(one.text) for one in texts) else {}


def made_by_this_code(record: RunRecord) -> bool:
    recorded = record.progress.environment.get("code", _FIRST_VERSION)
    config = record.spec.config
    return bool(recorded == code_version(config["model"]["name"], config["split"]["folds"]))


def space_identity(space: dict[str, Any]) -> dict[str, Any]:
    """A search may choose among models."""
    names = space.get("model.name", {}).get("choice", ())
    later = {name: code for name in names if (code := code_version(name)) != _FIRST_VERSION}
    return space | {"code": later} if later else space


def _takes_calibration(config: RunConfig) -> bool:
    return config.split.train_on_dev and config.split.folds == 1


def config_identity(config: RunConfig) -> dict[str, Any]:
    """What differs from the defaults, so that a new option changes no identity; files stand for their content."""
    values = config.model_dump(mode="json", exclude_defaults=True)
    values["model"]["name"] = config.model.name
    for name in () if _takes_calibration(config) else _CALIBRATION:
        if values.get("train", {}).pop(name, None) and not values["train"]:
            del values["train"]
    for name in config.model.asset_fields:
        if isinstance(value := getattr(config.model, name), str) and Path(value).expanduser().exists():
            values["model"][name] = _content_hash(Path(value).expanduser())
    if (code := code_version(config.model.name, config.split.folds)) != _FIRST_VERSION:
        values["code"] = code
    return values


def same_settings(stored: dict[str, Any], config: RunConfig) -> bool:
    """Equal identities leave one way to differ: a default has changed since `stored` was written."""
    now = config.model_dump(mode="json", exclude={"seed": True, "model": set(config.model.asset_fields)})
    for name in () if _takes_calibration(config) else _CALIBRATION:
        del now["train"][name]

    def agree(old: Any, new: Any) -> bool:
        if isinstance(old, dict) and isinstance(new, dict):
            return all(agree(old[key], new[key]) for key in old.keys() & new.keys())
        return bool(old == new)

    return agree(stored, now)


def _content_hash(path: Path) -> str:
    if path.is_dir():
        return digest({file.name: _content_hash(file) for file in path.iterdir() if file.is_file()})
    return _file_hash(path.resolve(), path.stat().st_mtime_ns)


@cache
def _file_hash(path: Path, changed: int) -> str:
    """A notebook's process outlives changes to a file."""
    return file_checksum(path)
