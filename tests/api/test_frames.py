"""DataFrames in place of files."""

import pandas as pd
import pytest

import absa_ray
from absa_ray import api
from absa_ray.api.arguments import data_location
from absa_ray.data.dataset import read_dataset
from tests import marked


@pytest.fixture
def frame():
    rows = [
        {"Body": one.text, "aspect": aspect.term, "sentiment": aspect.label, "start": aspect.start, "end": aspect.end}
        for one in marked.reviews()[:40]
        for aspect in one.aspects
    ]
    return pd.DataFrame([*rows, {"Body": "We came home."}], index=[7] * (len(rows) + 1))  # the offsets become floats


def test_a_frame_scores_as_its_file_does(extract_run, frame, tmp_path):
    frame.to_csv(tmp_path / "a.csv", index=False)
    sources = (frame, frame.convert_dtypes().astype({"sentiment": "category"}), tmp_path / "a.csv")
    first, *others = (api.evaluate(extract_run, one, split="all", columns={"text": "Body"}).frame for one in sources)
    figures = ["n", "accuracy", "labelled_f1"]
    assert all(other[figures].equals(first[figures]) for other in others) and first["n"][0] == len(frame) - 1


def test_frames_under_the_splits_names_are_those_splits(frame):
    frame = frame.rename(columns={"Body": "text"})
    files = read_dataset(data_location({"train": frame[:20], "test": frame[20:]})).files
    assert {split: {one.text for one in file.sentences} for split, file in files.items()} == {
        "train": set(frame["text"][:20]),
        "test": set(frame["text"][20:]),
    }


def test_a_frames_mentions_name_its_rows_from_one(extract_run, parts, tmp_path):
    reviews = pd.DataFrame({"review": ["We came home.", None, "The soup was bad."]})
    analysis = api.analyze(absa_ray.load(extract_run), reviews, tmp_path, embedder=str(parts.encoder))
    assert analysis.mentions[["row", "term"]].to_numpy().tolist() == [[3, "soup"]] and analysis.page.is_file()


@pytest.mark.parametrize(
    "data, cause", [([["a"]], "not as list"), ({"training": None}, "keys"), (pd.DataFrame(), "one row")]
)
def test_what_is_no_data_is_refused(data, cause):
    with pytest.raises(absa_ray.UserError, match=cause):
        api.train("gdd-small", data)
