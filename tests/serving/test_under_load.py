import shutil
import threading
from contextlib import contextmanager

import absa_ray
from tests.processes import wait_for
from tests.tiny import questions, roughly

RECORDS = questions(60)


@contextmanager
def load(client, model):
    """Eight callers, each with records of its own. Gives the list of (record's index, response)."""
    seen, stop = [], threading.Event()

    def call(first):
        while not stop.is_set():
            for at in range(first, len(RECORDS), 8):
                seen.append((at, client.post("/v1/predict", json={"inputs": [RECORDS[at]], "model": model})))

    callers = [threading.Thread(target=call, args=[first]) for first in range(8)]
    for caller in callers:
        caller.start()
    try:
        wait_for(lambda: len(seen) > 20)
        yield seen
    finally:
        stop.set()
        for caller in callers:
            caller.join()


def check_answers(seen, *runs):
    expected = {model.manifest.id: model.predict_batch(RECORDS) for model in map(absa_ray.load, runs)}
    for at, response in seen:
        assert response.json()["outputs"] == roughly([expected[response.json()["version"]][at]])


def test_replacing_refusing_and_rolling_back_fail_no_request(server, client, cli, gdd_run, dmmn_run, tmp_path):
    shutil.copytree(gdd_run / "best", tmp_path / "cut")
    [weights] = (tmp_path / "cut").glob("weights.*")
    weights.write_bytes(weights.read_bytes()[:5000])

    def settles_on(run):
        version, before = absa_ray.load(run).manifest.id, len(seen)
        wait_for(lambda: len(seen) > before + 40 and {r.json()["version"] for _, r in seen[-40:]} == {version})

    with load(client, "dmmn") as seen:
        assert "replicas are loading it" in cli("models", "replace", "dmmn", gdd_run, "--port", server.port)[1]
        settles_on(gdd_run)
        status, _, error = cli("models", "replace", "dmmn", tmp_path / "cut", "--port", server.port)
        assert status == 2 and "checksum" in error
        settles_on(gdd_run)
        assert cli("models", "rollback", "dmmn", "--port", server.port)[0] == 0
        settles_on(dmmn_run)
    assert {response.status_code for _, response in seen} == {200}
    check_answers(seen, gdd_run, dmmn_run)


def test_a_killed_replica_is_replaced_and_no_answer_is_wrong(server, client, gdd_run):
    with load(client, "gdd") as seen:
        victim, survivor = server.titled("ray::ServeReplica")
        victim.kill()
        before = len(seen)
        wait_for(lambda: len(seen) > before + 100)
    wait_for(lambda: len(replicas := server.titled("ray::ServeReplica")) == 2 and victim not in replicas)
    answered = [(at, response) for at, response in seen if response.status_code == 200]
    assert survivor.is_running() and len(seen) - len(answered) <= 8  # those that it held
    check_answers(answered, gdd_run)
