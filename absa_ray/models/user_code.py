"""Models in a user's own file, named as FILE.py:CLASS.

Naming a file copies it into the cache, and turns the name into FILE.py:CLASS@CHECKSUM. That pinned name is what runs
and bundles store, and only code in the cache is ever run for it. So a stored name cannot bring in code of its own.
"""

import hashlib
import re
import sys
import traceback
from dataclasses import dataclass
from pathlib import Path, PurePath
from types import ModuleType
from typing import Any

from absa_ray.errors import UserError
from absa_ray.io.storage import Folder, cache_folder
from absa_ray.models.base import Model

_NAME = re.compile(r"(?P<file>.+\.py):(?P<kind>\w+)(?:@(?P<checksum>[0-9a-f]{12}))?")
_in_use: dict[str, bytes] = {}  # the code that this process has run, by its checksum


class UntrustedCode(UserError):
    def __init__(self, name: str, copy: str = "FILE") -> None:
        super().__init__(name, copy)
        self.name, self.copy = name, copy

    def __str__(self) -> str:
        return (
            f"The model {self.name} runs Python code that you have not named on this machine. "
            f"Read that code and, if you trust it, run: absa-ray trust {self.copy}"
        )


@dataclass(frozen=True)
class ModelFile:
    """The code of a model in a user's file."""

    name: str  # the file's, without its folder
    content: bytes

    @property
    def checksum(self) -> str:
        return _checksum(self.content)


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def _cached(checksum: str) -> Path:
    return cache_folder() / "code" / f"{checksum}.py"


def names_a_file(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def trust_code(content: bytes) -> str:
    """Let models run this code, and return its checksum."""
    path = _cached(checksum := _checksum(content))
    Folder(str(path.parent)).write(path.name, content)
    return checksum


def trust(file: Path) -> str:
    if not (file := file.expanduser()).is_file() or file.suffix != ".py":
        raise UserError(f"{file} is not a Python file.")
    return trust_code(file.read_bytes())


def trust_and_pin(name: Any, beside: Path) -> Any:
    """Trust the file that a user's `model.name` gives, from the folder `beside`. Any other value is returned as is."""
    if isinstance(name, str) and name.endswith(".py"):
        raise UserError(f"model.name: add the model's class to the file's name, as in {name}:MyModel.")
    if not (parts := isinstance(name, str) and _NAME.fullmatch(name)) or parts["checksum"]:
        return name
    file = beside / Path(parts["file"]).expanduser()
    return f"{file.name}:{parts['kind']}@{trust(file)}"


def model_file(name: str) -> ModelFile | None:
    """Return the trusted code that a pinned name stands for, or None if the model is not from a file."""
    if not (parts := _NAME.fullmatch(name)):
        return None
    checksum = parts["checksum"] or ""
    content = _in_use.get(checksum)
    if content is None and _cached(checksum).is_file():
        content = _cached(checksum).read_bytes()
    if content is None or _checksum(content) != checksum:
        raise UntrustedCode(name)
    return ModelFile(PurePath(parts["file"]).name, content)


def code_in_use() -> tuple[bytes, ...]:
    """Return the files whose models this process has loaded, for its workers to trust."""
    return tuple(_in_use.values())


def _module(file: ModelFile) -> ModuleType:
    if (name := f"_model_file_{file.checksum}") not in sys.modules:
        module = sys.modules[name] = ModuleType(name)  # dataclasses, pydantic and pickle look it up there
        module.__file__ = path = str(_cached(file.checksum))
        try:
            exec(compile(file.content, path, "exec"), vars(module))
        except Exception as error:
            del sys.modules[name]
            frames = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
            line, cause = (frames[-1], str(error)) if frames else (getattr(error, "lineno", 1), error.args[0])
            alone = " A model's file can import only installed packages." * isinstance(error, ModuleNotFoundError)
            raise UserError(f"{file.name}, line {line}: {type(error).__name__}: {cause}.{alone}") from error
        _in_use[file.checksum] = file.content
    return sys.modules[name]


def class_in_file(name: str) -> type[Model[Any, Any, Any]]:
    file, kind = model_file(name), name.rpartition(":")[2].partition("@")[0]
    assert file
    module = _module(file)
    models = {key: one for key, one in vars(module).items() if isinstance(one, type) and issubclass(one, Model)}
    if kind not in models:
        own = ", ".join(key for key, one in models.items() if one.__module__ == module.__name__) or "none"
        raise UserError(f"{file.name} has no subclass of Model named {kind}. Its models: {own}.")
    if lacking := sorted(models[kind].__abstractmethods__) + ["config_class"] * (
        not hasattr(models[kind], "config_class")
    ):
        raise UserError(f"{kind} in {file.name} must define {', '.join(lacking)}.")
    return models[kind]
