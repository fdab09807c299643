"""No command replaces its input, a labelling sheet or a file that it did not write. Each replaces its own output."""

import json
import threading

import openpyxl
import pytest

from absa_ray.api import suggesting
from absa_ray.experiments import teaching
from absa_ray.inference.predictor import Predictor
from tests.processes import wait_for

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


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_sheet_is_replaced_by_neither_suggest_nor_predict(cli, extract_run, home):
    (home / "done.txt").write_text("We came home.")
    suggest = "suggest", extract_run, "~/reviews.csv", "--skip=~/done.txt", "--out=~/check.xlsx"
    assert "1 have trained the model or are skipped" in cli(*suggest)[2]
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
    (home / "named.csv").write_text("id,text,aspect,checked\n1,Good tea,tea,x\n2,Good tea,wine,\n3,,tea,\n")
    for model, file in ((extract_run, "reviews"), (dmmn_run, "named"), (extract_run, "reviews")):
        before = out.read_bytes()
        assert cli("predict", model, f"~/{file}.csv", f"--out=~/{out.name}")[0] == 0 and out.read_bytes() != before


def test_predict_replaces_no_other_file_nor_its_input_under_another_name(cli, extract_run, home):
    cli("predict", extract_run, "~/reviews.csv", "--out=~/found.xlsx")
    (home / "soft.xlsx").symlink_to(home / "found.xlsx")
    (home / "hard.xlsx").hardlink_to(home / "found.xlsx")
    book = openpyxl.load_workbook(home / "found.xlsx")
    book.create_sheet("Notes").append(["mine"])
    book.save(home / "annotated.xlsx")
    (home / "labels.csv").write_text("text,term,start,end,label\nGood tea,tea,5,8,positive\n")
    labels = [{"text": "Hi", "aspects": []}, {"text": "Good tea", "aspects": [{"term": "tea", "label": "positive"}]}]
    (home / "labels.jsonl").write_text("\n".join(map(json.dumps, labels)))
    (home / "other.parquet").write_text("mine")
    before = contents(home)
    for name in ("found.xlsx", "soft.xlsx", "hard.xlsx"):
        assert "is the input" in cli("predict", extract_run, home / "found.xlsx", f"--out=~/{name}")[2]
    for name in ("annotated.xlsx", "labels.csv", "labels.jsonl", "other.parquet"):
        assert "somebody's work" in cli("predict", extract_run, "~/reviews.csv", f"--out=~/{name}")[2]
    assert contents(home) == before


def test_two_suggests_on_one_export_take_turns_and_ask_the_model_once(extract_run, home, monkeypatch, caplog):
    caplog.set_level("INFO", "absa_ray")
    second = threading.Thread(target=suggesting.suggest, args=(extract_run, "~/reviews.csv", "~/b.json"))
    label_records, calls = teaching.label_records, []

    def label_once_the_other_waits(*arguments):
        calls.append(arguments)
        second.start()
        wait_for(lambda: "Waiting for another command" in caplog.text or not second.is_alive())
        return label_records(*arguments)

    monkeypatch.setattr(teaching, "label_records", label_once_the_other_waits)
    suggesting.suggest(extract_run, "~/reviews.csv", "~/a.json")
    second.join()
    assert len(calls) == 1 and (home / "a.json").read_text() == (home / "b.json").read_text()


@pytest.mark.parametrize("name", ["topics.csv", "grouping.csv", "insights.html", "mentions.csv"])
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
