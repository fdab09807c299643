import sys
from pathlib import Path

import httpx
import pytest
import yaml
from ray.serve.schema import ServeDeploySchema

from absa_ray.serving.app import ServeSettings
from tests.processes import ROOT, Command, free_port, wait_for
from tests.tiny import questions

CONFIGS = {path.name: yaml.safe_load(path.read_text()) for path in (ROOT / "serve").glob("*.yaml")}


@pytest.mark.parametrize("name", CONFIGS)
def test_configs_fit_serves_schema_and_only_kubernetes_leaves_loopback(name):
    config = CONFIGS[name]
    kubernetes = config.get("kind") == "RayService"
    parsed = ServeDeploySchema.model_validate(yaml.safe_load(config["spec"]["serveConfigV2"]) if kubernetes else config)
    assert not ServeSettings(**parsed.applications[0].args).allow_anonymous
    assert kubernetes or parsed.http_options.host == "127.0.0.1"


def test_serve_run_takes_the_shipped_config(cluster, dmmn_run, tmp_path):
    config, port = yaml.safe_load((ROOT / "serve/config.yaml").read_text()), free_port()
    config["http_options"]["port"] = port
    config["applications"][0]["args"] |= {"models": {"reviews": str(dmmn_run)}, "store": str(tmp_path / "store")}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))

    def answer():
        assert command.process.poll() is None and "DEPLOY_FAILED" not in command.output
        try:
            response = httpx.post(f"http://127.0.0.1:{port}/v1/predict", json={"inputs": questions(1)}, trust_env=False)
        except httpx.TransportError:
            return None
        return response.is_success and response.json()

    with Command(
        "run", tmp_path / "config.yaml", program=Path(sys.executable).with_name("serve"), env=cluster.env
    ) as command:
        assert "label" in wait_for(answer)["outputs"][0]["aspects"][0]
