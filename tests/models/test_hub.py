"""Encoders by name, from a stand-in for the Hugging Face Hub on loopback."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import safetensors.torch
import torch

from absa_ray.errors import UserError
from absa_ray.models.encoders.pretrained import load_pretrained
from tests.processes import ROOT, Command

OLD, NEW = "a" * 40, "b" * 40
REFUSALS = {"gated": (403, "GatedRepo"), "typo": (404, "RepoNotFound"), "busy": (429, "")}

_LOAD = """
import json, sys, time
time.sleep = lambda seconds: None  # between the client's retries
from absa_ray.errors import UserError
from absa_ray.models.encoders.plain import plain_encoder

def outcome(name):
    try:
        plain = plain_encoder(name)
        return [plain.documents["origin"]["revision"], float(plain.weights[plain.token_embeddings].sum())]
    except UserError as error:
        return str(error)

print(json.dumps({name: outcome(name) for name in sys.argv[1:]} | {"imported": "transformers" in sys.modules}))
"""


@pytest.fixture(scope="module")
def hub(parts):
    files = {path.name: path.read_bytes() for path in parts.encoder.iterdir()}
    doubled = {name: 2 * value for name, value in safetensors.torch.load(files["model.safetensors"]).items()}
    commits = {OLD: files, NEW: files | {"model.safetensors": safetensors.torch.save(doubled, {"format": "pt"})}}

    class Hub(BaseHTTPRequestHandler):
        def answer(self, status, headers, body=b""):
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        def do_GET(self):
            if self.path.startswith("/api/"):
                return self.answer(404, {"X-Error-Code": "EntryNotFound"})
            _, _, name, _, revision, file = self.path.split("/", 5)
            commit = {"main": NEW, "v1": OLD}.get(revision, revision)
            if name in REFUSALS or commit not in commits:
                status, code = REFUSALS.get(name, (404, "RevisionNotFound"))
                return self.answer(status, {"X-Error-Code": code})
            if (body := commits[commit].get(file)) is None:
                return self.answer(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
            return self.answer(200, {"X-Repo-Commit": commit, "ETag": hashlib.sha256(body).hexdigest()}, body)

        do_HEAD = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_revision_is_recorded_can_be_pinned_and_each_refusal_has_its_cause(hub, tmp_path):
    def load(*names, offline="0"):
        env = {"HF_ENDPOINT": hub, "HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": offline, "NO_PROXY": "127.0.0.1"}
        return json.loads(Command("-c", _LOAD, *names, env=env, cwd=ROOT).finish().splitlines()[-1])

    found = load("us/tiny", "us/tiny@v1", "us/tiny@v9", *(f"us/{name}" for name in REFUSALS))
    assert found["us/tiny"] == [NEW, pytest.approx(2 * found["us/tiny@v1"][1])] and found["us/tiny@v1"][0] == OLD
    causes = {
        "tiny@v9": "no such revision",
        "gated": "it is gated",
        "typo": "no such model",
        "busy": "limiting the rate",
    }
    for name, cause in causes.items():
        assert cause in found[f"us/{name}"]

    again = load("us/tiny", "us/other", offline="1")
    assert (
        again["us/tiny"] == found["us/tiny"]
        and not again["imported"]
        and "not in this machine's cache" in again["us/other"]
    )


def test_an_encoders_own_code_is_never_run(parts, tmp_path):
    folder = shutil.copytree(parts.encoder, tmp_path / "encoder")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | own))
    with pytest.raises(UserError, match="needs code of its own"):
        load_pretrained(str(folder))
    assert not (tmp_path / "ran").exists()


def test_on_an_old_torch_a_pickled_checkpoint_gets_advice_that_keeps_that_torch(parts, tmp_path, monkeypatch):
    folder = shutil.copytree(parts.encoder, tmp_path / "encoder")
    torch.save(safetensors.torch.load((folder / "model.safetensors").read_bytes()), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    monkeypatch.setattr("transformers.utils.import_utils.is_torch_greater_or_equal", lambda *_, **__: False)
    with pytest.raises(UserError, match=r"only pytorch_model\.bin.*Keep this torch.*save_pretrained"):
        load_pretrained(str(folder))
