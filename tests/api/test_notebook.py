import nbformat
from nbclient import NotebookClient

from tests.processes import ROOT


def test_the_example_runs_in_a_real_kernel(parts, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # on a busy machine, two threads mostly wait for each other
    notebook = nbformat.read(ROOT / "examples/notebook.ipynb", 4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    code[0].source += f"\nENCODER, RUNS = {str(parts.encoder)!r}, {str(tmp_path)!r}"
    quick = '"train.encoder_learning_rate": 0.003, "resources.cpus_per_worker": 1, '
    code[1].source = code[1].source.replace("settings={", "settings={" + quick)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": ROOT / "examples"}}).execute()

    trained, predicted, runs, scores, topics = (cell.outputs[-1].data for cell in code[1:])
    assert "<table" in trained["text/html"] and "'confidence'" in predicted["text/plain"]
    assert runs["text/html"].count("<tr>") == 2 and "labelled_f1" in scores["text/html"]
    assert (
        "mentions" in topics["text/html"] and "beside the parent" in (tmp_path / "headphones/report.html").read_text()
    )
