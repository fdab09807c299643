"""One command at a time in an experiment's folder. Object stores have no locks, so it is a renewed lease."""

import logging
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from absa_ray.errors import UserError
from absa_ray.storage import Folder

log = logging.getLogger(__name__)

LEASE = "running.json"
_RENEW_SECONDS, _EXPIRY_SECONDS = 10, 90


def _holder(out: Folder) -> dict[str, Any] | None:
    """Writes are whole, so a damaged lease is no live command's."""
    with suppress(FileNotFoundError, UserError):
        if isinstance(holder := out.read_json(LEASE), dict) and holder.keys() >= {"host", "pid", "started", "renewed"}:
            return holder
    return None


def _alive(out: Folder, holder: dict[str, Any]) -> bool:
    if holder["host"] != socket.gethostname():
        return _gets_renewed(out, holder)
    try:
        process = psutil.Process(holder["pid"])
        return bool(abs(process.create_time() - holder["started"]) < 2 and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def _gets_renewed(out: Folder, holder: dict[str, Any]) -> bool:
    """A job's retry comes from a new machine, while the lease of the attempt that died is still fresh."""
    expiry = min(holder["renewed"], time.time()) + _EXPIRY_SECONDS
    if time.time() < expiry:
        log.info("Waiting up to %.0f s to see if %s still works in %s", expiry - time.time(), holder["host"], out)
    while time.time() < expiry:
        time.sleep(1)
        if (now := _holder(out)) != holder:
            return now is not None
    return False


def _refusal(out: Folder, holder: dict[str, Any]) -> UserError:
    return UserError(
        f"An experiment is still running in {out} (process {holder['pid']} on {holder['host']}). Wait for it, "
        "or choose another --out."
    )


@contextmanager
def lease(out: Folder) -> Iterator[None]:
    if (holder := _holder(out)) and _alive(out, holder):
        raise _refusal(out, holder)
    me = {"host": socket.gethostname(), "pid": os.getpid(), "started": psutil.Process().create_time()}
    out.write_json(LEASE, me | {"renewed": time.time()})
    time.sleep(0.3)  # of two commands that start together, the later write wins
    if (holder := _holder(out)) and not me.items() <= holder.items():
        raise _refusal(out, holder)

    released = threading.Event()

    def renew() -> None:
        while not released.wait(_RENEW_SECONDS):
            with suppress(OSError):  # a storage fault shows in the runs' own writes
                out.write_json(LEASE, me | {"renewed": time.time()})

    thread = threading.Thread(target=renew, daemon=True)
    thread.start()
    try:
        yield
    finally:
        released.set()
        thread.join()
        out.remove(LEASE)
