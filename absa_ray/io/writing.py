"""Write a command's file or folder atomically: a hidden draft is filled under a lock, and renamed once complete.

A draft's name is derived from its target's, so the next command finds and deletes the draft of a killed one.
"""

import errno
import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout, UnixFileLock

from absa_ray.config import digest
from absa_ray.errors import UserError
from absa_ray.io.lease import TURN, turn
from absa_ray.io.storage import PARTIAL, Folder, RemoteFolder, cache_folder

log = logging.getLogger(__name__)

_INSIDE = "absa-ray"  # names the draft and the lock inside a folder that exists
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_RUST_ERRNO = re.compile(r"(?:\(os error|Os \{ code:) (\d+)")  # safetensors quotes it in an error of its own


@contextmanager
def full_disk_as_user_error(target: object) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        quoted = _RUST_ERRNO.search(str(error))
        number = int(quoted[1]) if quoted else getattr(error, "errno", None)
        if number not in _NO_ROOM:
            raise
        raise UserError(
            f"{target} could not be written: {os.strerror(number)}. Make room, or write to another disk."
        ) from None


def _lock_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.lock")


@contextmanager
def _locked(path: Path, target: Path, *, wait: bool) -> Iterator[None]:
    """Hold the lock on `path`, which the death of the process also frees. Messages name `target`."""
    lock = FileLock(_lock_of(path))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0.2)  # without system locks, the first attempt may only remove a dead holder's file
    except Timeout:
        if not wait:
            raise UserError(f"Another command is writing {target}. Wait for it, or choose another --out.") from None
        log.info("Waiting for another command that is writing %s", target)
        lock.acquire()
    except OSError as error:
        raise UserError(f"{target} cannot be written: {error.strerror} ({error.filename}).") from None
    try:
        yield
    finally:
        if isinstance(lock, UnixFileLock):  # the other kinds of lock delete their file themselves
            _lock_of(path).unlink(missing_ok=True)  # before the release, so that a waiting command locks a new file
        lock.release()


@contextmanager
def open_locked(path: Path, target: Path, *, wait: bool) -> Iterator[BinaryIO]:
    """Open `path` for reading and appending, under a lock. Without `wait`, refuse if another command holds the lock.

    Windows cannot delete an open file. To delete this one, close it first: the lock lasts until the block ends.
    """
    with _locked(path, target, wait=wait), path.open("a+b") as file:
        yield file


@contextmanager
def _draft(place: Path, target: Path) -> Iterator[Path]:
    """Yield a hidden, unused path beside `place` that no other command writes, and delete it afterwards."""
    draft, folder = place.with_name(f".{place.name}{PARTIAL}"), Folder(str(place.parent))
    with _locked(place, target, wait=True):
        try:
            folder.remove(draft.name)
            yield draft
        finally:
            folder.remove(draft.name)


def _sync(path: Path) -> None:
    with path.open("r+b") as file:  # Windows syncs only a file that is open for writing
        os.fsync(file.fileno())


@contextmanager
def whole_file(target: Path, check: Callable[[], object]) -> Iterator[Path]:
    """Yield a draft's path, which then replaces `target`. `check` runs just before that, and raises to prevent it."""
    with full_disk_as_user_error(target), _draft(target, target) as draft:
        yield draft
        _sync(draft)
        check()
        draft.replace(target)


def names_in(folder: Folder) -> set[str]:
    """List a folder, without its drafts and locks."""
    names = set(folder.names()) - {TURN, _lock_of(Path(_INSIDE)).name}
    return {name for name in names if not (name.startswith(".") and name.endswith(PARTIAL))}


@contextmanager
def draft_folder(target: Folder) -> Iterator[Path]:
    """Yield an empty folder to fill and `publish`. No other command writes `target` meanwhile."""
    with full_disk_as_user_error(target), ExitStack() as stack:
        if isinstance(target, RemoteFolder):
            stack.enter_context(turn(target))
            place = cache_folder() / "drafts" / digest(target.location)
            draft = stack.enter_context(_draft(place, place))
        else:
            place = Path(target.location).resolve()
            if not place.is_dir() or (place.name and _lock_of(place).exists()):
                draft = stack.enter_context(_draft(place, place))
            if place.is_dir():  # draft inside it, because its parent may be read-only or on another disk
                draft = stack.enter_context(_draft(place / _INSIDE, place))
        draft.mkdir()
        yield draft


def publish(draft: Path, target: Folder, names: Sequence[str]) -> None:
    """Move the draft's files `names` into `target`, in their order. A new local folder appears in one step."""
    if isinstance(target, RemoteFolder):
        for name in names:
            target.write(name, (draft / name).read_bytes())
        return
    for name in names:
        _sync(draft / name)
    if not (place := Path(target.location).resolve()).exists():
        draft.rename(place)
        return
    for name in names:
        (place / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(place / name)
