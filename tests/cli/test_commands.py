import csv
import json

import pyarrow.parquet
import pytest

import absa_ray
from absa_ray.data.dataset import SAMPLE
from tests.processes import Command

TEXT = "Great food, slow service."
TABLE = f'''id,Review,Aspect,stars,label,error
1,"{TEXT}",food,5,pos,mine
2,=SUM(A1) tea,tea,-1,?,@home
3,No such thing,wine,3,,
4,too,many,cells,in,this,row
5,"{TEXT}",service,2,neg,
'''


@pytest.fixture
def table(tmp_path):
    (tmp_path / "in.csv").write_text(TABLE)
    return tmp_path / "in.csv"


def test_predict_keeps_order_and_columns_and_goes_past_bad_rows(cli, dmmn_run, table, monkeypatch):
    monkeypatch.setattr("absa_ray.inference.files.CHUNK", 2)
    status, out, error = cli("predict", dmmn_run, table, "--summary")
    rows = [json.loads(line) for line in out.splitlines()]
    assert (status, [row["id"] for row in rows]) == (0, list("12345"))
    assert (rows[0]["stars"], rows[0]["input_error"], rows[0]["aspects"][0]["input_label"]) == ("5", "mine", "pos")
    assert "not in the text" in rows[2]["aspects"][0]["error"] and "line 5" in rows[3]["error"]
    together = absa_ray.load(dmmn_run).predict(TEXT, ["food", "service"])["aspects"]
    for row, expected in zip((rows[0], rows[4]), together):
        assert row["aspects"][0]["scores"] == pytest.approx(expected["scores"], abs=1e-5)
    assert "2 of 5 rows" in error and "Sentiment by aspect term" in error


def test_csv_cells_cannot_become_formulas_and_parquet_keeps_them_as_they_are(cli, gdd_run, table):
    for name in ("out.csv", "out.parquet"):
        assert cli("predict", gdd_run, table, "--out", table.with_name(name), "--explain")[0] == 0
    row = list(csv.DictReader(table.with_name("out.csv").open()))[1]
    assert (row["text"], row["input_error"], row["stars"]) == ("'=SUM(A1) tea", "'@home", "-1")
    stored = pyarrow.parquet.read_table(table.with_name("out.parquet")).to_pylist()[1]
    assert (stored["text"], stored["start"], stored["score_neutral"]) == (
        "=SUM(A1) tea",
        9,
        float(row["score_neutral"]),
    )
    assert json.loads(stored["explanation"])["words"][-1]["word"] == "tea"


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".parquet"])
def test_any_bad_record_can_be_written(cli, gdd_run, tmp_path, suffix):
    lines = ['{"text": "a \\ud83d", "aspects": ["a"]}', '{"text": [1], "aspects": [[2], {"start": "x"}]}', "3", "{"]
    (tmp_path / "in.jsonl").write_text("\n".join(['{"text": "tea", "aspects": ["tea"], "x": NaN}', *lines]))
    status, _, error = cli("predict", gdd_run, tmp_path / "in.jsonl", "--out", tmp_path / f"out{suffix}")
    assert status == 0 and "4 of 5 rows" in error


def test_evaluate_repeats_the_runs_own_scores(cli, gdd_run):
    row = json.loads((gdd_run / "best/bundle.json").read_text())["scores"]["dev"]
    found = json.loads(cli("evaluate", gdd_run, "--data", "sample", "--split", "dev", "--json")[1])
    assert (found["accuracy"], found["macro_f1"], found["n"]) == (row["accuracy"], row["macro_f1"], row["n"])
    assert json.loads(cli("evaluate", gdd_run, "--data", "sample", "--json")[1])["split"] == "test"
    assert "confusion matrix" in cli("evaluate", gdd_run, "--data", "sample")[1]


def test_evaluate_knows_an_edited_training_file_and_warns_of_seen_texts(cli, gdd_run, tmp_path):
    (edited := tmp_path / "edited.jsonl").write_text("\n".join(SAMPLE.read_text().splitlines()[::-1]))
    found = json.loads(cli("evaluate", gdd_run, "--data", edited, "--json")[1])
    assert (found["split"], found["n"]) == ("test", 110)
    assert "trained on 5" in cli("evaluate", gdd_run, "--data", edited, "--split", "all")[2]


def test_no_column_overwrites_another(cli, dmmn_run, tmp_path):
    record = {"text": "tea", "aspects": [{"term": "tea", "label": "a", "by": "b"}], "input_label": "c", "by": "d"}
    (tmp_path / "in.jsonl").write_text(json.dumps(record))
    cli("predict", dmmn_run, tmp_path / "in.jsonl", "--out", tmp_path / "out.csv")
    [row] = csv.DictReader((tmp_path / "out.csv").open())
    assert [row[name] for name in ("input_label", "aspect_by", "input_input_label", "by")] == list("abcd")


def test_evaluate_scores_a_new_file_whole_and_arts_for_robustness(cli, gdd_run, tmp_path):
    row = {"sentence": TEXT, "term": "food", "from": 6, "to": 10}
    label = absa_ray.load(gdd_run).predict(TEXT, ["food"])["aspects"][0]["label"]
    wrong = "neutral" if label != "neutral" else "positive"
    cases = {"a": label, "a_adv1": label, "b": label, "b_adv1": wrong}
    (tmp_path / "a.json").write_text(json.dumps({key: row | {"polarity": value} for key, value in cases.items()}))
    found = json.loads(cli("evaluate", gdd_run, "--data", tmp_path / "a.json", "--split", "test", "--json")[1])
    assert (found["n"], found["accuracy"], found["robustness"]) == (4, 0.75, 0.5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("tune nonesuch", "quickstart"),
        ("train --set model.droput=0.1", "model.droput: unknown key"),
        ("train --set model.dropout=2", "model.dropout"),
        ("train --set model.name=bart", "gdd, dmmn"),
        ("train --set oops", "KEY=VALUE"),
        ("train --data nowhere.csv", "not a file"),
        ("ablate dmmn --data sample --arms typo", "no-moments"),
        ("evaluate nowhere --data sample", "holds no model"),
        ("report nowhere", "not the folder of a run"),
        ("data fetch imdb", "rest14"),
        ("parser install nltk", "not a parser"),
        ("serve nowhere --host 0.0.0.0", "ABSA_RAY_TOKEN"),
    ],
)
def test_a_mistake_ends_in_one_message_and_status_2(cli, arguments, message):
    status, out, error = cli(*arguments.split())
    assert (status, out) == (2, "") and message in error and "Traceback" not in error


def test_help_imports_neither_torch_nor_ray():
    imported = [
        line.rpartition("|")[2].strip()
        for line in Command("-X", "importtime", "-m", "absa_ray", "--help").finish().splitlines()
    ]
    assert "typer" in imported and not {"torch", "ray"} & set(imported)
