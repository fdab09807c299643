"""What an experiment's folder guarantees, checked without a cluster."""

import json
import resource
import shutil
import signal

import pytest
import torch

import absa_ray
from absa_ray.api.preparing import RunArguments, prepare
from absa_ray.data.records import LABELS, Aspect, Sentence
from absa_ray.errors import UserError
from absa_ray.experiments.grid import Grid
from absa_ray.experiments.run.training_run import TrainingRun
from absa_ray.experiments.store.folder import ExperimentFolder
from absa_ray.io.lease import lease
from absa_ray.io.storage import open_folder
from tests.tiny import contents, prepared_grid, run_without_ray, sample, write_sentences

CPU = torch.device("cpu")


@pytest.fixture
def small(tmp_path):
    write_sentences(tmp_path / "small.jsonl", sample()[:80])
    return tmp_path / "small.jsonl"


def test_another_experiment_or_a_running_one_is_refused_and_nothing_changes(cli, parts, dmmn_run):
    before, experiment = contents(dmmn_run), parts.experiment("dmmn")
    status, _, error = cli("train", experiment, "--out", dmmn_run, "--set", "model.hops=3")
    assert status == 2 and "different experiment" in error
    with lease(open_folder(dmmn_run)):
        status, _, error = cli("train", experiment, "--out", dmmn_run)
    assert status == 2 and "still running" in error and contents(dmmn_run) == before


@pytest.mark.parametrize("file", ["experiment.json", "runs/*/spec.json"])
def test_a_folder_made_under_other_defaults_is_refused(cli, parts, dmmn_run, tmp_path, file):
    [stored] = shutil.copytree(dmmn_run, tmp_path / "old").glob(file)
    stored.write_text(stored.read_text().replace('"hops": 2', '"hops": 3'))
    status, _, error = cli("train", parts.experiment("dmmn"), "--out", tmp_path / "old")
    assert status == 2 and "another --out" in error


def test_equal_arms_run_once_and_only_new_cells_are_added(parts, small, tmp_path):
    def pending(**arms):
        experiment = parts.experiment("dmmn", data=str(small), ablation={"seeds": arms.pop("seeds", 1), "arms": arms})
        grid = prepared_grid(experiment, tmp_path / "out", command="ablate")
        titles = [work.title.partition(" ")[2] for id, work in grid.work.items() if not grid.session.settled(id)]
        run_without_ray(experiment, tmp_path / "out", {"keep_models": 9}, "ablate")  # so no winner is trained again
        return titles

    assert pending(same={"model.hops": 2}, other={"model.hops": 1}) == ["full seed 0", "other seed 0"]
    assert pending(other={"model.hops": 1}, seeds=2) == ["full seed 1", "other seed 1"]
    assert pending(other={"model.hops": 3}) == ["other seed 0"]


def test_changed_data_or_vectors_are_never_mistaken_for_the_old(parts, small, tmp_path, monkeypatch):
    vectors = tmp_path / "vectors.txt"
    experiment = parts.experiment("dmmn", data=str(small))

    def folder():
        return str(prepared_grid(experiment, "", {"model.vectors": str(vectors)}).session.folder.out)

    monkeypatch.setenv("ABSA_RAY_STORAGE", str(tmp_path))
    vectors.write_text("the 1 2\n")
    seen = [folder(), folder()]
    vectors.write_text("the 1 3\n")
    seen.append(folder())
    small.write_text(small.read_text().replace('"positive"', '"neutral"', 1))
    assert seen[0] == seen[1] and len({*seen, folder()}) == 3


@pytest.mark.parametrize(
    "changes",
    [{"train.average": 0.9}, {"split.folds": 2}, {"split.folds": 2, "split.train_on_dev": True, "train.keep": "last"}],
    ids=str,
)
def test_a_full_disk_leaves_the_checkpoint_whole_and_the_run_ends_as_if_unbroken(
    parts, small, tmp_path, monkeypatch, changes
):
    monkeypatch.setattr("absa_ray.experiments.run.training_run.CHECKPOINT_SHARE", 1e9)
    experiment = parts.experiment("dmmn", data=str(small), train={"epochs": 5, "patience": 5})
    unbroken = run_without_ray(experiment, tmp_path / "unbroken", changes)
    grid = prepared_grid(experiment, tmp_path / "broken", changes)
    folder, [id], limits = grid.session.folder, grid.work, resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_the_disk(metrics):
        if metrics["epoch"] == 2:
            resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))

    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    try:
        with pytest.raises(OSError, match="too large"):
            for report in TrainingRun(folder, id, CPU).reports():
                fill_the_disk(report)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    list(TrainingRun(folder, id, CPU).reports())
    assert folder.run(id).progress().resumed_at == [2]
    for name in ("result.json", "predictions-dev.json", "predictions-test.json"):
        assert folder.run(id).folder.read(name) == (unbroken / "runs" / id / name).read_bytes()


def test_cross_validation_scores_each_aspect_outside_test_once(parts, small, tmp_path):
    out = run_without_ray(parts.experiment("dmmn", data=str(small), split={"folds": 3}), tmp_path / "out")
    [result] = [json.loads(path.read_text()) for path in out.glob("runs/*/result.json")]
    [progress] = [json.loads(path.read_text()) for path in out.glob("runs/*/progress.json")]
    assert result["dev"]["n"] + result["test"]["n"] == sum(len(sentence.aspects) for sentence in sample()[:80])
    assert len(progress["objective"]) == 3 and progress["objective"][-1] == result["dev"]["macro_f1"]


@pytest.mark.parametrize("version", ["absa_ray.models.dmmn.model.DMMN.version", "absa_ray.training.loop.VERSION"])
def test_after_a_fix_to_the_code_nothing_is_done_already_and_old_folders_still_report(
    cli, parts, dmmn_run, tmp_path, monkeypatch, version
):
    monkeypatch.setenv("ABSA_RAY_STORAGE", str(tmp_path))
    experiment, old = parts.experiment("dmmn"), shutil.copytree(dmmn_run, tmp_path / "old")
    before = prepared_grid(experiment, "")
    monkeypatch.setattr(version, 99)
    after = prepared_grid(experiment, "")
    assert str(after.session.folder.out) != str(before.session.folder.out) and after.work.keys() != before.work.keys()

    status, _, error = cli("train", experiment, "--out", old)
    assert status == 2 and "another version of the model or the training loop" in error
    assert cli("report", old)[0] == 0 and absa_ray.load(old)


def test_the_ids_under_which_finished_runs_are_found_do_not_change(tmp_path):
    """Only a new version of the model or the loop may change them. Any other change would repeat users' runs."""
    rows = [Sentence(f"Tea {at} was hot.<br>", (Aspect("Tea", 0, 3, LABELS[at % 3]),)) for at in range(30)]
    (tmp_path / "mine.yaml").write_text("model: {name: td-lstm, vectors: named}\nsplit: {folds: 2}")
    changes = {"data": write_sentences(tmp_path / "a.jsonl", rows)}
    grid = Grid("train", *prepare(str(tmp_path / "mine.yaml"), [], RunArguments(settings=changes), {}), str(tmp_path))
    assert (grid.session.plan.identity, *grid.work) == ("cf484241b3de", "90ab7ad84cd5")


def test_a_trial_that_an_earlier_release_pruned_stays_pruned(dmmn_run, tmp_path):
    [result] = shutil.copytree(dmmn_run, tmp_path / "old").glob("runs/*/result.json")
    result.unlink()
    result.with_name("pruned.json").write_text('{"status": "pruned"}')
    [record] = ExperimentFolder(open_folder(tmp_path / "old")).records().values()
    assert record.settled and record.result.status == "pruned"


@pytest.mark.parametrize("repeats", [1, 40])
def test_a_folder_from_before_the_present_context_goes_on_only_with_short_texts(parts, tmp_path, monkeypatch, repeats):
    last = Sentence("The tea was hot. " * repeats, (Aspect("tea", 4, 7, "neutral"),))
    experiment = parts.experiment("dmmn", data=write_sentences(tmp_path / "a.jsonl", [*sample()[:30], last]))
    with monkeypatch.context() as former:
        former.setattr("absa_ray.experiments.store.migrations._context_changed", lambda *given: False)
        earlier = prepared_grid(experiment, tmp_path / "run")
    if repeats == 1:
        assert prepared_grid(experiment, tmp_path / "run").session.earlier == earlier.session.plan
    else:
        with pytest.raises(UserError, match="read long texts"):
            prepared_grid(experiment, tmp_path / "run")


@pytest.mark.parametrize("case", ["plain", "leak in a pool", "leak", "markup", "markup for the teacher"])
def test_a_folder_from_before_the_present_reading_goes_on_only_if_its_data_reads_the_same(
    parts, dmmn_run, tmp_path, monkeypatch, case
):
    tea = Sentence("The tea was hot.<br>Good." if "markup" in case else "The tea.", (Aspect("tea", 4, 7, "neutral"),))
    (folder := tmp_path / "data").mkdir()
    texts = write_sentences(tmp_path / "texts.jsonl", [tea, *sample()[60:80]])
    write_sentences(folder / "train.jsonl", [*sample()[:30], *[tea] * ("teacher" not in case)])
    write_sentences(folder / "test.jsonl", sample()[25 if "leak" in case else 30 : 40])
    changes = {"data": [str(folder), *[texts] * ("pool" in case)]}
    changes |= {"teacher": {"model": str(dmmn_run), "texts": texts}} if "teacher" in case else {}
    experiment = parts.experiment("dmmn")
    with monkeypatch.context() as former:
        former.setattr("absa_ray.experiments.store.migrations._reading_changed", lambda *given: False)
        earlier = prepared_grid(experiment, tmp_path / "run", changes)
    if case in ("plain", "leak in a pool"):
        assert prepared_grid(experiment, tmp_path / "run", changes).session.earlier == earlier.session.plan
    else:
        with pytest.raises(UserError, match="trained on held-out texts or on markup"):
            prepared_grid(experiment, tmp_path / "run", changes)
