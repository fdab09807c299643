import csv
import json
import re
import shutil
from statistics import fmean, stdev
from types import SimpleNamespace

import pytest

from absa_ray.io import latex
from absa_ray.io.tables import Table
from absa_ray.reports.sections import about_the_paper, section_titles
from tests.tiny import run_without_ray, sample

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def grid(parts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("grid")
    records = [
        sentence.to_record() | {"text": f"{sentence.text} {MARKUP}", "tree": None} for sentence in sample()[:300]
    ]
    (folder / "mine.jsonl").write_text("\n".join(map(json.dumps, records)))
    arms = {"untrained": {"train.learning_rate": 1e-9}, "same": {"model.hops": 2}, f"$x_{MARKUP}": {"model.hops": 1}}
    experiment = parts.experiment(
        "dmmn",
        data=str(folder / "mine.jsonl"),
        ablation={"seeds": 3, "arms": arms},
        paper={"mine.jsonl": {"full": [77.59, 73.61], "untrained": [70, 60]}},
    )
    return run_without_ray(experiment, folder / "out", command="ablate")


def test_the_page_opens_offline_with_its_plots_and_users_text_as_text(cli, grid, browser):
    status, terminal, _ = cli("report", grid)
    assert status == 0 and "same config as full" in terminal and "77.59 / 73.61" in terminal
    page, requests = browser.new_context(offline=True).new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((grid / "report.html").as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [(grid / "report.html").as_uri()]
    plots = page.eval_on_selector_all("img", "all => all.map(one => [one.alt, one.naturalWidth > 0])")
    assert plots == [["mine.jsonl, test: differences", True], ["mine.jsonl: learning curves", True]]
    assert page.get_by_text(MARKUP).count() > 5
    with page.expect_download() as saved:
        page.get_by_text("CSV").first.click()
    assert saved.value.path().read_bytes() == (grid / "tables/mine-jsonl-test.csv").read_bytes()
    names = page.eval_on_selector_all("a[download]", "all => all.map(one => one.download)")
    assert sorted(names) == sorted(path.name for kind in ("tables", "figures") for path in (grid / kind).iterdir())
    errors = page.locator("h3:has-text('worst errors') + div tbody tr")
    assert errors.locator("mark").all_inner_texts() == errors.locator("td:nth-child(2)").all_inner_texts() != []


def test_on_paper_every_table_keeps_its_last_column(cli, grid, browser):
    cli("report", grid)
    page = browser.new_page(viewport={"width": 718, "height": 1000})  # A4, less Chromium's default margins
    page.goto((grid / "report.html").as_uri())
    page.emulate_media(media="print")
    verdicts = page.locator("th:text-matches('verdict', 'i'), td.worse").all()
    assert verdicts and all((box := one.bounding_box())["x"] + box["width"] <= 718 for one in verdicts)
    assert page.eval_on_selector_all("table", "all => all.every(one => one.getBoundingClientRect().right <= 718)")


def test_the_report_says_what_an_arm_changes_and_what_a_verdict_does_not_mean(cli, grid):
    assert "does not mean equal" in " ".join(cli("report", grid)[1].split())
    assert list(csv.reader((grid / "tables/mine-jsonl-what-each-arm-changes.csv").open())) == [
        ["arm", "setting", "value", "in full"],
        ["untrained", "train.learning_rate", "1e-09", "0.01"],
        [f"$x_{MARKUP}", "model.hops", "1", "2"],
    ]


@pytest.mark.parametrize(
    "model, caution",
    [
        ({"encoder": "google-bert/bert-base-uncased"}, None),
        ({"vectors": "vectors/glove.840B.300d.txt"}, None),
        ({"encoder": "FacebookAI/roberta-base"}, "used BERT-base, not roberta-base"),
        ({"vectors": "spacy:en_core_web_lg"}, "used GloVe, not spacy:en_core_web_lg"),
    ],
)
def test_a_papers_figure_says_if_it_had_another_encoder(model, caution):
    note = about_the_paper([SimpleNamespace(spec=SimpleNamespace(config={"model": model}))])
    assert caution in note if caution else "used" not in note


def test_the_tables_mean_is_that_of_the_runs(cli, grid):
    cli("report", grid)
    runs = [
        float(row["test_accuracy"]) for row in csv.DictReader((grid / "results.csv").open()) if row["arm"] == "full"
    ]
    full = next(csv.DictReader((grid / "tables/mine-jsonl-test.csv").open()))
    assert float(full["accuracy"]) == round(100 * fmean(runs), 2)
    assert float(full["accuracy sd"]) == round(100 * stdev(runs), 2) > 0
    assert (full["paper accuracy"], full["paper macro-F1"]) == ("77.59", "73.61")
    for path in grid.glob("tables/*.csv"):
        assert not re.search(r"\d( ± | / | \[)", path.read_text()), path.name


def test_an_unfinished_grid_is_reported_and_compared(cli, grid, tmp_path):
    shutil.copytree(grid, tmp_path / "copy")
    cell = json.loads((grid / "experiment.json").read_text())["cells"][0]
    (tmp_path / "copy/runs" / cell["run"] / "result.json").unlink()
    status, terminal, _ = cli("report", grid, tmp_path / "copy", "--out", tmp_path / "both")
    assert status == 0 and "2 of 3" in terminal and "mine.jsonl full seed 0" in terminal
    rows = list(csv.DictReader((tmp_path / "both/tables/mine-jsonl-test.csv").open()))
    assert [(row["arm"], row["verdict"]) for row in rows] == [("out", "reference"), ("copy", "not distinguishable")]


def test_exports_keep_text_as_text():
    table = Table("t", ["a_b"], [["=1+1"], ["x | <b> & \\input{y}"], [-1.5]])
    assert table.csv().split()[1] == "'=1+1" and table.csv().split()[-1] == "-1.5"
    assert r"| x \| \<b\> \& \\input{y} |" in table.markdown()
    assert r"\& \textbackslash{}input\{y\}" in latex.tabular(table) and r"a\_b" in latex.tabular(table)


def printed_tables(terminal):
    """Each table's title, with the first cells of its rows."""
    blocks = [block.splitlines() for block in terminal.strip().split("\n\n") if "───" in block]
    return {lines[0]: [line.split("  ")[0] for line in lines[3:] if "  " in line.rstrip()] for lines in blocks}


@pytest.fixture
def pooled_run(parts, two_files, tmp_path):
    return run_without_ray(parts.experiment("dmmn", data=two_files), tmp_path / "pooled")


def test_a_pooled_train_or_evaluate_ends_with_one_table_of_its_data_sets(cli, parts, pooled_run, two_files):
    expected = {"pool of 2 data sets, test": ["a.jsonl", "b.jsonl", "whole pool"]}
    status, terminal, _ = cli("train", parts.experiment("dmmn", data=two_files), "--out", pooled_run)
    assert status == 0 and printed_tables(terminal) == expected and "A pool is several data sets" in terminal
    assert printed_tables(cli("evaluate", pooled_run, "--data", "+".join(two_files))[1]) == expected
    [run] = csv.DictReader((pooled_run / "results.csv").open())
    for split in ("test", "dev"):
        rows = csv.DictReader((pooled_run / f"tables/pool-of-2-data-sets-{split}.csv").open())
        scores = [f"{100 * float(run[f'{split}_macro_f1{name}']):.2f}" for name in (":a.jsonl", ":b.jsonl", "")]
        assert [row["macro-F1"] for row in rows] == scores
    page = (pooled_run / "report.html").read_text()
    assert "confusion matrix" in page and not re.search(r"<h\d>[^<]*a\.jsonl\+b\.jsonl", page)


def test_a_pooled_search_ends_with_its_trials_and_one_table_of_the_winner(cli, pooled_run):
    plan = json.loads((pooled_run / "experiment.json").read_text())
    (pooled_run / "experiment.json").write_text(json.dumps(plan | {"command": "tune", "cells": []}))
    run = plan["cells"][0]["run"]
    assert printed_tables(cli("report", pooled_run)[1]) == {
        "Trials, best on dev first": [run],
        f"pool of 2 data sets, test: the winner, {run}": ["a.jsonl", "b.jsonl", "whole pool"],
    }


def test_a_pooled_run_has_its_difference_from_its_parent_in_the_same_table(cli, dmmn_run, two_files, tmp_path):
    changes = {"init": str(dmmn_run), "data": two_files, "train.epochs": 1}
    out = run_without_ray("finetune", tmp_path / "out", changes)
    assert list(printed_tables(cli("report", out)[1])) == ["pool of 2 data sets, test"]
    _, b, _ = csv.DictReader((out / "tables/pool-of-2-data-sets-test.csv").open())
    _, child = csv.DictReader((out / "tables/b-jsonl-test-beside-the-parent.csv").open())
    assert b["Δ from the parent"] == child["Δ macro-F1"]


def test_a_plain_train_ends_with_one_table_that_cites_dev(cli, dmmn_run, tmp_path):
    terminal = cli("report", out := shutil.copytree(dmmn_run, tmp_path / "out"))[1]
    [dev] = csv.DictReader((out / "tables/sample-dev.csv").open())
    assert printed_tables(terminal) == {"sample, test": ["full"]}
    assert f"On dev, macro-F1 is {dev['macro-F1']}." in " ".join(terminal.split())


def test_pools_of_one_size_are_told_apart_by_their_names():
    def pool(*names):
        scores = {"test": {"by_data": dict.fromkeys(names)}}
        return "+".join(names), {"full": [SimpleNamespace(finished=True, scores=scores)]}

    titles = section_titles([pool("a", "b"), pool("c", "d"), pool("a", "b", "c"), ("c++.csv", {})])
    assert titles == ["pool of a+b", "pool of c+d", "pool of 3 data sets", "c++.csv"]
