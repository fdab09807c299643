import httpx
import pytest

from tests.processes import absa, free_port, running, wait_for
from tests.tiny import run_without_ray

TOKEN = "a-secret"


@pytest.fixture(scope="session")
def graded_mean(parts, graded_run):
    """An ensemble with labels of its own."""
    other = run_without_ray(str(graded_run), parts.folder / "graded-other", {"seed": 1})
    absa("ensemble", graded_run, other, "--out", parts.folder / "graded-mean").finish()
    return parts.folder / "graded-mean"


@pytest.fixture(scope="session")
def server(gdd_run, dmmn_run, extract_run, graded_mean):
    """Four models on two replicas, behind a token."""
    port = free_port()
    settings = "--set", "min_replicas=2", "--set", "max_replicas=2", "--set", "max_queue=16"
    with absa(
        "serve",
        f"gdd={gdd_run}",
        f"dmmn={dmmn_run}",
        f"extractor={extract_run}",
        f"grades={graded_mean}",
        "--port",
        port,
        *settings,
        env={"ABSA_RAY_TOKEN": TOKEN},
    ) as command:
        command.until("Serving gdd, dmmn")
        command.port, command.url, command.token = port, f"http://127.0.0.1:{port}", TOKEN
        yield command
        family = command.family()
        command.process.terminate()
        assert "SIGTERM" not in command.finish()
        wait_for(lambda: not running(family), 60)


@pytest.fixture
def client(server):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with httpx.Client(base_url=server.url, headers=headers, timeout=60, trust_env=False) as opened:
        yield opened
