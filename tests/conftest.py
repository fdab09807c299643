import os
import secrets
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import settings

from tests import marked, tiny
from tests.processes import Command, LocalCluster, free_port, missing, needed_program, wait_for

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
        missing("ABSA_RAY_DATA does not hold the benchmarks")
    return folder


@pytest.fixture(scope="session")
def minilm():
    """The folder of the real encoder. It is fetched in another process, since this one is kept offline."""
    fetch = "import sys, huggingface_hub as hub; print(hub.snapshot_download(sys.argv[1], allow_patterns=sys.argv[2:]))"
    files = "config.json", "model.safetensors", "tok*", "vocab*"
    with Command("-c", fetch, "sentence-transformers/all-MiniLM-L6-v2", *files, env={"HF_HUB_OFFLINE": "0"}) as fetched:
        if fetched.process.wait(300):
            missing(f"MiniLM could not be fetched: {fetched.output[-300:]}")
    return fetched.output.splitlines()[-1]


@pytest.fixture(scope="session")
def parts(tmp_path_factory):
    return tiny.Parts(tmp_path_factory.mktemp("parts"))


@pytest.fixture(scope="session")
def gdd_run(parts):
    return tiny.run_without_ray(parts.experiment("gdd"), parts.folder / "gdd-run")


@pytest.fixture(scope="session")
def dmmn_run(parts):
    return tiny.run_without_ray(parts.experiment("dmmn"), parts.folder / "dmmn-run")


@pytest.fixture(scope="session")
def last_epoch_run(parts):
    return tiny.run_without_ray(parts.experiment("dmmn", train={"keep": "last"}), parts.folder / "last-epoch-run")


@pytest.fixture(scope="session")
def extract_run(parts):
    data, train = marked.write_reviews(parts.folder / "marked.jsonl"), {"epochs": 8, "batch_size": 16, "keep": "last"}
    experiment = parts.experiment("extract", data=data, train=train)
    return tiny.run_without_ray(
        experiment, parts.folder / "extract-run", {"model.dropout": 0, "model.topic_embedder": str(parts.encoder)}
    )


@pytest.fixture(scope="session")
def graded_run(parts):
    data = marked.write_reviews(parts.folder / "graded.jsonl", marked.graded()[:250])
    reading = {"label_set": ",".join(marked.GRADES.values()), "ordered": True}
    experiment = parts.experiment("extract", data=data, reading=reading, train={"epochs": 6, "batch_size": 16})
    return tiny.run_without_ray(experiment, parts.folder / "graded-run", {"model.dropout": 0})


@pytest.fixture
def two_files(tmp_path):
    halves = {"a.jsonl": tiny.sample()[:60], "b.jsonl": tiny.sample()[60:120]}
    return [tiny.write_sentences(tmp_path / name, sentences) for name, sentences in halves.items()]


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(1, 1) as running:
        yield running


@pytest.fixture
def cli_on(cli, monkeypatch):
    """Run a command in this process, joined to a cluster. That saves the seconds in which a new Python imports Ray."""

    def run(cluster, *arguments, status=0):
        monkeypatch.setenv("RAY_ADDRESS", cluster.env["RAY_ADDRESS"])
        monkeypatch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)  # stay on loopback
        ended, terminal, errors = cli(*arguments)
        assert (1 if isinstance(ended, str) else ended) == status, errors  # Python exits with 1 after a message
        return f"{errors}{terminal}{ended}"

    return run


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    """A URI for each name in a bucket of a real S3 server."""
    from pyarrow.fs import FileSystem

    data = tmp_path_factory.mktemp("s3")
    ports = {name: free_port() for name in ("master", "volume", "filer", "s3")}
    flags = [f"-{name}.port={port}" for name, port in ports.items()]
    flags += [f"-{name}.port.grpc={free_port()}" for name in ports]
    flags += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=64"]
    flags += ["-s3.port.iceberg=0"]
    options = f"?scheme=http&endpoint_override=127.0.0.1:{ports['s3']}&region=us-east-1"

    def made():
        with suppress(OSError):
            FileSystem.from_uri(f"s3://runs{options}&allow_bucket_creation=true")[0].create_dir("runs")
            return True

    with Command("server", "-s3", f"-dir={data}", *flags, program=needed_program("weed"), cwd=data):
        wait_for(made, 60)
        yield lambda name: f"s3://runs/{name}{options}"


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
