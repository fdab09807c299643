"""One command at a time in a folder. Object stores have no locks, so it is a renewed lease."""

import logging
import os
import random
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import psutil
from filelock import FileLock

from absa_ray.errors import UserError
from absa_ray.io.storage import Folder, RemoteFolder

log = logging.getLogger(__name__)

LEASE = "running.json"
TURN = ".turn.json"  # apart from LEASE, so that a running experiment can be reported
_RENEW_SECONDS, _EXPIRY_SECONDS = 10, 90


class Held(UserError):
    pass


def _holder(out: Folder, name: str) -> dict[str, Any] | None:
    """Writes are whole, so a damaged lease is no live command's."""
    with suppress(FileNotFoundError, UserError):
        if isinstance(holder := out.read_json(name), dict) and holder.keys() >= {"host", "pid", "started", "renewed"}:
            return holder
    return None


def _alive(out: Folder, name: str, holder: dict[str, Any]) -> bool:
    if holder["host"] != socket.gethostname():
        return _gets_renewed(out, name, holder)
    return _runs_here(holder)


def _runs_here(holder: dict[str, Any]) -> bool:
    try:
        process = psutil.Process(holder["pid"])
        return bool(abs(process.create_time() - holder["started"]) < 2 and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def _gets_renewed(out: Folder, name: str, holder: dict[str, Any]) -> bool:
    """A job's retry comes from a new machine, while the lease of the attempt that died is still fresh."""
    expiry = min(holder["renewed"], time.time()) + _EXPIRY_SECONDS
    if time.time() < expiry:
        log.info("Waiting up to %.0f s to see if %s still works in %s", expiry - time.time(), holder["host"], out)
    while time.time() < expiry:
        time.sleep(1)
        if (now := _holder(out, name)) != holder:
            return now is not None
    return False


def _refusal(out: Folder, holder: dict[str, Any]) -> Held:
    return Held(
        f"An experiment is still running in {out} (process {holder['pid']} on {holder['host']}). Wait for it, "
        "or choose another --out."
    )


def _this_process() -> dict[str, Any]:
    return {"host": socket.gethostname(), "pid": os.getpid(), "started": psutil.Process().create_time()}


def _sign(out: Folder, name: str) -> None:
    out.write_json(name, _this_process() | {"renewed": time.time()})


def _renew(out: Folder, name: str, until: threading.Event) -> threading.Thread:
    def renew() -> None:
        while not until.wait(_RENEW_SECONDS):
            with suppress(OSError):  # a storage fault shows in the holder's own work
                _sign(out, name)

    thread = threading.Thread(target=renew, daemon=True)
    thread.start()
    return thread


def show_presence(out: Folder, name: str) -> None:
    """A lease that excludes nobody, and lasts as long as this process."""
    with suppress(OSError):
        _sign(out, name)
    _renew(out, name, threading.Event())


def is_present(out: Folder, name: str) -> bool:
    if not (holder := _holder(out, name)):
        return False
    fresh = time.time() < holder["renewed"] + _EXPIRY_SECONDS
    return _runs_here(holder) if holder["host"] == socket.gethostname() else fresh


@contextmanager
def lease(out: Folder, name: str = LEASE) -> Iterator[None]:
    if (holder := _holder(out, name)) and _alive(out, name, holder):
        raise _refusal(out, holder)
    _sign(out, name)
    time.sleep(0.3)  # of two commands that start together, the later write wins
    if (holder := _holder(out, name)) and not _this_process().items() <= holder.items():
        raise _refusal(out, holder)
    thread = _renew(out, name, released := threading.Event())
    try:
        yield
    finally:
        released.set()
        thread.join()
        out.remove(name)


@contextmanager
def turn(out: Folder) -> Iterator[None]:
    """Waits until no other process has it. A local folder has real locks."""
    with ExitStack() as stack:
        if isinstance(out, RemoteFolder):
            while True:
                with suppress(Held):
                    stack.enter_context(lease(out, TURN))
                    break
                time.sleep(1 + random.random())
        else:
            os.makedirs(out.location, exist_ok=True)
            stack.enter_context(FileLock(os.path.join(out.location, ".lock")))
        yield
