"""Keep a folder to one command at a time. Object stores have no locks, so the command keeps renewing a lease file."""

import logging
import os
import random
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import psutil
from filelock import FileLock

from absa_ray.config import Settings
from absa_ray.errors import UserError
from absa_ray.io.storage import Folder, RemoteFolder

log = logging.getLogger(__name__)

LEASE = "running.json"
TURN = ".turn.json"  # a second lease, so that a running experiment can be reported
_RENEW_SECONDS, _EXPIRY_SECONDS = 10, 90


class LeaseHeld(UserError):
    """Another live process holds the lease."""


class _Holder(Settings):
    """The content of a lease file. Times are seconds since the epoch."""

    host: str
    pid: int
    started: float  # tells the process from a later one with the same pid
    renewed: float

    @property
    def is_local(self) -> bool:
        return self.host == socket.gethostname()


def _read_holder(out: Folder, name: str) -> _Holder | None:
    """Return None for a missing lease and for a damaged one: writes are atomic, so no live command left that."""
    with suppress(FileNotFoundError, UserError):
        return _Holder.parse(out.read_json(name), name)
    return None


def _process_is_alive(holder: _Holder) -> bool:
    try:
        process = psutil.Process(holder.pid)
        return bool(abs(process.create_time() - holder.started) < 2 and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def _gets_renewed(out: Folder, name: str, holder: _Holder) -> bool:
    """Watch another machine's lease until it is renewed or expires.

    A job's retry comes from a new machine, while the lease of the attempt that died is still fresh.
    """
    expiry = min(holder.renewed, time.time()) + _EXPIRY_SECONDS
    if time.time() < expiry:
        log.info("Waiting up to %.0f s to see if %s still works in %s", expiry - time.time(), holder.host, out)
    while time.time() < expiry:
        time.sleep(1)
        if (now := _read_holder(out, name)) != holder:
            return now is not None
    return False


def _refusal(out: Folder, holder: _Holder) -> LeaseHeld:
    return LeaseHeld(
        f"An experiment is still running in {out} (process {holder.pid} on {holder.host}). Wait for it, "
        "or choose another --out."
    )


def _sign(out: Folder, name: str) -> None:
    started = psutil.Process().create_time()
    holder = _Holder(host=socket.gethostname(), pid=os.getpid(), started=started, renewed=time.time())
    out.write_json(name, holder.model_dump())


def _keep_renewing(out: Folder, name: str, until: threading.Event) -> threading.Thread:
    def renew() -> None:
        while not until.wait(_RENEW_SECONDS):
            with suppress(OSError):  # the holder's own writes will report a storage fault
                _sign(out, name)

    thread = threading.Thread(target=renew, daemon=True)
    thread.start()
    return thread


def show_presence(out: Folder, name: str) -> None:
    """Keep a lease for the life of this process. It excludes nobody, and only lets `is_present` see the process."""
    with suppress(OSError):
        _sign(out, name)
    _keep_renewing(out, name, threading.Event())


def is_present(out: Folder, name: str) -> bool:
    if not (holder := _read_holder(out, name)):
        return False
    return _process_is_alive(holder) if holder.is_local else time.time() < holder.renewed + _EXPIRY_SECONDS


@contextmanager
def lease(out: Folder, name: str = LEASE) -> Iterator[None]:
    """Hold the folder's lease, or raise LeaseHeld."""
    holder = _read_holder(out, name)
    if holder and (_process_is_alive(holder) if holder.is_local else _gets_renewed(out, name, holder)):
        raise _refusal(out, holder)
    _sign(out, name)
    time.sleep(0.3)  # when two commands start together, the later write wins
    if (holder := _read_holder(out, name)) and not (holder.is_local and holder.pid == os.getpid()):
        raise _refusal(out, holder)
    thread = _keep_renewing(out, name, released := threading.Event())
    try:
        yield
    finally:
        released.set()
        thread.join()
        out.remove(name)


@contextmanager
def turn(out: Folder) -> Iterator[None]:
    """Wait for exclusive use of the folder: through a file lock if it is local, and through a lease otherwise."""
    with ExitStack() as stack:
        if isinstance(out, RemoteFolder):
            while True:
                with suppress(LeaseHeld):
                    stack.enter_context(lease(out, TURN))
                    break
                time.sleep(1 + random.random())
        else:
            os.makedirs(out.location, exist_ok=True)
            stack.enter_context(FileLock(os.path.join(out.location, ".lock")))
        yield
