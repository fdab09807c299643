import json
import socket
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

import absa_ray
from tests.processes import ROOT, Command
from tests.tiny import questions, roughly

RECORD = {"id": "r1", "text": "😀 Great food, slow service.", "aspects": ["food", "wine"]}


def test_answers_equal_the_predictors_and_name_their_version(client, gdd_run, dmmn_run):
    inputs = [RECORD, *questions(40), {"text": "", "aspects": ["x"]}]
    for asked, name, run in (({}, "gdd", gdd_run), ({"model": "dmmn", "explain": True}, "dmmn", dmmn_run)):
        predictor, answer = absa_ray.load(run), client.post("/v1/predict", json={"inputs": inputs} | asked).json()
        assert (answer["model"], answer["version"]) == (name, predictor.manifest.id)
        assert answer["outputs"] == roughly(predictor.predict_batch(inputs, explain="explain" in asked))


def test_aspects_are_found_where_an_input_gives_none(client, extract_run):
    inputs = [{"text": "😀 The soup was bad."}, {"text": "The soup was bad.", "aspects": []}, RECORD]
    outputs = client.post("/v1/predict", json={"inputs": inputs, "model": "extractor"}).json()["outputs"]
    assert outputs == roughly(absa_ray.load(extract_run).predict_batch(inputs))
    assert "confidence" in outputs[0]["aspects"][0] and not outputs[1]["aspects"]


def test_unnamed_opinions_are_given_and_placed_under_the_requests_topics(client, extract_run):
    body = {"inputs": [{"text": "We said never again. We paid too much."}], "model": "extractor"}
    [output] = client.post("/v1/predict", json=body | {"topics": {"overall": None, "price": ""}}).json()["outputs"]
    assert [(one["label"], one["topic"]) for one in output["opinions"]] == [
        ("negative", "overall"),
        ("negative", "price"),
    ]
    for changes, cause in (({"topics": [" "]}, "needs a name"), ({"topics": ["a"], "model": "grades"}, "not learnt")):
        response = client.post("/v1/predict", json=body | changes)
        assert response.status_code == 422 and cause in response.json()["error"]


def test_models_are_listed_with_config_data_and_scores(client):
    gdd, dmmn, extractor, grades = client.get("/v1/models").json()["models"]
    assert (gdd["finds_aspects"], extractor["finds_aspects"]) == (False, True)
    assert (gdd["config"]["model"]["heads"], dmmn["data"]["name"], dmmn["languages"]) == (2, "sample", ["en"])
    assert list(grades["polarities"].values()) == [-1, -0.5, 0, 0.5, 1]
    assert 0 < gdd["scores"]["dev"]["macro_f1"] <= 1


@pytest.mark.parametrize(
    ("body", "status", "named"),
    [
        (b"{", 422, "body"),
        (b"\xff\xfe\xfd", 400, "body"),
        (b"[" * 100_000, 400, "body"),
        (b'{"inputs": [{"text": "a", "aspects": [{"start": NaN}]}]}', 422, "inputs.0.aspects.0.start"),
        ({"inputs": [{"text": 3, "aspects": []}]}, 422, "inputs.0.text"),
        ({"inputs": [{"text": "a" * 200_001, "aspects": []}]}, 422, "200000"),
        ({"inputs": [RECORD] * 2049}, 422, "2048"),
        ({"inputs": [{"text": "a " * 4000, "aspects": ["a"]}] * 3}, 413, "10,000 aspects"),
        ({"inputs": [{"text": "a"}]}, 422, "extract-small"),
        ({"inputs": [{"text": "a " * 6000}], "model": "extractor", "explain": True}, 413, "500 aspects"),
        (
            {"inputs": [{"text": "The soup was bad."}] * 2048, "model": "extractor", "explain": True},
            413,
            "20 characters",
        ),
        ({"inputs": [{"text": "a " * 501, "aspects": ["a"]}], "explain": True}, 413, "each occurrence"),
        ({"inputs": [], "explian": True}, 422, "explian"),
        ({"inputs": [], "model": "nonesuch"}, 404, "gdd, dmmn"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_malformed_request_gets_a_4xx_that_names_the_field(client, body, status, named):
    response = client.post("/v1/predict", content=body if isinstance(body, bytes) else json.dumps(body))
    assert response.status_code == status and named in response.json()["error"]


def test_extracted_aspects_count_against_the_limit(client):
    """The text is too short for the estimate to refuse it."""
    body = {"inputs": [{"text": "The soup was bad."}] * 501, "model": "extractor", "explain": True}
    response = client.post("/v1/predict", json=body)
    assert response.status_code == 413 and "500 aspects with explain: the model extracts" in response.json()["error"]


def test_a_tree_whose_paths_would_swell_the_answer_is_refused(client):
    parser, words = client.get("/v1/models").json()["models"][0]["parser"]["name"], range(100)
    chain = {"spans": [[2 * at, 2 * at + 1] for at in words], "heads": [at - 1 for at in words]}
    tree = chain | {"parser": parser, "relations": ["r" * 1000 for _ in words]}
    record = {"text": "a " * 100, "aspects": [{"start": 0, "end": 1}] * 5, "tree": tree}
    response = client.post("/v1/predict", json={"inputs": [record], "explain": True})
    assert response.status_code == 413 and "20,000,000 characters" in response.json()["error"]


def test_a_records_content_fails_it_alone_and_other_fields_are_passed_on(client):
    half = "\ud83d"
    faulty = [
        {"text": f"a {half}"},
        {"id": half},
        {"aspects": [half]},
        {half: 1},
        {"aspects": [{"term": "a", "to": 1}]},
    ]
    inputs = [RECORD | change for change in [*faulty, {"product": [half, float("nan")]}]]
    response = client.post("/v1/predict", content=json.dumps({"inputs": inputs}))
    *failed, good = response.json()["outputs"]
    assert ["error" in output for output in failed] == [True] * 5
    assert "label" in good["aspects"][0] and good["product"] == [half, None]


def test_uploads_that_stall_are_timed_out_and_block_nobody(server, client):
    head = (
        f"POST /v1/predict HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {server.token}\r\nContent-Length: 9\r\n\r\n{{"
    )
    with ExitStack() as stack:
        stalled = [stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 60)) for _ in range(300)]
        for connection in stalled:
            connection.sendall(head.encode())
        assert client.get("/healthz").is_success and client.post("/v1/predict", json={"inputs": [RECORD]}).is_success
        assert {connection.recv(12) for connection in stalled} == {b"HTTP/1.1 408"}


@pytest.mark.parametrize("framing", [b"Content-Length: 9000000000\r\n\r\n{", b"Transfer-Encoding: chunked\r\n\r\n"])
def test_an_oversized_body_is_refused_before_it_ends(server, framing):
    with socket.create_connection(("127.0.0.1", server.port), 30) as connection:
        head = f"POST /v1/predict HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {server.token}\r\n"
        connection.sendall(head.encode() + framing)
        if b"chunked" in framing:
            connection.sendall(b"100001\r\n" + b" " * 0x100001 + b"\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def requests_counted(client):
    [family] = [
        one for one in text_string_to_metric_families(client.get("/metrics").text) if one.name == "absa_requests"
    ]
    found = Counter()
    for sample in family.samples:
        if sample.labels["route"] == "/v1/predict":
            found[int(sample.labels["status"])] += sample.value
    return found


def test_overload_is_answered_with_retry_after_and_any_scrape_counts_every_request(client):
    body, before = {"inputs": questions(64)}, requests_counted(client)
    with ThreadPoolExecutor(90) as pool:
        responses = list(pool.map(lambda _: client.post("/v1/predict", json=body), range(90)))
    assert {(response.status_code, response.headers.get("retry-after")) for response in responses} == {
        (200, None),
        (429, "1"),
    }
    responses.append(client.post("/v1/predict", json=body, headers={"Authorization": ""}))
    for _ in range(4):
        assert requests_counted(client) - before == Counter(response.status_code for response in responses)


def test_the_token_guards_all_but_the_page_and_health(client):
    for header in ("", "Bearer wrong"):
        found = {
            path: client.get(path, headers={"Authorization": header}).status_code
            for path in ("/v1/models", "/metrics", "/healthz", "/", "/-/healthz", "/-/routes")
        }
        assert found == {
            "/v1/models": 401,
            "/metrics": 401,
            "/healthz": 200,
            "/": 200,
            "/-/healthz": 200,
            "/-/routes": 200,
        }
        assert client.post("/v1/predict", json={"inputs": []}, headers={"Authorization": header}).status_code == 401


def test_only_predict_takes_more_than_a_get(client):
    paths = client.get("/openapi.json").json()["paths"]
    assert {(path, method) for path in paths for method in paths[path] if method != "get"} == {("/v1/predict", "post")}


def test_nothing_listens_beyond_loopback(server):
    listening = {
        connection.laddr.ip.removeprefix("::ffff:")
        for process in server.family()
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }
    assert listening == {"127.0.0.1"}


def test_requests_are_counted_and_their_text_is_not_logged(server, client):
    for aspects in [["quokka"]] * 12 + [[3]]:
        client.post("/v1/predict", json={"inputs": [{"text": "A fine quokka.", "aspects": aspects}]})
    metrics = client.get("/metrics").text
    assert 'route="/v1/predict",status="200"' in metrics and "absa_batch_records_bucket" in metrics
    [raylet] = server.titled("raylet/raylet")
    [logs] = [Path(part.partition("=")[2]) for part in raylet.cmdline() if part.startswith("--log_dir=")]
    written = [path.read_bytes() for path in logs.rglob("*") if path.is_file()]
    assert written and not any(b"quokka" in content for content in [*written, metrics.encode(), server.output.encode()])


def test_schemathesis_finds_no_fault(server, tmp_path):
    refusals = (
        "[checks.negative_data_rejection]\nexpected-statuses = [400, 404, 405, 413, 422]"  # its default lacks 413
    )
    (tmp_path / "schemathesis.toml").write_text(refusals)
    output = Command(
        *("run", f"{server.url}/openapi.json", "--seed", 1, "--max-examples", 60, "--checks", "all"),
        *("--exclude-checks", "ignored_auth", "--phases", "coverage,fuzzing"),
        *("--header", f"Authorization: Bearer {server.token}"),
        program=Path(sys.executable).with_name("schemathesis"),
        cwd=tmp_path,
        env={"SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("fuzzing.py"))},
    ).finish()
    assert "Tested: 3" in output


def test_the_client_example_runs(server):
    output = Command(ROOT / "serve/client.py", server.url, env={"ABSA_RAY_TOKEN": server.token}).finish()
    assert [line.split()[0] for line in output.splitlines()] == ["gdd", "food", "service", "battery", "screen"]
