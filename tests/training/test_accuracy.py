"""The shipped recipe on a real encoder. The tiny ones of other tests cannot show that pretrained weights arrive."""

import absa_ray
from absa_ray.experiments.config.definition import load_experiment
from tests.processes import Command, missing
from tests.tiny import run_without_ray

FETCH = """import sys, huggingface_hub
files = ["config.json", "model.safetensors", "tok*", "vocab*"]
print(huggingface_hub.snapshot_download(sys.argv[1], allow_patterns=files))"""


def test_quickstart_holds_its_accuracy_on_the_sample(tmp_path):
    with Command(
        "-c", FETCH, load_experiment("quickstart").config().model.encoder, env={"HF_HUB_OFFLINE": "0"}
    ) as fetch:
        if fetch.process.wait(300):
            missing(f"MiniLM could not be fetched: {fetch.output[-300:]}")
    run = run_without_ray("quickstart", tmp_path, {"model.encoder": fetch.output.splitlines()[-1]})
    dev = absa_ray.load(run).manifest.scores["dev"]
    assert dev["accuracy"] > 0.7 and dev["macro_f1"] > 0.7
