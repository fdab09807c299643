"""Join the cluster at RAY_ADDRESS, or start a private Ray that contacts nothing outside this machine."""

import logging
import os
import secrets
import signal
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import ray
from ray._private import ray_constants

from absa_ray.errors import UserError

log = logging.getLogger(__name__)


@contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def private_environment(home: Path) -> dict[str, str]:
    """For the processes of a head node.

    Even with usage stats off, a head asks cloud metadata addresses where it runs, unless its home holds a
    bootstrap file, and posts one report. `home` gets that file, and links to all that the real home holds.
    """
    real = Path.home()
    if os.access(real, os.W_OK):
        (real / ".cache").mkdir(exist_ok=True)  # downloads must outlive `home`
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    (home / ".ray").mkdir(0o700)  # Ray refuses a link here
    if not (real / ".ray/auth_token").exists():
        (home / ".ray/auth_token").touch(0o600)
        (home / ".ray/auth_token").write_text(secrets.token_hex(32))
    for entry in (*real.glob("*"), *real.glob(".ray/*")):
        if not (link := home / entry.relative_to(real)).exists():
            link.symlink_to(entry)
    return {
        "HOME": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:1/",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # listen on loopback only, on Linux too
        "GLOO_SOCKET_IFNAME": "lo" if Path("/sys/class/net/lo").exists() else "lo0",
    }


@contextmanager
def connect() -> Iterator[None]:
    """Ray's logs stay in its session folder. Only what was started here is shut down."""
    if ray.is_initialized():
        yield
        return
    address = os.environ.get("RAY_ADDRESS", "local")
    with ExitStack() as stack:
        starting = {}
        if address == "local":
            starting = private_environment(Path(stack.enter_context(tempfile.TemporaryDirectory())))
            ray_constants.ENABLE_RAY_CLUSTER = False  # read from the environment on import, which is past
        stack.callback(ray.shutdown)
        ray._private.worker._worker_logs_enabled = False  # log_to_driver leaves out the raylet's notices
        on_termination = signal.getsignal(signal.SIGTERM)
        try:
            with environment(starting | {"RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0"}):
                ray.init(
                    address,
                    include_dashboard=False if starting else None,
                    log_to_driver=False,
                    logging_level=logging.ERROR,
                )
        except (ConnectionError, ray.exceptions.AuthenticationError) as error:
            raise UserError(
                f"Could not join the Ray cluster at RAY_ADDRESS={address}: {str(error).splitlines()[0]} "
                "Unset RAY_ADDRESS to run on this machine alone."
            ) from None
        signal.signal(signal.SIGTERM, on_termination)  # Ray's handler prints a stack and cleans up nothing of ours
        for name in ("ray", "ray.train", "ray.tune", "ray.data", "ray.serve"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        yield
