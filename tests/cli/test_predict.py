import csv
import json
from pathlib import Path

import openpyxl
import pyarrow.parquet
import pytest

import absa_ray
from absa_ray.data.readers.rows import Row
from absa_ray.data.readers.workbooks import _unescaped
from absa_ray.inference.journal import open_journal
from absa_ray.inference.predictor import Predictor
from absa_ray.inference.rows import Rows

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
    monkeypatch.setattr("absa_ray.inference.rows.CHUNK", 2)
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


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".parquet", ".xlsx"])
def test_any_bad_record_can_be_written(cli, gdd_run, tmp_path, suffix):
    lines = ['{"text": "a \\ud83d", "aspects": ["a"]}', '{"text": [1], "aspects": [[2], {"start": "x"}]}', "3", "{"]
    (tmp_path / "in.jsonl").write_text("\n".join(['{"text": "tea", "aspects": ["tea"], "x": NaN}', *lines]))
    status, _, error = cli("predict", gdd_run, tmp_path / "in.jsonl", "--out", tmp_path / f"out{suffix}")
    assert status == 0 and "4 of 5 rows" in error


def test_no_column_overwrites_another(cli, dmmn_run, tmp_path):
    record = {"text": "tea", "aspects": [{"term": "tea", "label": "a", "by": "b"}], "input_label": "c", "by": "d"}
    (tmp_path / "in.jsonl").write_text(json.dumps(record))
    cli("predict", dmmn_run, tmp_path / "in.jsonl", "--out", tmp_path / "out.csv")
    [row] = csv.DictReader((tmp_path / "out.csv").open())
    assert [row[name] for name in ("input_label", "aspect_by", "input_input_label", "by")] == list("abcd")


def test_a_workbook_keeps_text_as_text_and_says_what_it_cannot_hold(cli, dmmn_run, tmp_path, monkeypatch):
    monkeypatch.setattr("absa_ray.io.workbook._SHEET_ROWS", 2)
    rows = [
        {"text": "=1+1 tea", "code": 10**17},
        {"text": "tea \x07\r\n _x0007_", "code": "#N/A"},
        {"text": "tea" + " " * 40_000},
    ]
    (tmp_path / "in.jsonl").write_text("\n".join(json.dumps(row | {"aspect": "tea"}) for row in rows))
    status, _, error = cli("predict", dmmn_run, tmp_path / "in.jsonl", "--out", tmp_path / "out.xlsx")
    sheets = [list(sheet.rows) for sheet in openpyxl.load_workbook(tmp_path / "out.xlsx")]
    formula, odd, long = [{name.value: cell for name, cell in zip(rows[0], row)} for rows in sheets for row in rows[1:]]
    assert [
        (cell.value, cell.data_type) for cell in (formula["text"], formula["code"], odd["code"], formula["start"])
    ] == [("=1+1 tea", "s"), (str(10**17), "s"), ("#N/A", "s"), (5, "n")]
    assert openpyxl.utils.escape.unescape(odd["text"].value) == _unescaped(odd["text"].value) == rows[1]["text"]
    assert (
        status == 0 and long["warning"].value == "text cut to fit a cell" and "1 row." in error and "2 sheets" in error
    )


def test_the_summary_leaves_out_matches_inside_a_word(cli, dmmn_run, tmp_path):
    (tmp_path / "in.csv").write_text(
        "text,aspect\nA fine app,app\nI am happy,app\nSo disappointed,app\nThe App froze,app"
    )
    out = cli("predict", dmmn_run, tmp_path / "in.csv", "--summary", "--out", tmp_path / "out.csv")[1]
    assert ["app", "2"] in [line.split()[:2] for line in out.splitlines()]
    assert "2 matches inside a word are left out" in " ".join(out.split())


def test_long_texts_in_many_rows_are_classified_once():
    rows = [
        Row(1, {"text": letter * 70_000, "aspects": [{"term": f"{at}"}]}, partial=True)
        for at in range(50)
        for letter in "ab"
    ]
    assert [len(chunk.records) for chunk in Rows(lambda: rows, "", ()).chunks(explain=False)] == [2]


@pytest.fixture
def stopping(monkeypatch):
    """Chunks of one row. Gives the texts that were predicted; the fourth is Ctrl-C."""
    monkeypatch.setattr("absa_ray.inference.rows.CHUNK", 1)
    asked, real = [], Predictor.predictions

    def predict(self, records, *options):
        asked.append([record["text"] for record in records])
        if len(asked) == 4:
            raise KeyboardInterrupt
        return real(self, records, *options)

    monkeypatch.setattr(Predictor, "predictions", predict)
    return asked


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_stopped_predict_goes_on(cli, dmmn_run, table, stopping, suffix):
    out, whole = table.with_name("out" + suffix), table.with_name("whole" + suffix)
    status, _, error = cli("predict", dmmn_run, table, "--out", out)
    assert status == 130 and "Repeat the command to resume" in error and not out.exists()
    with table.with_name(f".{out.name}.answers").open("a") as journal:
        journal.write('[{"aspects": [[{"te')  # as after a crash in mid-line
    status, summary, error = cli("predict", dmmn_run, table, "--out", out, "--summary")
    assert (status, len(stopping)) == (0, 4 + 2) and "2 of 5 rows" in error
    assert cli("predict", dmmn_run, table, "--out", whole, "--summary")[1] == summary
    assert out.read_bytes() == whole.read_bytes() and not list(table.parent.glob(".*"))


@pytest.mark.parametrize("change", ["input", "model", "flag"])
def test_predictions_of_another_job_are_not_taken_up(cli, dmmn_run, gdd_run, table, stopping, change):
    cli("predict", dmmn_run, table, "--out", out := table.with_name("out.csv"))
    table.write_text(TABLE.replace("tea", "pie") if change == "input" else TABLE)
    flags = ["--explain"] * (change == "flag")
    status, _, error = cli("predict", gdd_run if change == "model" else dmmn_run, table, "--out", out, *flags)
    assert (status, len(stopping)) == (0, 4 + 5) and "afresh" in error


def test_a_second_predict_to_the_same_file_is_refused(cli, dmmn_run, table):
    with open_journal(out := table.with_name("out.csv")):
        status, _, error = cli("predict", dmmn_run, table, "--out", out)
        assert status == 2 and "Another command" in error
    assert cli("predict", dmmn_run, table, "--out", out)[0] == 0


@pytest.mark.parametrize(
    "out",
    ["folder.csv", "in.csv/out.csv", "out.txt", "in.csv", "s3://bucket/out.csv", "x" * 300 + ".csv"],
    ids=lambda out: out[:20],
)
def test_a_bad_out_is_refused_before_the_model_is_looked_for(cli, table, monkeypatch, out):
    monkeypatch.chdir(table.parent)
    table.with_name("folder.csv").mkdir()
    status, _, error = cli("predict", "no-model", table, "--out", out)
    assert status == 2 and "no-model" not in error and len(list(table.parent.iterdir())) == 2


def test_a_run_in_which_every_row_fails_names_the_column_and_writes_nothing(cli, extract_run, tmp_path):
    export, out = Path(__file__).parents[1] / "data/cases/exports/shopify-span.csv", tmp_path / "out.csv"
    status, _, error = cli("predict", extract_run, export, "--out", out)
    assert status == 2 and "the column 'Span'" in error and "--columns term=" in error
    assert not list(tmp_path.iterdir())
    status, _, error = cli("predict", extract_run, export, "--out", out, "--columns", "term=")
    assert status == 0 and "The text is read from the column 'Review'" in error and out.exists()


def test_nothing_is_found_in_a_placeholder(extract_run):
    predictor = Predictor.load(extract_run)
    predictor.model.forward = None  # it must not be asked
    assert predictor.predict("No Negative") == {"text": "No Negative", "aspects": [], "opinions": [], "categories": []}
