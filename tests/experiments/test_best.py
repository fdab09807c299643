"""`best/`, `best.yaml`, the report, `runs` and the model card all mean one run."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import absa_ray
from absa_ray import api
from absa_ray.errors import UserError
from absa_ray.experiments.best import publish
from absa_ray.experiments.config.definition import load_experiment
from absa_ray.experiments.run.inputs import Inputs
from absa_ray.experiments.run.training_run import TrainingRun
from absa_ray.experiments.store.folder import ExperimentFolder, Result
from absa_ray.experiments.store.retained import retained_models
from absa_ray.io.storage import open_folder
from absa_ray.reports.experiment import ExperimentReport
from tests.tiny import contents, prepared_grid, run_without_ray, sample, write_sentences

# `full` has the best single run, and leads after one seed and after three. `other` leads after two.
DEV = {"full": [0.9, 0.1, 0.8], "other": [0.5, 0.7, 0.2]}
HOPS = {"full": 2, "other": 3}


def train(session, id):
    """As a worker and the driver would, but with the planted dev score."""
    list(TrainingRun(session.folder, id, torch.device("cpu")).reports())
    cell, run = next(cell for cell in session.plan.cells if cell.run == id), session.folder.run(id)
    result = run.result()
    run.save(result.model_copy(update={"dev": result.dev | {"macro_f1": DEV[cell.arm][cell.seed]}, "best_epoch": 1}))
    session.end(id, Result(status="failed"))


def with_weights(out):
    cells = json.loads((out / "experiment.json").read_text())["cells"]
    return {(cell["arm"], cell["seed"]) for cell in cells if (out / "runs" / cell["run"] / "bundle").exists()}


@pytest.fixture
def launched(monkeypatch):
    """The titles of the runs that commands train, which they do without Ray. Those in `failing` fail."""
    titles, failing = [], set()

    def launch(session, runs, out_of):
        inputs = Inputs(session.folder, with_test=True)
        for id, run in runs.items():
            titles.append(title := run.title.partition(" ")[2])
            session.begin(id, inputs.spec(run.title, run.config, run.dataset))
            if title in failing:
                session.end(id, Result(status="failed", cause="out of memory", final=False))
            else:
                train(session, id)

    for module in ("best", "grid"):
        monkeypatch.setattr(f"absa_ray.experiments.{module}.launch_in_order", launch)
    return titles, failing


@pytest.fixture(scope="module")
def two_seeds(parts, tmp_path_factory):
    """The experiment, its folder, and which runs had weights as each run ended."""
    folder = tmp_path_factory.mktemp("grid")
    data = write_sentences(folder / "a.jsonl", sample()[:40])
    ablation = {"seeds": 2, "arms": {"other": {"model.hops": HOPS["other"]}}}
    experiment = parts.experiment("dmmn", data=data, ablation=ablation)
    grid, weights = prepared_grid(experiment, folder / "out", command="ablate"), []
    for id in grid.work:
        train(grid.session, id)
        weights.append(with_weights(folder / "out"))
    publish(grid.session, len(grid.work))
    return experiment, folder / "out", weights


def assert_all_name(cli, out, arm, seed):
    manifest = absa_ray.load(out).manifest
    assert (manifest.config.model.hops, manifest.config.seed) == (HOPS[arm], seed)
    assert manifest.run in (out / "best.yaml").read_text().splitlines()[0]
    assert load_experiment(str(out)).config().model.hops == HOPS[arm]
    assert f"The winner is arm `{arm}`, seed {seed}," in (out / "best/model-card.md").read_text()
    for text in (" ".join(cli("report", out)[1].split()), (out / "report.html").read_text()):
        assert f"The winner is arm {arm}, seed {seed}," in text and "best/ holds" not in text
    details = {path.stem for pattern in ("*-scores.csv", "*-errors.csv") for path in out.glob(f"tables/{pattern}")}
    assert details == {f"a-jsonl-{arm}-seed-{seed}-test-scores", f"a-jsonl-{arm}-dev-worst-errors"}
    [row] = json.loads(cli("runs", out, "--json")[1])
    assert (row["winner"], row["dev"], row["note"]) == (f"{arm}, seed {seed}", DEV[arm][seed], None)


def test_the_best_arms_best_run_wins_and_only_runs_that_may_win_keep_their_weights(cli, two_seeds):
    _, out, weights = two_seeds
    both = {("full", 0), ("other", 0)}
    assert weights == [{("full", 0)}, both, both, {("other", 1)}] and not with_weights(out)
    assert_all_name(cli, out, "other", 1)
    assert load_experiment(str(out)).config().train.temperature is None  # it was fitted before the last epoch


def test_more_seeds_can_change_the_winner_and_only_that_run_is_trained_again(cli, two_seeds, launched, tmp_path):
    out = shutil.copytree(two_seeds[1], tmp_path / "out")
    cli("report", out)
    mine = [out / "tables/mine.csv", out / "best/eval.test.json"]
    for path in mine:
        path.write_text("mine")
    results = api.ablate(two_seeds[0], seeds=3, out=out)
    assert launched[0] == ["full seed 2", "other seed 2", "full seed 0"] and not with_weights(out)
    assert results.model.manifest.run == results.tables["Winner"]["run"][0] and all(map(Path.exists, mine))
    assert_all_name(cli, out, "full", 0)


def test_clearing_a_losers_weights_or_a_run_without_a_spec_leaves_a_users_files(two_seeds, launched, tmp_path):
    out = shutil.copytree(two_seeds[1], tmp_path / "out")
    loser = next(run for run in out.glob("runs/*") if run.name != absa_ray.load(out).manifest.run)
    (loser / "spec.json").unlink()
    (loser / "bundle").mkdir()
    for path in (mine := [loser / "bundle/eval.test.json", loser / "notes.partial"]):
        path.write_text("mine")
    api.ablate(two_seeds[0], out=out)
    assert len(launched[0]) == 1 and list((loser / "bundle").iterdir()) == mine[:1] and mine[1].exists()


def test_a_grid_with_a_run_to_try_again_keeps_what_may_win_and_repeats_nothing(two_seeds, launched, tmp_path):
    titles, failing = launched
    failing.add("full seed 1")
    first = api.ablate(two_seeds[0], out=tmp_path)
    assert first.model.manifest.config.model.hops == HOPS["full"] and with_weights(tmp_path) == {("other", 1)}
    assert [one.arm for one in retained_models(str(tmp_path))] == ["full"]

    failing.clear()
    failing.add("full seed 2")
    assert api.ablate(two_seeds[0], seeds=3, out=tmp_path).model.manifest.config.model.hops == HOPS["full"]
    assert titles[4:] == ["full seed 1", "full seed 2", "other seed 2"] and with_weights(tmp_path) == {("other", 1)}


def test_a_former_winner_that_is_to_be_retained_moves_out_of_best(two_seeds, launched, tmp_path):
    out = shutil.copytree(two_seeds[1], tmp_path / "out")
    api.ablate(two_seeds[0], seeds=3, out=out, settings={"keep_models": 3})
    assert with_weights(out) == {("full", 2), ("other", 1)} and len(retained_models(str(out))) == 3


def test_a_winner_that_cannot_be_trained_again_costs_no_model(two_seeds, launched, tmp_path):
    out = shutil.copytree(two_seeds[1], tmp_path / "out")
    before = contents(out / "best")
    launched[1].add("full seed 0")
    with pytest.raises(api.RunsFailed, match="full seed 0, the best run, is lost") as failure:
        api.ablate(two_seeds[0], seeds=3, out=out)
    assert [path.name for path, content in before.items() if path.read_bytes() != content] == ["model-card.md"]
    assert "winner" not in (out / "best/model-card.md").read_text() and not failure.value.results.outcome
    with pytest.raises(UserError, match="holds arm other, seed 1, which is not the winner"):
        failure.value.results.model  # noqa: B018


def test_under_cross_validation_the_arms_mean_over_all_folds_chooses(two_seeds, tmp_path):
    settings = {"split.folds": 2, "train.keep": "last", "train.epochs": 1}
    study = ExperimentReport(ExperimentFolder(open_folder(run_without_ray(two_seeds[0], tmp_path, settings, "ablate"))))
    runs = study.results().astype({"dev_macro_f1": float})
    arm = runs[runs.arm == runs.groupby("arm").dev_macro_f1.mean().idxmax()]
    assert absa_ray.load(tmp_path).manifest.run == arm.run[arm.dev_macro_f1.idxmax()] and not with_weights(tmp_path)


def test_a_comparison_of_folders_takes_each_ones_winning_arm(cli, two_seeds, tmp_path):
    other = shutil.copytree(two_seeds[1], tmp_path / "copy")
    terminal = cli("report", two_seeds[1], other, "--out", tmp_path / "both")[1]
    assert "out (other)" in terminal and "copy (other)" in terminal


def test_a_stored_folder_whose_best_is_not_the_winner_says_so(cli, tmp_path):
    out = shutil.copytree(Path(__file__).parents[1] / "formats/2/gdd", tmp_path / "out")
    before, warning = contents(out / "best"), "best/ holds arm other, seed 0, which is not the winner."
    terminal = " ".join(cli("report", out)[1].split())
    assert "The winner is arm full, seed 0," in terminal and warning in terminal and contents(out / "best") == before
    [row] = json.loads(cli("runs", out, "--json")[1])
    assert (row["winner"], row["note"]) == ("full, seed 0", warning)
