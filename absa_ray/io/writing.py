"""Write a command's file or folder whole: as a hidden draft, under a lock, that takes its name once it is complete.

A draft's name follows from its target's, so the next command clears what a killed one left.
"""

import errno
import fcntl
import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from absa_ray.config import digest
from absa_ray.errors import UserError
from absa_ray.io.lease import TURN, turn
from absa_ray.io.storage import PARTIAL, Folder, RemoteFolder, cache_folder

log = logging.getLogger(__name__)

_INSIDE = "absa-ray"  # names the draft and the lock inside a folder that exists
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_RUST_ERRNO = re.compile(r"(?:\(os error|Os \{ code:) (\d+)")  # safetensors raises no OSError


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


def open_locked(path: Path, target: Path, *, wait: bool) -> BinaryIO:
    """Open `path` for appending, with the lock on it that guards `target`. Closing it, or dying, frees the lock.

    The holder may delete the file, so whoever gets the lock checks that `path` still names what it has opened.
    """
    while True:
        with ExitStack() as unless_held:
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                file = unless_held.enter_context(path.open("a+b"))
            except OSError as error:
                raise UserError(f"{target} cannot be written: {error.strerror} ({error.filename}).") from None
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if not wait:
                    raise UserError(
                        f"Another command is writing {target}. Wait for it, or choose another --out."
                    ) from None
                log.info("Waiting for another command that is writing %s", target)
                fcntl.flock(file, fcntl.LOCK_EX)
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                    unless_held.pop_all()
                    return file


def _lock_of(place: Path) -> Path:
    return place.with_name(f".{place.name}.lock")


@contextmanager
def _draft(place: Path, target: Path) -> Iterator[Path]:
    """A hidden path beside `place` that is this command's alone. Nothing is there before or after."""
    draft, folder = place.with_name(f".{place.name}{PARTIAL}"), Folder(str(place.parent))
    with open_locked(_lock_of(place), target, wait=True):
        try:
            folder.remove(draft.name)
            yield draft
        finally:
            folder.remove(draft.name)
            _lock_of(place).unlink(missing_ok=True)


def _sync(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())


@contextmanager
def whole_file(target: Path, check: Callable[[], object]) -> Iterator[Path]:
    """Gives the path to write to. `check` runs just before `target` is replaced, and raises to prevent that."""
    with full_disk_as_user_error(target), _draft(target, target) as draft:
        yield draft
        _sync(draft)
        check()
        draft.replace(target)


def names_in(folder: Folder) -> set[str]:
    """Without drafts and locks."""
    names = set(folder.names()) - {TURN, _lock_of(Path(_INSIDE)).name}
    return {name for name in names if not (name.startswith(".") and name.endswith(PARTIAL))}


@contextmanager
def draft_folder(target: Folder) -> Iterator[Path]:
    """Gives an empty folder to fill and `publish`. No other command writes `target` meanwhile."""
    with full_disk_as_user_error(target), ExitStack() as stack:
        if isinstance(target, RemoteFolder):
            stack.enter_context(turn(target))
            place = cache_folder() / "drafts" / digest(target.location)
            draft = stack.enter_context(_draft(place, place))
        else:
            place = Path(target.location).resolve()
            if not place.is_dir() or (place.name and _lock_of(place).exists()):
                draft = stack.enter_context(_draft(place, place))
            if place.is_dir():  # its parent may be read-only, or on another disk
                draft = stack.enter_context(_draft(place / _INSIDE, place))
        draft.mkdir()
        yield draft


def publish(draft: Path, target: Folder, names: Sequence[str]) -> None:
    """A new local folder appears in one step. Into any other, the draft's files `names` move in their order."""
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
