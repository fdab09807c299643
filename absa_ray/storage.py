"""A folder on a local disk or behind a storage URI, in which each file appears whole or not at all."""

from __future__ import annotations

import json
import os
import shutil
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from absa_ray.errors import UserError

PARTIAL = ".partial"


def cache_folder() -> Path:
    root = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("ABSA_RAY_CACHE") or Path(root) / "absa-ray")


class Folder:
    """A local folder. `open_folder` picks this class or `RemoteFolder`."""

    def __init__(self, location: str) -> None:
        self.location = location

    def __str__(self) -> str:
        return self.location

    def __truediv__(self, name: str) -> Folder:
        return Folder(os.path.join(self.location, name))

    def has(self, name: str) -> bool:
        return Path(self.location, name).exists()

    def names(self) -> list[str]:
        try:
            return sorted(os.listdir(self.location))
        except FileNotFoundError:
            return []

    def read(self, name: str) -> bytes:
        return Path(self.location, name).read_bytes()

    def write(self, name: str, content: bytes | memoryview) -> None:
        target = Path(self.location, name)
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    def remove(self, name: str) -> None:
        """Delete a file or a folder, if it is there."""
        target = Path(self.location, name)
        if target.is_dir():
            shutil.rmtree(target, ignore_errors=True)
        else:
            target.unlink(missing_ok=True)

    def read_json(self, name: str) -> Any:
        try:
            return json.loads(self.read(name))
        except ValueError as error:
            raise UserError(f"{name} in {self} is damaged: {error}") from None

    def write_json(self, name: str, value: Any, *, indent: int | None = 1) -> None:
        self.write(name, json.dumps(value, indent=indent).encode())


class RemoteFolder(Folder):
    """Any URI that pyarrow, and so Ray's storage, takes."""

    def __init__(self, location: str) -> None:
        super().__init__(location)
        self.base, mark, query = location.partition("?")
        self.options = mark + query

    def __str__(self) -> str:
        """The URI without credentials, fit to print."""
        scheme, _, rest = self.base.partition("://")
        return f"{scheme}://{rest.rpartition('@')[2]}"

    def __truediv__(self, name: str) -> Folder:
        return RemoteFolder(f"{self.base.rstrip('/')}/{name}{self.options}")

    def _locate(self, name: str = "") -> tuple[Any, str]:
        scheme, _, rest = self.base.partition("://")
        authority, _, path = rest.partition("/")
        try:
            system, root = _file_system(f"{scheme}://{authority}{self.options}")
        except ValueError as error:
            raise UserError(f"{self} is not a storage URI that can be opened: {error}") from None
        return system, "/".join(part for part in (root, path.strip("/"), name) if part)

    def has(self, name: str) -> bool:
        system, path = self._locate(name)
        return bool(system.get_file_info(path).type.name != "NotFound")

    def names(self) -> list[str]:
        from pyarrow.fs import FileSelector

        system, path = self._locate()
        return sorted(info.base_name for info in system.get_file_info(FileSelector(path, True)))

    def read(self, name: str) -> bytes:
        system, path = self._locate(name)
        with system.open_input_file(path) as file:
            return bytes(file.read())

    def write(self, name: str, content: bytes | memoryview) -> None:
        system, path = self._locate(name)
        partial = f"{path.rpartition('/')[0]}/.{uuid.uuid4().hex}{PARTIAL}"
        with system.open_output_stream(partial, compression=None) as file:
            file.write(content)
        system.move(partial, path)

    def remove(self, name: str) -> None:
        system, path = self._locate(name)
        with suppress(FileNotFoundError):
            (system.delete_file if system.get_file_info(path).is_file else system.delete_dir)(path)


@cache
def _file_system(uri: str) -> tuple[Any, str]:
    from pyarrow.fs import FileSystem

    return FileSystem.from_uri(uri)  # type: ignore[no-any-return, unused-ignore]


def open_folder(location: str | os.PathLike[str]) -> Folder:
    name = os.fspath(location).removeprefix("file://")
    return RemoteFolder(name) if "://" in name else Folder(os.path.abspath(os.path.expanduser(name)))
