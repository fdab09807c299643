"""`predict` and `suggest` as functions."""

import pandas as pd
import pytest

import absa_ray
from absa_ray import api
from tests import marked

TEXTS = ["The soup was bad but the waiter was great.", "We came.", "The wine list was really good."]


def test_a_frame_gives_the_rows_that_the_command_writes(cli, extract_run, tmp_path):
    reviews = pd.DataFrame({"text": TEXTS, "shop": list("abc")})
    reviews.to_csv(tmp_path / "in.csv", index=False)
    assert cli("predict", extract_run, tmp_path / "in.csv", "--out", tmp_path / "out.csv")[0] == 0
    written, predicted = pd.read_csv(tmp_path / "out.csv"), api.predict(absa_ray.load(extract_run), reviews)
    assert (predicted.rows, predicted.failed, list(predicted.frame)) == (3, 0, list(written))
    assert repr(predicted) == predicted._repr_html_() == "Predicted(rows=3, failed=0)"
    assert predicted.frame["term"].fillna("").tolist() == ["soup", "waiter", "", "wine list"]
    for column in ("shop", "label", "start", "score_positive"):
        assert predicted.frame[column].dropna().to_dict() == written[column].dropna().to_dict()


def test_a_bad_row_is_counted_and_the_rest_are_written(dmmn_run, tmp_path):
    reviews = pd.DataFrame({"text": TEXTS, "aspect": ["soup", "tea", "wine list"]})
    predicted = api.predict(dmmn_run, reviews, tmp_path / "out.csv", summary=True)
    assert (predicted.rows, predicted.failed, predicted.frame) == (3, 1, None)
    assert pd.read_csv(tmp_path / "out.csv")["error"].notna().tolist() == [False, True, False]
    [by_term] = predicted.tables.values()
    assert set(by_term.iloc[:, 0]) == {"soup", "wine list"}


def test_suggest_writes_a_sheet_from_a_frame(extract_run, tmp_path):
    reviews = pd.DataFrame({"text": ["Well. " + one.text for one in marked.reviews()[:20]]})
    [sheet] = api.suggest(absa_ray.load(extract_run), reviews, tmp_path / "check.xlsx", rows=5)
    assert pd.read_excel(sheet)["text"].nunique() == 5
    with pytest.raises(absa_ray.UserError, match="at least 1"):
        api.suggest(extract_run, reviews, tmp_path / "other.xlsx", rows=0)
