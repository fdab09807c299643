import os
import secrets
from pathlib import Path

import pytest
from hypothesis import settings

from tests import tiny
from tests.processes import LocalCluster, needed_program

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("private")
    (root / "token").touch(0o600)
    (root / "token").write_text(secrets.token_hex(32))
    for name in ("RAY_ADDRESS", "ABSA_RAY_STORAGE", "ABSA_RAY_TOKEN"):
        os.environ.pop(name, None)
    os.environ.update(
        ABSA_RAY_CACHE=str(root / "cache"),
        RAY_AUTH_TOKEN_PATH=str(root / "token"),
        HF_HUB_OFFLINE="1",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_ACCESS_KEY_ID="test",
        AWS_SECRET_ACCESS_KEY="test",
    )


@pytest.fixture(scope="session")
def public_data():
    folder = Path(os.environ.get("ABSA_RAY_DATA", "absent"))
    if not (folder / "semeval14").is_dir():
        pytest.skip("ABSA_RAY_DATA does not hold the benchmarks")
    return folder


@pytest.fixture(scope="session")
def parts(tmp_path_factory):
    return tiny.Parts(tmp_path_factory.mktemp("parts"))


@pytest.fixture(scope="session")
def gdd_run(parts):
    return tiny.run_without_ray(parts.experiment("gdd"), parts.folder / "gdd-run")


@pytest.fixture(scope="session")
def dmmn_run(parts):
    return tiny.run_without_ray(parts.experiment("dmmn"), parts.folder / "dmmn-run")


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(1, 1) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = needed_program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        yield playwright.chromium.launch(executable_path=program, args=quiet)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command in this process. Gives its exit status, standard output and standard error."""
    import logging
    import signal

    from absa_ray.cli.app import main

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["absa-ray", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    handler = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, handler)
    logging.getLogger("absa_ray").handlers, logging.getLogger("absa_ray").propagate = [], True
