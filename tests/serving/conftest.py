import httpx
import pytest

from tests.processes import absa, free_port, running, wait_for

TOKEN = "a-secret"


@pytest.fixture(scope="session")
def server(gdd_run, dmmn_run, extract_run):
    """Three models on two replicas, behind a token."""
    port = free_port()
    settings = "--set", "min_replicas=2", "--set", "max_replicas=2", "--set", "max_queue=16"
    with absa(
        "serve",
        f"gdd={gdd_run}",
        f"dmmn={dmmn_run}",
        f"finder={extract_run}",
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
