"""A folder on a local disk or behind a storage URI, in which each file appears whole or not at all."""

from __future__ import annotations

import hashlib
import io
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from absa_ray.errors import UserError

PARTIAL = ".partial"
_OBJECT_STORES = ("s3", "gcs")  # an upload appears whole when it ends; a move is a copy, which S3 limits to 5 GiB
_READ_ATTEMPTS = 20


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def local_path(given: str | os.PathLike[str], what: str) -> Path:
    """Make a path absolute and expand `~`, which a shell leaves alone in `--out=~/x`. `what` names the argument."""
    # A Path collapses a URI's two slashes into one. A single letter before the colon is a Windows drive.
    if re.match(r"[A-Za-z][\w+.-]+:/", name := os.fspath(given)):
        raise UserError(f"{what} must be a local path, not a URI.")
    return Path(os.path.expanduser(name)).absolute()


def cache_folder() -> Path:
    root = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return local_path(os.environ.get("ABSA_RAY_CACHE") or os.path.join(root, "absa-ray"), "ABSA_RAY_CACHE")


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
        with self.writing(name) as file:
            file.write(content)

    @contextmanager
    def writing(self, name: str) -> Iterator[BinaryIO]:
        """Yield a file to write in parts. It takes the name `name` only if the block ends without an error."""
        target = Path(self.location, name)
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
        try:
            with partial.open("wb") as file:
                yield file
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
    """A folder behind any URI that pyarrow opens, which are the URIs that Ray's storage takes."""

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
        """Read one version of an object whole.

        pyarrow asks for the length and then for that many bytes, so an object replaced in between comes back cut short.
        """
        system, path = self._locate(name)

        def version(file: Any) -> tuple[int, dict[str, bytes]]:
            return file.size(), file.metadata()

        for _ in range(_READ_ATTEMPTS):
            with system.open_input_file(path) as file:
                opened, content = version(file), None
                try:
                    content = bytes(file.read())
                except OSError as error:
                    failure = error
            with system.open_input_file(path) as file:
                if version(file) == opened:
                    if content is None:
                        raise failure
                    if len(content) == file.size():
                        return content
        raise OSError(f"{name} in {self} was replaced during each of {_READ_ATTEMPTS} attempts to read it.")

    def write(self, name: str, content: bytes | memoryview) -> None:
        system, path = self._locate(name)

        def upload(target: str) -> None:
            with system.open_output_stream(target, compression=None) as file:
                file.write(content)

        if system.type_name in _OBJECT_STORES:
            # On another thread, out of Ctrl-C's reach: closing an interrupted stream would publish what it has.
            with ThreadPoolExecutor(1) as thread:
                thread.submit(upload, path).result()
        else:
            upload(partial := f"{path.rpartition('/')[0]}/.{uuid.uuid4().hex}{PARTIAL}")
            system.move(partial, path)

    @contextmanager
    def writing(self, name: str) -> Iterator[BinaryIO]:
        """Collect the parts in memory, because pyarrow cannot abandon an upload."""
        yield (buffer := io.BytesIO())
        self.write(name, buffer.getbuffer())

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


def default_storage() -> Folder:
    """Return the folder that holds the experiments which are given no --out."""
    return open_folder(os.environ.get("ABSA_RAY_STORAGE") or "~/absa-ray-runs")
