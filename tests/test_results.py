import csv

import pytest

import absa_ray
from absa_ray.experiments.folder import ExperimentFolder
from absa_ray.reporting.content import Study
from absa_ray.storage import open_folder
from results import keep, probe, tables


@pytest.mark.parametrize("page", tables.PAGES, ids=lambda page: page.name)
def test_the_docs_tables_are_those_of_the_kept_scores(page):
    text = page.read_text("utf-8")
    assert "<!-- results:" in text and tables.refreshed(text) == text


def test_a_kept_run_becomes_a_row_without_local_paths(dmmn_run, tmp_path, monkeypatch):
    (page := tmp_path / "page.md").write_text("<!-- results: tiny -->\nstale<!-- end -->")
    monkeypatch.setattr(tables, "FOLDER", tmp_path)
    monkeypatch.setattr(tables, "PAGES", [page])
    keep.main("tiny", str(dmmn_run))
    [kept] = csv.DictReader((tmp_path / "tiny.csv").open())
    [record] = Study(ExperimentFolder(open_folder(dmmn_run))).records.values()
    assert kept["encoder"] == "glove.txt"
    assert f"| {100 * record.result.test['macro_f1']:.2f} |" in page.read_text() and "stale" not in page.read_text()


def test_the_case_studies_are_found_with_the_papers_labels(dmmn_run, public_data):
    found = [(case["Aspect"], case["Gold"]) for case in probe.cases(absa_ray.load(dmmn_run))]
    assert found == [("specials", "positive"), ("food", "negative"), ("staff", "negative"), ("sauce", "neutral")]
