"""Convert a Python caller's arguments, such as DataFrames and loaded models, to what the commands take."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from absa_ray.config import digest
from absa_ray.errors import UserError
from absa_ray.inference.predictor import Predictor
from absa_ray.io.storage import cache_folder, open_folder

Location = str | os.PathLike[str]
ModelArgument = Location | Predictor
Pairs = str | Mapping[Any, str] | None

#: A name, a path, a DataFrame, DataFrames under train, dev and test, or a list of those.
DataArgument = Any

#: Wraps the predictions as they come, given their number, as `rich.progress.track` does.
Progress = Callable[[Iterable[Any], int], Iterable[Any]]


def no_progress(items: Iterable[Any], count: int) -> Iterable[Any]:
    return items


@dataclass(frozen=True, kw_only=True)
class ReadArguments:
    columns: Pairs = None
    labels: Pairs = None
    label_set: str | Sequence[str | int] | None = None
    ordered: bool = False
    skip_invalid: bool = False


def log_progress() -> None:
    """Send progress messages to standard error, unless the program has set up logging."""
    if not (logger := logging.getLogger("absa_ray")).hasHandlers():
        logger.addHandler(logging.StreamHandler())
        logger.setLevel(logging.INFO)


def as_flag(pairs: Pairs) -> str | None:
    return ",".join(f"{key}={value}" for key, value in pairs.items()) if isinstance(pairs, Mapping) else pairs


def pinned_section(model: ModelArgument) -> dict[str, str]:
    """Describe a parent or teacher as an experiment file does. A loaded model's folder must still hold its weights."""
    if isinstance(model, Predictor):
        return {"id": model.stored().manifest.id, "model": str(model.location)}
    return {"model": os.fspath(model)}


def _lines(frame: Any) -> str:
    if not hasattr(frame, "to_json") or not hasattr(frame, "columns"):
        raise UserError(f"Give data as a name, a path or a DataFrame, not as {type(frame).__name__}.")
    if frame.empty or not frame.columns.is_unique:
        raise UserError("A DataFrame needs at least one row, and a different name for each column.")
    return str(frame.to_json(orient="records", lines=True, date_format="iso", default_handler=str))


def data_location(data: DataArgument) -> str:
    """Return the data's name or path. A DataFrame is saved in the cache under its checksum, so runs can resume."""
    if isinstance(data, str | os.PathLike):
        return os.fspath(data)
    frames = open_folder(cache_folder() / "frames")
    if not isinstance(data, Mapping):
        frames.write(name := f"frame-{digest(lines := _lines(data))}.jsonl", lines.encode())
        return (frames / name).location
    if not data or not data.keys() <= {"train", "dev", "test"}:
        raise UserError("The keys of data are train, dev and test, each with a DataFrame.")
    splits = {split: _lines(frame) for split, frame in data.items()}
    folder = frames / f"frames-{digest(splits)}"
    for split, lines in splits.items():
        folder.write(f"{split}.jsonl", lines.encode())
    return folder.location


def data_locations(data: DataArgument) -> list[str]:
    return [] if data is None else list(map(data_location, data if isinstance(data, list | tuple) else [data]))
