"""Services of their own, since these tests end them."""

import json
import os
import runpy
import socket
import threading
from http.client import HTTPResponse
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx

from tests.processes import ROOT, absa, free_port, running, wait_for
from tests.tiny import questions


def test_a_stop_finishes_what_is_in_flight_and_a_dead_node_is_an_error(cli, gdd_run, dmmn_run, tmp_path):
    port, body = free_port(), json.dumps({"inputs": questions(600)}).encode()
    arguments, url = ("serve", f"m={gdd_run}", "--port", port, "--store", tmp_path), f"http://127.0.0.1:{port}"
    client = httpx.Client(base_url=url, trust_env=False, timeout=60)
    with absa(*arguments) as command, client:
        command.until("Serving m")
        assert {process.nice() for process in command.titled("ray::ProxyActor")} == {os.nice(0)}
        with socket.create_connection(("127.0.0.1", port), 60) as connection:
            connection.sendall(
                b"POST /v1/predict HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n" % len(body) + body[:-1]
            )
            assert client.get("/healthz").is_success
            command.process.terminate()
            wait_for(lambda: client.get("/healthz").status_code == 503, 60)
            connection.sendall(body[-1:])
            (response := HTTPResponse(connection)).begin()
            assert len(json.load(response)["outputs"]) == 600
        command.finish()

    assert "no service is running" in cli("models", "replace", "m", dmmn_run, "--store", tmp_path)[1]
    with absa(*arguments) as command:
        command.until("Serving m")
        assert "a replacement for" in command.output
        assert httpx.get(f"{url}/v1/models", trust_env=False).json()["models"][0]["config"]["model"]["name"] == "dmmn"
        family = command.family()
        command.titled("raylet/raylet")[0].kill()
        assert "node on this machine has died" in command.finish(1)
        wait_for(lambda: not running(family), 60)


def test_the_client_example_retries_a_lost_connection(monkeypatch):
    replies = [
        b"",
        b"HTTP/1.0 200 OK\r\nContent-Length: 99\r\n\r\n{",
        b"HTTP/1.0 503 No\r\n\r\n",
        b"HTTP/1.0 200 OK\r\n\r\n[7]",
    ]

    class Flaky(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.wfile.write(replies.pop(0))

    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with HTTPServer(("127.0.0.1", 0), Flaky) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        assert runpy.run_path(ROOT / "serve/client.py")["predict"](f"http://127.0.0.1:{server.server_port}", []) == [7]
        server.shutdown()
