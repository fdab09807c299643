"""One command at a time in an experiment's folder. Object stores have no locks, so it is a renewed lease."""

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

LEASE = "running.json"
_RENEW_SECONDS, _EXPIRY_SECONDS = 10, 90


def _alive(holder: dict[str, Any]) -> bool:
    if holder["host"] != socket.gethostname():
        return bool(time.time() - holder["renewed"] < _EXPIRY_SECONDS)
    try:
        process = psutil.Process(holder["pid"])
        return bool(abs(process.create_time() - holder["started"]) < 2 and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def _refusal(out: Folder, holder: dict[str, Any]) -> UserError:
    return UserError(
        f"An experiment is still running in {out} (process {holder['pid']} on {holder['host']}). Wait for it, "
        f"or choose another --out. If that machine is gone, the folder is free after {_EXPIRY_SECONDS} s."
    )


@contextmanager
def lease(out: Folder) -> Iterator[None]:
    if out.has(LEASE) and _alive(holder := out.read_json(LEASE)):
        raise _refusal(out, holder)
    me = {"host": socket.gethostname(), "pid": os.getpid(), "started": psutil.Process().create_time()}
    out.write_json(LEASE, me | {"renewed": time.time()})
    time.sleep(0.3)  # of two commands that start together, the later write wins
    if not me.items() <= (holder := out.read_json(LEASE)).items():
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
