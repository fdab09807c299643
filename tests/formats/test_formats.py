"""Each numbered folder was written by a release with that format. Never rewrite one: add another."""

import json
import shutil
from pathlib import Path
from statistics import fmean

import pytest

import absa_ray
from absa_ray.bundle.manifest import read_manifest
from absa_ray.data.topic_sheets import read_topic_sheet
from absa_ray.experiments.config.definition import load_experiment
from absa_ray.experiments.store.folder import ExperimentFolder
from absa_ray.experiments.store.retained import retained_models
from absa_ray.io.storage import open_folder
from tests import marked
from tests.processes import absa
from tests.tiny import roughly, run_without_ray

RUNS = sorted(path.parent for path in Path(__file__).parent.glob("*/*/experiment.json"))


@pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.parent.name}-{run.name}")
def test_a_stored_run_predicts_and_reports_as_it_did(cli, run, tmp_path, monkeypatch):
    monkeypatch.chdir(run.parent)  # an experiment's file may name other models beside it
    case, model = json.loads(run.with_name("answers.json").read_text())[run.name], absa_ray.load(run)
    assert model.predict_batch([case["input"]]) == roughly([case["output"]])
    assert load_experiment(str(run.with_suffix(".yaml"))).config().train == model.manifest.config.train
    status, terminal, _ = cli("report", shutil.copytree(run, tmp_path / "run"))
    cells = json.loads((run / "experiment.json").read_text())["cells"]
    arm = next(cell["arm"] for cell in cells if cell["run"] == model.manifest.run)
    results = (run / "runs" / cell["run"] / "result.json" for cell in cells if cell["arm"] == arm)
    scores = [json.loads(path.read_text())["test"]["macro_f1"] for path in results]
    assert status == 0 and f"{100 * fmean(scores):.2f}" in terminal
    assert model.manifest.scores["test"]["macro_f1"] in scores
    assert all(
        f"{role} {reference.id}" in " ".join(terminal.split())
        for role, reference in model.manifest.config.reference_models.items()
    )


def test_stored_retained_models_and_their_ensemble_open():
    folder = Path(__file__).parent / "4"
    case, model = json.loads((folder / "answers.json").read_text())["mean"], absa_ray.load(folder / "mean")
    assert model.predict_batch([case["input"]]) == roughly([case["output"]])
    retained = {read_manifest(one.bundle).id for one in retained_models(str(folder / "grades"))}
    assert retained == {member.id for member in model.manifest.members} and len(retained) == 2


def test_scores_of_format_1_gain_the_majority_labels():
    folder = ExperimentFolder(open_folder(Path(__file__).parent / "1/gdd"))
    manifest = read_manifest(folder.best)
    scores = folder.record(manifest.run).result.test
    commonest = max(row["n"] for row in scores["per_class"].values())
    assert scores["majority"]["accuracy"] == commonest / scores["n"] and manifest.scores["test"] == scores


@pytest.mark.parametrize(
    ("run", "score"), [("2/gdd", "macro-F1"), ("2/dmmn", "macro-F1"), ("3/extract", "labelled F1")]
)
def test_the_folder_of_a_plug_in_that_is_not_installed_is_reported_with_its_own_task(cli, run, score, tmp_path):
    out = shutil.copytree(Path(__file__).parent / run, tmp_path / "out")
    [before] = json.loads(cli("runs", out, "--json")[1])
    for path in out.rglob("*.json"):
        path.write_text(path.read_text().replace(f'"name": "{Path(run).name}"', '"name": "absent"'))
    [after] = json.loads(cli("runs", out, "--json")[1])
    assert after["score"] == score and all(after[key] == before[key] for key in ("winner", "dev", "test"))
    status, terminal, _ = cli("report", out)
    assert status == 0 and "absent" in terminal and f"{100 * after['test']:.2f}" in terminal


def test_a_stored_model_places_mentions_under_topics_as_it_did(monkeypatch):
    monkeypatch.chdir(Path(__file__).parent / "5")  # where its embedder is
    wanted = json.loads(Path("answers.json").read_text())["opinions"]["topics"]
    assert absa_ray.load("opinions").predict(wanted["text"], topics=["food", "overall", "price"]) == roughly(wanted)


def test_a_stored_sheet_of_topics_and_the_model_that_learnt_from_it_open(monkeypatch):
    monkeypatch.chdir(Path(__file__).parent / "5")
    sheet, model = read_topic_sheet(Path("topics.csv")), absa_ray.load("learnt-topics")
    assert len(sheet.rows) == 25 and sheet.rows[0][1:3] == ("The pizza was great.", {("A", "positive")})
    found = (model.predict(f"The {term} was bad.", topics=sheet.topics) for term in ("soup", "waiter"))
    assert [one["aspects"][0]["topic"] for one in found] == ["A", "B"]


def test_fine_tuning_keeps_the_learnt_topics(tmp_path, monkeypatch):
    monkeypatch.chdir(Path(__file__).parent / "5")
    data = marked.write_reviews(tmp_path / "more.jsonl", marked.reviews()[:60])
    changes = {"init": {"model": "learnt-topics"}, "data": data, "train.epochs": 1}
    tuned = absa_ray.load(run_without_ray("finetune", tmp_path / "out", changes))
    assert tuned.manifest.topics == absa_ray.load("learnt-topics").manifest.topics != {}


def test_a_stored_model_from_a_users_file_opens_once_its_own_copy_of_the_code_is_trusted(tmp_path):
    folder, env = Path(__file__).parent / "5/own-file", {"ABSA_RAY_CACHE": str(tmp_path)}
    [code] = folder.glob("code.*.py")
    absa("trust", code, env=env).finish()
    output = absa("predict", folder, folder.with_suffix(".jsonl"), env=env).finish()
    [stored] = map(json.loads, folder.with_suffix(".jsonl").read_text().splitlines())
    assert json.loads(output.splitlines()[-1])["aspects"][0]["scores"] == roughly(stored["aspects"][0]["scores"])
