from tests.processes import ROOT, Command

ABSENT = ["ray", "dgl", "spacy", "stanza", "pyarrow", "optuna", "matplotlib", "openpyxl", "fastapi", "defusedxml"]


def test_training_and_inference_run_on_a_bare_machine(parts):
    script = f"import runpy, sys; sys.modules.update(dict.fromkeys({ABSENT}))\n"
    script += "runpy.run_module('benchmarks', run_name='__main__')"
    options = "--data", "sample", "--encoder", parts.encoder, "--sentences", 6
    output = Command("-c", script, "training", "inference", *options, cwd=ROOT).finish()
    assert "| … against (b) |" in output and "| GDD inference from parsed text, float32 |" in output
