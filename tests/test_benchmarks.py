from absa_ray.models.registry import MODELS
from tests.processes import ROOT, Command

ABSENT = ["ray", "dgl", "spacy", "stanza", "pyarrow", "optuna", "matplotlib", "openpyxl", "fastapi", "defusedxml"]


def test_the_gpus_command_runs_on_a_bare_machine(parts):
    script = f"import runpy, sys; sys.modules.update(dict.fromkeys({ABSENT}))\n"
    script += "runpy.run_module('benchmarks.gpu', run_name='__main__')"
    output = Command("-c", script, "--device", "cpu", "--encoder", parts.encoder, "--sentences", 6, cwd=ROOT).finish()
    assert output.count("| passed |") == len(MODELS) and "| GDD from parsed text, float32 |" in output
    assert "not run: Ray is not installed" in output


def test_training_and_inference_run_beside_the_pair_classifier(parts):
    options = "--data", "sample", "--encoder", parts.encoder, "--sentences", 6
    output = Command("-m", "benchmarks", "training", "inference", *options, cwd=ROOT).finish()
    assert "| GDD training, float32 |" in output and "| GDD from raw text, float32 |" in output
    assert "| … against the pair classifier |" in output
