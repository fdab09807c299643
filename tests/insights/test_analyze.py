import csv
import json
import re

import openpyxl
import pandas as pd
import pytest

from absa_ray.inference.predictor import Predictor
from absa_ray.insights.grouping_file import read_grouping
from absa_ray.insights.wording import percent
from tests import marked

NAMES = "soup\nwaiter\npizza\nstaff\n"


@pytest.fixture
def names(tmp_path):
    (tmp_path / "names.txt").write_text(NAMES)
    return tmp_path / "names.txt"


def sheets(folder):
    return pd.read_excel(folder / "insights.xlsx", sheet_name=None)


def test_the_files_agree_with_each_other_and_find_what_was_planted(analyze, export, names, minilm, tmp_path):
    flags = "--by", "branch", "--date", "posted", "--topics", names, "--embedder", minilm
    status, terminal, _ = analyze(export, *flags)
    out, given = tmp_path / "out", pd.read_csv(export)
    mentions, topics = pd.read_csv(out / "mentions.csv"), pd.read_csv(out / "topics.csv", index_col="topic")
    assert status == 0 and len(mentions) > 2000
    assert all(
        given["Review"][one.row - 2][one.start : one.end] == one.term
        for one in mentions.dropna(subset="term").itertuples()
    )
    by_topic = mentions.groupby("topic")
    assert topics["mentions"].to_dict() == by_topic.size().to_dict()
    assert topics["reviews"].to_dict() == by_topic["row"].nunique().to_dict()
    complaints = given.loc[mentions.query("topic == 'soup' and label == 'negative'")["row"] - 2]
    assert topics.loc["soup", "negative"] == len(complaints)
    assert topics.loc["soup", "negative_words"].startswith("terrible (")
    stars = [part["Rating"].mean() for part in (complaints, given.drop(complaints.index))]
    assert topics.loc["soup", ["stars_with_complaint", "stars_without"]].tolist() == pytest.approx(stars, abs=0.01)
    problems = pd.read_csv(out / "problems.csv", index_col="problem")
    negative = mentions[mentions["label"] == "negative"]
    assert negative["problem"].notna().all() and mentions["problem"].count() == len(negative)
    assert negative.groupby("problem")["row"].nunique()[problems.index].tolist() == problems["reviews"].tolist()
    assert problems["stars_lost"].is_monotonic_decreasing and "soup" in problems["quote"].iloc[0]
    assert re.search("north draws more complaints.*soup", terminal)
    assert re.search("More complaints.*soup.* since Jul 2025", terminal)
    unseen = 1 - (given.index[given["Rating"] == 2] + 2).isin(mentions.query("label == 'negative'")["row"]).mean()
    assert f"In {percent(unseen)} of the {(given['Rating'] == 2).sum()} reviews with the lowest rating" in terminal
    book = sheets(out)
    assert set(book["Differences"]["topic"].dropna()) == {"soup"}
    assert book["Reviews"]["text"].tolist() == given["Review"].tolist()
    assert (
        book["By group"]["mentions"].sum()
        == book["By month"]["mentions"].sum()
        == len(book["Mentions"])
        == len(mentions)
    )


def test_every_row_is_accounted_for_under_its_spreadsheet_number(analyze, tmp_path):
    spanish = "El producto llegó a tiempo y funciona muy bien, lo recomiendo."
    texts = [
        "The soup was bad.\nThe staff was great. We came last night.",
        " ",
        "the  SOUP was bad. The staff was great. We came last night.",
        "We came last night.",
    ]
    with (tmp_path / "in.csv").open("w", newline="") as file:
        rows = [[text, 1] for text in (*texts, spanish, "x" * 200_001)]
        csv.writer(file).writerows([["text", "target"], *rows, ["too", "many", "cells"], ["The pizza was great.", 1]])
    status, terminal, _ = analyze(tmp_path / "in.csv")
    assert status == 0 and "has 8 rows. Left out: 1 blank, 1 repeated and 2 failed." in terminal
    assert "1 review seemed to be in another (1 in es)" in terminal
    noted = {(row, note) for row, note, _ in sheets(tmp_path / "out")["Rows to check"].to_numpy()}
    assert noted == {
        (3, "blank"),
        (4, "repeated"),
        (5, "no aspect"),
        (6, "another language"),
        (7, "failed"),
        (8, "failed"),
    }
    mentions = pd.read_csv(tmp_path / "out/mentions.csv")
    assert list(zip(mentions["row"], mentions["term"])) == [(2, "soup"), (2, "staff"), (9, "pizza")]
    assert "Of the 3 reviews read" in terminal
    status, terminal, _ = analyze(tmp_path / "in.csv", "--keep-other-languages")
    assert status == 0 and "Of the 4 reviews read" in terminal and "counted, as asked" in terminal


def test_an_opinion_without_an_aspect_is_a_mention_with_a_topic_and_a_quote(analyze, tmp_path):
    reviews = ["We came last night. We said never again.", f"The soup was great. {marked.COSTLY}"]
    pd.DataFrame({"text": reviews, "stars": [1, 4]}).to_csv(tmp_path / "in.csv", index=False)
    (tmp_path / "topics.csv").write_text("topic,description\nprice,\nfood,\noverall,\nspare,<b>unused</b>")
    terminal = analyze(tmp_path / "in.csv", "--topics", tmp_path / "topics.csv")[1]
    mentions = pd.read_csv(tmp_path / "out/mentions.csv", keep_default_na=False)
    assert [
        (one.term, reviews[one.row - 2][one.start : one.end], one.topic, one.quote) for one in mentions.itertuples()
    ] == [
        ("", "never again", "overall", "We said never again."),
        ("soup", "soup", "food", "The soup was great."),
        ("", marked.COSTLY, "price", marked.COSTLY),
    ]
    assert mentions["opinions"].tolist() == ["never again", "great", ""] and "In 0% of the 1 review with" in terminal
    assert "misses many complaints" not in (tmp_path / "out/insights.html").read_text()
    written, given = (read_grouping(tmp_path / name) for name in ("out/grouping.csv", "topics.csv"))
    assert sorted(written.described) == sorted(given.described) and not written.terms


def test_regrouping_runs_no_model_and_loses_no_edit(analyze, export, names, tmp_path, monkeypatch):
    analyze(export, "--topics", names)
    monkeypatch.setattr(Predictor, "predictions", None)
    grouping = tmp_path / "out/grouping.csv"
    before = pd.read_csv(tmp_path / "out/topics.csv", index_col="topic")["mentions"]
    edited = grouping.read_text().replace("\nstaff,", "\nPeople,").replace("\nwaiter,", "\nPeople,")
    grouping.write_text(edited)
    assert analyze(export, "--topics", grouping, "--by", "Branch")[0] == 0
    after = pd.read_csv(tmp_path / "out/topics.csv", index_col="topic")["mentions"]
    assert after["People"] == before["waiter"] + before["staff"] and grouping.read_text() == edited
    assert analyze(export)[0] == 0
    assert analyze(export, "--topics", names)[0] == 0
    assert (tmp_path / "out/grouping-1.csv").read_text() == edited


def test_its_own_grouping_given_back_changes_nothing(analyze, export, tmp_path):
    analyze(export)
    files = [tmp_path / "out" / name for name in ("topics.csv", "problems.csv")]
    first = [file.read_text() for file in files]
    assert analyze(export, "--topics", tmp_path / "out/grouping.csv")[0] == 0
    assert [file.read_text() for file in files] == first


def test_another_export_does_not_reuse_the_last_ones_predictions(analyze, tmp_path):
    for term in ("soup", "pizza"):
        (tmp_path / "in.txt").write_text(f"The {term} was great.")
        analyze(tmp_path / "in.txt")
        assert pd.read_csv(tmp_path / "out/mentions.csv")["term"].tolist() == [term]


def test_formats_give_the_same_findings_and_a_files_own_aspects_are_not_read(analyze, export, tmp_path):
    table = pd.read_csv(export).head(40).replace("=east", "east").assign(aspects="wine")
    table.to_csv(tmp_path / "in.csv", sep=";", index=False, encoding="utf-8-sig")
    dated = table.assign(Posted=pd.to_datetime(table["Posted"], dayfirst=True), Rating=table["Rating"].astype(float))
    dated.to_excel(tmp_path / "in.xlsx", index=False)
    dated.to_parquet(tmp_path / "in.parquet")
    (tmp_path / "in.json").write_text(json.dumps(table.to_dict("records")))
    results = []
    for suffix in ("csv", "xlsx", "parquet", "json"):
        assert analyze(tmp_path / f"in.{suffix}", "--by", "rating", "--date", "Posted")[0] == 0
        mentions = pd.read_csv(tmp_path / "out/mentions.csv", dtype=str)
        assert mentions["row"].nunique() == 40
        results.append(mentions.drop(columns="row").to_dict())
    assert all(result == results[0] for result in results) and set(results[0]["group"].values()) == {"2", "5"}


def test_reviews_without_any_aspect_still_get_their_page(analyze, tmp_path):
    (tmp_path / "in.csv").write_text("text,shop,day,stars\nWe came last night.,a,2025-01-02,4\n")
    status, terminal, _ = analyze(tmp_path / "in.csv", "--by", "shop", "--date", "day")
    assert status == 0 and "1 had no mention" in terminal
    assert "found no topic" in (tmp_path / "out/insights.html").read_text()
    assert "too little to compare by shop" in terminal and "too little history" in terminal


def test_users_text_is_no_formula(analyze, tmp_path):
    (tmp_path / "in.csv").write_text("text,shop\n=1+1 The soup was bad.,@home\n")
    analyze(tmp_path / "in.csv", "--by", "shop")
    mention = pd.read_csv(tmp_path / "out/mentions.csv").iloc[0]
    assert (mention["quote"], mention["group"]) == ("'=1+1 The soup was bad.", "'@home")
    cells = [cell for sheet in openpyxl.load_workbook(tmp_path / "out/insights.xlsx") for row in sheet for cell in row]
    assert {cell.data_type for cell in cells if cell.value == "=1+1 The soup was bad."} == {"s"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--by", "shop"], "the file has day, note"),
        (["--date", "day"], "'03/04/2025' could be day-first or month-first. Say which, as in --date-order"),
        (["--date", "note"], "No cell of the column note is a date with a year and a month, such as 'soon'"),
        (["--stars", "note"], "No cell of the column note is a rating"),
        (["--date", "day", "--date-order", "dmy"], "--date-order is day-first or month-first"),
        (["--topics", "absent.csv"], "no such file"),
        (["--out", "."], "would overwrite"),
    ],
)
def test_a_mistake_is_refused_before_the_model_runs(analyze, tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr(Predictor, "of")
    (tmp_path / "mentions.csv").write_text("text,day,note\nThe soup was bad.,03/04/2025,soon\n")
    status, _, error = analyze("mentions.csv", *flags)
    assert status == 2 and message in error


def test_a_model_that_cannot_extract_aspects_names_one_that_can(cli, dmmn_run, export, tmp_path):
    status, _, error = cli("analyze", dmmn_run, export, "--out", tmp_path)
    assert status == 2 and "absa-ray train general-small" in error
