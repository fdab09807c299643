"""What a researcher takes from an output folder: predictions, slices, label errors, comparisons and figures."""

import csv
import json
import random
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg

import absa_ray
from absa_ray import api
from absa_ray.data.dataset import read_dataset
from absa_ray.data.records import LABELS
from absa_ray.errors import UserError
from absa_ray.evaluation.slices import by_column
from absa_ray.experiments.store.folder import ExperimentFolder
from absa_ray.io.storage import open_folder
from absa_ray.reports.explanations import explanation_plots
from absa_ray.reports.search import runner_up_note
from absa_ray.tasks.outputs import Options
from tests import marked
from tests.tiny import run_without_ray, sample


def rows(path):
    return list(csv.DictReader(path.open(encoding="utf-8")))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    aspects = [
        {"id": f"r{at}", "text": one.text, "start": a.start, "end": a.end, "label": a.label}
        | {"Shop": "=north" if at % 3 else None, "price": at}
        for at, one in enumerate(sample()[:400])
        for a in one.aspects
    ]
    pd.DataFrame(aspects).to_csv(path := tmp_path_factory.mktemp("paper") / "mine.csv", index=False)
    return path


@pytest.fixture(scope="module")
def grid(parts, data):
    arms = {f"hops-{hops}": {"model.hops": hops} for hops in (1, 3)} | {"still": {"train.learning_rate": 1e-9}}
    experiment = parts.experiment(
        "dmmn", data=str(data), ablation={"seeds": 2, "arms": arms}, split={"test_fraction": 0.3}
    )
    out = run_without_ray(experiment, data.with_name("grid"), command="ablate")
    api.report(out)
    return out


def test_each_runs_predictions_are_a_table_that_gives_its_scores_and_its_slices(cli, grid):
    runs = rows(grid / "results.csv")
    tables = [pd.read_csv(grid / f"predictions/{run['run']}-test.csv") for run in runs]
    for run, table in zip(runs, tables):
        assert (table.label == table.gold).mean() == pytest.approx(float(run["test_accuracy"]))
    assert all(sample()[int(row.id[1:])].text[row.start : row.end] == row.term for row in tables[0].itertuples())

    assert "mine.csv, test: by shop" in cli("report", grid, "--by", "shop", "--by", "price")[1]
    full = pd.concat(table for run, table in zip(runs, tables) if run["arm"] == "full").fillna("(blank)")
    expected = (100 * (full.label == full.gold)).groupby(full.Shop).mean().round(2).to_dict()
    assert {row["shop"]: float(row["full"]) for row in rows(grid / "tables/mine-csv-test-by-shop.csv")} == expected
    for column, slices in (("price", 4), ("length", 3)):
        counts = [int(row["aspects"]) for row in rows(grid / f"tables/mine-csv-test-by-{column}.csv")]
        assert sum(counts) == len(tables[0]) and len(counts) >= slices - 1
    assert "Its columns: " in cli("report", grid, "--by", "colour")[2]


def test_evaluate_slices_by_a_column(grid, data):
    scores = api.evaluate(grid, data, by="Shop").scores
    parts = scores["by_column"]["Shop"]
    assert parts.keys() == {"=north", "(blank)"}
    assert sum(one["n"] * one["accuracy"] for one in parts.values()) == pytest.approx(scores["n"] * scores["accuracy"])


def test_a_grid_gives_a_curve_a_short_caption_and_every_figure_as_pdf_and_svg(grid):
    names = ["mine-csv-learning-curves", "mine-csv-test-differences", "mine-csv-test-macro-f1-against-model-hops"]
    assert sorted(path.name for path in grid.glob("figures/*")) == [f"{a}.{b}" for a in names for b in ("pdf", "svg")]
    assert all(
        path.read_bytes().startswith(b"%PDF") and b"/Type3" not in path.read_bytes() for path in grid.glob("*/*.pdf")
    )
    [caption] = re.findall(r"\\caption.*", (grid / "tables/models-by-data-sets.paper.tex").read_text())
    assert caption == r"\caption{Test scores in percent: mean $\pm$ standard deviation over 2 seeds.}"


def test_a_grid_on_several_data_sets_gives_one_table(parts, two_files, tmp_path):
    experiment = parts.experiment("dmmn", ablation={"seeds": 1, "arms": {"ian": {"model.name": "ian"}}})
    run_without_ray(experiment, tmp_path, command="ablate", data=two_files)
    api.report(tmp_path)
    table = {row["model"]: row for row in rows(tmp_path / "tables/models-by-data-sets.csv")}
    for run in (runs := rows(tmp_path / "results.csv")):
        assert table[run["arm"]][f"{run['data']} macro-F1"] == f"{100 * float(run['test_macro_f1']):.2f}"
    assert len(runs) == 4 == len(table["ian"]) - 1


def test_a_file_stands_beside_a_grids_arms_with_the_paired_test(cli, grid, data, tmp_path):
    run = next(row for row in rows(grid / "results.csv") if row["arm"] == "hops-1")
    own = grid / f"predictions/{run['run']}-test.csv"
    pd.read_csv(own).assign(label=lambda table: table.gold)[3:].to_csv(oracle := tmp_path / "oracle.csv", index=False)
    status, terminal, _ = cli("report", grid, oracle, own, "--out", tmp_path / "all")
    table = {row["arm"]: row for row in rows(tmp_path / "all/tables/mine-csv-test.csv")}
    assert status == 0 and list(table) == ["full", "hops-1", "hops-3", "still", "oracle.csv", own.name]
    assert float(table["oracle.csv"]["Δ macro-F1"]) > 20 and "no answer for 3 of" in " ".join(terminal.split())
    assert table[own.name]["macro-F1"] == f"{100 * float(run['test_macro_f1']):.2f}"
    assert table["still"]["Δ macro-F1 low"] == rows(grid / "tables/mine-csv-test.csv")[3]["Δ macro-F1 low"]

    assert cli("report", own, oracle, "--data", data, "--out", tmp_path / "files")[0] == 0
    assert [row["verdict"] for row in rows(tmp_path / "files/tables/mine-csv-all.csv")] == ["reference", "better"]
    assert (
        "--data" in cli("report", own, oracle)[2]
        and "has runs on mine.csv" in cli("report", grid, own, "--data", "lap14")[2]
    )


def test_a_winner_is_told_from_its_runner_up_only_if_the_dev_split_can(grid):
    records = {one.spec.title: one for one in ExperimentFolder(open_folder(grid)).records().values()}
    best, still = max(records.values(), key=lambda one: one.dev_score), records["mine.csv still seed 0"]
    assert "cannot be told from" in runner_up_note(best, [best, best._replace()])
    assert "The winner beats" in runner_up_note(best, [best, still]) and "No other" in runner_up_note(best, [best])


def test_cross_validation_finds_planted_label_errors_and_the_corrected_sheet_mends_the_data(cli, parts, tmp_path):
    clean = [one.for_classification().to_record() for one in marked.reviews() if len(one.aspects) == 1]
    records, rng = json.loads(json.dumps(clean)), random.Random(0)
    for record in (planted := rng.sample(records, 8)):
        record["aspects"][0]["label"] = rng.choice(sorted(set(LABELS) - {record["aspects"][0]["label"]}))
    (data := tmp_path / "data").mkdir()
    (data / "train.jsonl").write_text("\n".join(map(json.dumps, records)))
    experiment = parts.experiment(
        "dmmn", data=str(data), split={"folds": 3}, train={"epochs": 8, "keep": "last", "batch_size": 8}
    )
    assert "Cross-validation doubts" in cli("report", run_without_ray(experiment, tmp_path / "run"))[2]

    sheet = (book := openpyxl.load_workbook(path := tmp_path / "run/label-errors.xlsx")).active
    header, *found = sheet.iter_rows()
    text, label, predicted = ([cell.value for cell in header].index(name) for name in ("text", "label", "predicted"))
    wrong = {one["text"] for one in planted}
    assert len(wrong & {row[text].value for row in found}) >= 6 and len(found) <= 16
    for row in (mended := [row for row in found if row[text].value in wrong]):
        row[label].value = row[predicted].value
    book.save(path)
    _, lines, error = cli("data", "convert", data, "--corrections", path)
    assert f"changes {len(mended)} labels" in error
    assert sum(a["aspects"] != b["aspects"] for a, b in zip(map(json.loads, lines.splitlines()), clean)) == 8 - len(
        mended
    )
    assert f"{path} has changed" in cli("report", tmp_path / "run")[2]


def test_answers_about_aspects_that_no_classifier_is_scored_on_cause_no_warning(cli, grid, tmp_path):
    answers = pd.read_csv(next(grid.glob("predictions/*-test.csv")))[["text", "start", "end", "label"]]
    answers.loc[len(answers)] = "The soup was tasty but cold.", 4, 8, "negative"  # its gold label is `conflict`
    answers.to_csv(file := tmp_path / "llm.csv", index=False)
    status, terminal, _ = cli("report", grid, file, "--out", tmp_path / "all")
    assert status == 0 and "llm.csv" in terminal and "outside" not in terminal


def test_each_word_of_a_drawn_explanation_has_the_colour_of_its_weight(gdd_run):
    record = {"text": "The soup was far too cold", "aspects": ["soup"]}
    [prediction] = absa_ray.load(gdd_run).predictions([record], Options(explain=True, matrices=True))
    explanation = prediction.aspects[0].explanation
    strips, matrix = (plot.figure for plot in explanation_plots([prediction]))
    for figure, weights in [
        (strips, np.array([[word["weights"]["mask"] for word in explanation["words"]]])),
        (matrix, np.array(explanation["matrices"]["self_attention"])),
    ]:
        (canvas := FigureCanvasAgg(figure)).draw()
        pixels = np.asarray(canvas.buffer_rgba())[::-1]
        for (row, column), weight in np.ndenumerate(weights):
            x, y = figure.axes[0].transData.transform((column, row)).astype(int)
            assert pixels[y, x] / 255 == pytest.approx(colormaps["Blues"](weight / weights.max()), abs=0.02)


def test_corrected_data_keeps_the_columns_that_it_can_be_sliced_by(cli, tmp_path):
    (data := tmp_path / "labels.csv").write_text("text,term,label,product,opinion\nA loud fan.,fan,positive,X1,loud\n")
    (sheet := tmp_path / "sheet.csv").write_text("text,term,label\nA loud fan.,fan,negative\n")
    (mended := tmp_path / "mended.jsonl").write_text(cli("data", "convert", data, "--corrections", sheet)[1])
    dataset = read_dataset(str(mended))
    [aspect] = dataset.sentences[0].aspects
    assert (aspect.label, [one.term for one in aspect.opinions], dataset.problems) == ("negative", ["loud"], [])
    assert list(by_column(dataset.sentences, "product")) == ["X1"]


def test_explanations_are_drawn_and_too_many_are_refused(gdd_run, tmp_path):
    frame = pd.DataFrame({"text": ["The $soup$ was <b>cold"], "aspect": ["soup"]})
    [explanation] = api.predict(gdd_run, frame, figures=tmp_path).frame.explanation
    names = {f"1-5-soup-{kind}.{suffix}" for kind in ("weights", "self-attention") for suffix in ("pdf", "svg")}
    assert {path.name for path in tmp_path.glob("1-*")} == names and ">mask<" in (
        tmp_path / "1-5-soup-weights.svg"
    ).read_text()
    assert [sum(row) for row in explanation["matrices"]["self_attention"]] == pytest.approx(
        [1] * len(explanation["words"]), abs=1e-4
    )
    assert "matrices" not in api.predict(gdd_run, frame, explain=True).frame.explanation[0]
    with pytest.raises(UserError, match="at most 20 rows"):
        api.predict(gdd_run, pd.concat([frame] * 21), figures=tmp_path)
