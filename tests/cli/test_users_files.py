"""No command replaces its input, a labelling sheet or a file that it did not write. Each replaces its own output."""

import json
import resource
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import openpyxl
import pytest

import absa_ray
from absa_ray.api import suggesting
from absa_ray.bundle.files import StoredBundle
from absa_ray.cli import folders
from absa_ray.inference.predictor import Predictor
from tests.processes import wait_for
from tests.tiny import contents, prepared_grid, sample, write_sentences

REVIEWS = "text\nThe soup was bad today.\nWe came home.\n"


@pytest.fixture
def home(tmp_path, monkeypatch):
    """It holds reviews.csv. Commands run elsewhere, and must leave nothing there."""
    home, elsewhere = tmp_path / "home", tmp_path / "elsewhere"
    home.mkdir()
    elsewhere.mkdir()
    (home / "reviews.csv").write_text(REVIEWS)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("ABSA_RAY_CACHE", "~/cache")
    monkeypatch.chdir(elsewhere)
    yield home
    assert not list(elsewhere.iterdir())


@pytest.fixture
def analyze(cli, extract_run, parts, home):
    (home / "embedder").symlink_to(parts.encoder)
    return lambda *arguments: cli("analyze", extract_run, "--embedder=~/embedder", *arguments)


@contextmanager
def full_disk(room):
    """No file may grow past `room` bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_tilde_means_home_to_the_commands_that_train_score_and_report(cli, parts, dmmn_run, gdd_run, home):
    write_sentences(home / "a.jsonl", sample()[:40])
    shutil.copytree(dmmn_run, home / "run")
    shutil.copy(parts.experiment("dmmn"), home / "mine.yaml")
    prepared_grid("~/mine.yaml", "~/child", {"data": "~/a.jsonl", "init": "~/run"})
    for command in (
        ("data", "check", "~/a.jsonl"),
        ("data", "convert", "~/a.jsonl"),
        ("evaluate", "~/run", "--data=~/a.jsonl"),
        ("runs", "~"),
        ("report", "~/run", "~/run", "--out=~/both"),
        ("ensemble", "~/run", gdd_run, "--out=~/mean"),
        ("export", gdd_run, "--out=~/exported"),
    ):
        assert cli(*command)[0] == 0
    assert {"child", "both", "mean", "exported"} <= {path.name for path in home.iterdir()}


def test_a_sheet_is_replaced_by_neither_suggest_nor_predict(cli, extract_run, home):
    (home / "done.txt").write_text("We came home.")
    suggest = "suggest", extract_run, "~/reviews.csv", "--skip=~/done.txt", "--out=~/check.xlsx"
    assert "1 review is left out" in cli(*suggest)[2]
    before = contents(home)
    for command in (suggest, ("predict", extract_run, "~/reviews.csv", "--out=~/check.xlsx")):
        status, _, error = cli(*command)
        assert status == 2 and "somebody's work" in error and contents(home) == before


@pytest.mark.parametrize(
    "command, out, taken",
    [("predict", "a.csv", "a.csv"), ("suggest", "a.xlsx", "a.xlsx"), ("suggest", "a.json", "a.json")],
)
def test_a_file_that_appears_while_the_model_runs_is_kept(cli, extract_run, home, monkeypatch, command, out, taken):
    parsed = Predictor.parsed

    def save_meanwhile(*arguments, **options):
        (home / taken).write_text("mine")
        return parsed(*arguments, **options)

    monkeypatch.setattr(Predictor, "parsed", save_meanwhile)
    status, _, error = cli(command, extract_run, home / "reviews.csv", "--out", home / out)
    assert status == 2 and "somebody's work" in error
    assert {path.name: path.read_text() for path in home.glob("a.*")} == {taken: "mine"}


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".xlsx", ".parquet"])
def test_predict_replaces_an_empty_file_and_any_models_predictions(cli, extract_run, dmmn_run, home, suffix):
    (out := home / f"out{suffix}").touch()
    (home / "named.csv").write_text("id,text,aspect\n1,Good tea,tea\n2,Good tea,wine\n3,,tea\n")
    for model, file in ((extract_run, "reviews"), (dmmn_run, "named"), (extract_run, "reviews")):
        before = out.read_bytes()
        assert cli("predict", model, f"~/{file}.csv", f"--out=~/{out.name}")[0] == 0 and out.read_bytes() != before


def test_predict_replaces_no_other_file_nor_its_input_under_another_name(cli, extract_run, home):
    cli("predict", extract_run, "~/reviews.csv", "--out=~/predictions.xlsx")
    (home / "soft.xlsx").symlink_to(home / "predictions.xlsx")
    (home / "hard.xlsx").hardlink_to(home / "predictions.xlsx")
    book = openpyxl.load_workbook(home / "predictions.xlsx")
    book.create_sheet("Notes").append(["mine"])
    book.save(home / "annotated.xlsx")
    (home / "labels.csv").write_text("text,term,start,end,label\nGood tea,tea,5,8,positive\n")
    labels = [{"text": "Hi", "aspects": []}, {"text": "Good tea", "aspects": [{"term": "tea", "label": "positive"}]}]
    (home / "labels.jsonl").write_text("\n".join(map(json.dumps, labels)))
    (home / "other.parquet").write_text("mine")
    before = contents(home)
    for name in ("predictions.xlsx", "soft.xlsx", "hard.xlsx"):
        assert "is the input" in cli("predict", extract_run, home / "predictions.xlsx", f"--out=~/{name}")[2]
    for name in ("annotated.xlsx", "labels.csv", "labels.jsonl", "other.parquet"):
        assert "somebody's work" in cli("predict", extract_run, "~/reviews.csv", f"--out=~/{name}")[2]
    assert contents(home) == before


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".xlsx"])
def test_predictions_from_elsewhere_are_kept_once_a_label_is_changed(cli, dmmn_run, home, suffix, monkeypatch):
    predict, out = ("predict", dmmn_run, "~/reviews.csv", "--aspects=soup", f"--out=~/a{suffix}"), home / f"a{suffix}"
    label = absa_ray.load(dmmn_run).predict("The soup was bad today.", ["soup"])["aspects"][0]["label"]
    other = "neutral" if label != "neutral" else "negative"
    for cache in ("one", "another"):
        monkeypatch.setenv("ABSA_RAY_CACHE", str(home / cache))
        assert cli(*predict)[0] == 0
    monkeypatch.setenv("ABSA_RAY_CACHE", str(home / "a third"))
    if suffix == ".xlsx":
        (book := openpyxl.load_workbook(out)).active["E2"] = other
        book.save(out)
    else:
        out.write_text(out.read_text().replace(f",{label},", f",{other},").replace(f': "{label}"', f': "{other}"'))
    before = out.read_bytes()
    assert "somebody's work" in cli(*predict)[2] and out.read_bytes() == before


def test_an_edit_that_no_receipt_can_show_is_saved_in_a_copy(cli, analyze, extract_run, home, monkeypatch):
    predict, out = ("predict", extract_run, "~/reviews.csv", "--out=~/a.csv"), home / "a.csv"
    for cache in ("one", "another"):
        monkeypatch.setenv("ABSA_RAY_CACHE", str(home / cache))
        assert cli(*predict)[0] == 0 and not (home / "a-1.csv").exists()
    monkeypatch.setenv("ABSA_RAY_CACHE", str(home / "a third"))
    out.write_text(edited := out.read_text().replace(",soup,", ",The soup,"))
    assert "saved as a-1.csv" in cli(*predict)[2] and (home / "a-1.csv").read_text() == edited != out.read_text()

    analyze("~/reviews.csv", "--out=~/findings")
    (home / "findings/.analyze-receipt.json").unlink()
    (topics := home / "findings/topics.csv").write_text(edited := topics.read_text() + "My note\n")
    assert "saved in" in analyze("~/reviews.csv", "--out=~/findings")[2] and topics.read_text() != edited
    assert [copy.read_text() for copy in home.glob("findings/.analyze-previous/*-topics.csv")] == [edited]


def test_predictions_are_kept_after_any_edit(cli, extract_run, home):
    predict, out = ("predict", extract_run, "~/reviews.csv", "--out=~/a.csv"), home / "a.csv"
    assert cli(*predict)[0] == 0
    out.write_text(edited := out.read_text().replace(",soup,", ",The soup,"))
    assert "somebody's work" in cli(*predict)[2] and out.read_text() == edited


def test_predictions_from_elsewhere_are_kept_once_they_gain_a_checked_column(cli, extract_run, home, monkeypatch):
    (home / "marked.csv").write_text("text,checked\nGood tea,x\n")
    for cache, (name, status) in enumerate([("marked", 0), ("marked", 0), ("reviews", 2)]):
        monkeypatch.setenv("ABSA_RAY_CACHE", str(home / str(cache)))
        assert cli("predict", extract_run, f"~/{name}.csv", "--out=~/a.csv")[0] == status


@pytest.mark.parametrize(
    "command, out",
    [("export", "a"), ("ensemble", "a"), ("report", "a"), ("suggest", "a.xlsx")]
    + [("predict", f"a.{suffix}") for suffix in ("xlsx", "parquet")],
)
def test_a_full_disk_is_named_and_leaves_no_part_of_the_output(cli, extract_run, gdd_run, dmmn_run, home, command, out):
    run = shutil.copytree(dmmn_run, home / "run")
    given = {"export": [gdd_run], "ensemble": [gdd_run, run], "report": [run, run]}
    before = contents(home)
    with full_disk(2000):
        status, _, error = cli(command, *given.get(command, [extract_run, "~/reviews.csv"]), f"--out=~/{out}")
    left = {path for path in contents(home) if path.suffix != ".answers"}  # from which the next command goes on
    assert status == 2 and "Make room" in error and left == before.keys()


def test_two_ensembles_on_one_folder_take_turns(gdd_run, dmmn_run, last_epoch_run, home, monkeypatch, caplog):
    caplog.set_level("INFO", "absa_ray")
    write, second = StoredBundle.write, []

    def write_once_the_other_waits(*arguments):
        if not second:
            second.append(threads.submit(folders.ensemble, [gdd_run, dmmn_run, last_epoch_run], "~/mean"))
            wait_for(lambda: "Waiting for another command" in caplog.text or second[0].done())
        write(*arguments)

    monkeypatch.setattr(StoredBundle, "write", write_once_the_other_waits)
    with ThreadPoolExecutor() as threads:
        folders.ensemble([dmmn_run, gdd_run], "~/mean")
    second[0].result()
    manifest = absa_ray.load("~/mean").manifest
    names = {".ensemble-receipt.json", "bundle.json", "model-card.md", *(one.name for one in manifest.files.values())}
    assert len(manifest.members) == 3 and {path.name for path in (home / "mean").iterdir()} == names


def test_an_interrupted_ensemble_leaves_the_earlier_one_whole_and_runs_again(cli, gdd_run, dmmn_run, home, monkeypatch):
    assert "is not empty" in cli("ensemble", gdd_run, dmmn_run, "--out=~")[2]
    cli("ensemble", gdd_run, dmmn_run, "--out=~/mean")
    (home / "mean/eval.test.json").write_text("mine")
    first, replace = absa_ray.load("~/mean").manifest.id, Path.replace

    def stop_at_the_manifest(self, target):
        if target == home / "mean/bundle.json":
            raise KeyboardInterrupt
        return replace(self, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", stop_at_the_manifest)
        assert cli("ensemble", dmmn_run, gdd_run, "--out=~/mean")[0] == 130
    assert absa_ray.load("~/mean").manifest.id == first
    assert cli("ensemble", dmmn_run, gdd_run, "--out=~/mean")[0] == 0
    assert absa_ray.load("~/mean").manifest.id != first and (home / "mean/eval.test.json").exists()


def test_an_export_replaces_an_earlier_one_but_no_file_that_was_edited(cli, extract_run, gdd_run, home):
    cli("export", extract_run, "--out=~/out")
    (home / "out/example.py").write_text("mine")
    assert "example.py has changed since `export`" in cli("export", extract_run, "--out=~/out")[2]
    assert cli("export", gdd_run, "--out=~/out")[0] == 0
    assert {path.name for path in home.glob("out/[!.]*")} == {"encoder", "model-card.md", "example.py"}


def test_a_report_replaces_only_its_own_files_with_or_without_its_receipt(cli, dmmn_run, home):
    run = shutil.copytree(dmmn_run, home / "run")
    (home / "report.html").write_text("mine")
    assert "report.html was not written by `report`" in cli("report", run, run, "--out=~")[2]
    for _ in range(2):
        status, _, error = cli("report", run, run, "--out=~/both")
        assert status == 0 and "up to date" not in error
        for folder in (run, home / "both"):
            (folder / ".report-receipt.json").unlink()
    cli("report", run)
    (table := next(run.glob("tables/*.tex"))).write_text("mine")
    status, _, error = cli("report", run)
    assert status == 0 and f"{table} has changed" in error and table.read_text() == "mine"


def test_two_suggests_on_one_export_take_turns_and_ask_the_model_once(extract_run, home, monkeypatch, caplog):
    caplog.set_level("INFO", "absa_ray")
    second = threading.Thread(target=suggesting.suggest, args=(extract_run, "~/reviews.csv", "~/b.json"))
    predictions, calls = Predictor.predictions, []

    def label_once_the_other_waits(*arguments):
        calls.append(arguments)
        second.start()
        wait_for(lambda: "Waiting for another command" in caplog.text or not second.is_alive())
        return predictions(*arguments)

    monkeypatch.setattr(Predictor, "predictions", label_once_the_other_waits)
    suggesting.suggest(extract_run, "~/reviews.csv", "~/a.json")
    second.join()
    assert len(calls) == 1 and (home / "a.json").read_text() == (home / "b.json").read_text()


@pytest.mark.parametrize("name", ["topics.csv", "grouping.csv", "insights.html", "mentions.csv", "problems.csv"])
def test_analyze_refuses_a_users_file_before_the_model_runs(analyze, home, monkeypatch, name):
    monkeypatch.delattr(Predictor, "of")
    (home / name).write_text(REVIEWS)
    before = contents(home)
    status, _, error = analyze("~/reviews.csv", "--out=~")
    assert status == 2 and f"{name} was not written by `analyze`" in error
    assert "would overwrite" in analyze(f"~/{name}", "--out=~")[2] and contents(home) == before


def test_analyze_runs_again_beside_a_users_files_with_or_without_its_receipt(analyze, home):
    (home / "names.txt").write_text("Food\n")
    assert analyze("~/reviews.csv", "--out=~")[0] == 0
    (home / ".analyze-receipt.json").unlink()
    assert analyze("~/reviews.csv", "--out=~", "--topics=~/names.txt")[0] == 0
    assert "Food" in (home / "topics.csv").read_text() and (home / "reviews.csv").read_text() == REVIEWS
    (home / "topics.csv").write_text("topic\nMine\n")
    assert "topics.csv has changed since `analyze` wrote it" in analyze("~/reviews.csv", "--out=~")[2]
    (home / ".analyze-receipt.json").unlink()
    assert "topics.csv was not written by `analyze`" in analyze("~/reviews.csv", "--out=~")[2]
