import json

import pytest

from absa_ray.data.dataset import SplitConfig, read_dataset
from absa_ray.data.pool import read_data
from absa_ray.errors import UserError
from tests.tiny import sample, write_sentences


def texts(sentences):
    return [sentence.text for sentence in sentences]


def respelt(sentence):
    """Return the sentence's record, spelt as a tokenised data set might spell it."""
    text = sentence.text.upper().replace(",", " ,").rstrip(".!") + " . . ."
    return json.dumps({"text": text, "aspects": [{"start": 0, "end": text.index(" "), "label": "neutral"}]})


def test_each_part_keeps_the_splits_that_it_has_alone(two_files):
    pooled = read_data(two_files).split(SplitConfig())
    alone = [read_dataset(path).split(SplitConfig()) for path in two_files]
    assert texts(pooled.test) == texts(alone[0].test + alone[1].test)
    for part in (0, 1):
        assert texts(pooled.folds[0][part]) == texts(alone[0].folds[0][part] + alone[1].folds[0][part])
    assert pooled.left_out == 0 and read_data("+".join(two_files)).fingerprint == read_data(two_files).fingerprint


@pytest.mark.parametrize("folds", [1, 3])
@pytest.mark.parametrize("train_on_dev", [False, True])
def test_no_held_out_text_leaks_into_train_or_dev_however_it_is_spelt(two_files, tmp_path, folds, train_on_dev):
    (tmp_path / "copy").mkdir()
    (tmp_path / "copy/train.jsonl").write_text("\n".join(map(respelt, sample()[:60])))
    splits = read_data([two_files[0], str(tmp_path / "copy")]).split(
        SplitConfig(folds=folds, train_on_dev=train_on_dev)
    )

    def letters(sentences):
        return {"".join(filter(str.isalnum, text.lower())) for text in texts(sentences)}

    for train, dev in splits.folds:
        assert not letters(train) & letters(dev) and not letters(train + dev) & letters(splits.test)
    if folds == 1:
        assert splits.left_out == 120 - len(splits.test) - sum(map(len, splits.folds[0])) >= len(splits.test) == 6


def test_a_set_with_only_a_test_split_is_scored_and_never_trains(two_files, tmp_path):
    (tmp_path / "held").mkdir()
    write_sentences(tmp_path / "held/test.jsonl", sample()[200:210])
    splits = read_data([two_files[0], str(tmp_path / "held")]).split(SplitConfig())
    assert [sentence.source for sentence in splits.test] == ["a.jsonl"] * 6 + ["held"] * 10
    assert {sentence.source for part in splits.folds[0] for sentence in part} == {"a.jsonl"}


def test_a_plus_in_a_files_name_is_part_of_it(tmp_path):
    path = write_sentences(tmp_path / "c++.jsonl", sample()[:5])
    assert read_data(path).name == "c++.jsonl" and read_data([path, "sample"]).name == "c++.jsonl+sample"


def test_a_missing_or_repeated_part_is_named(two_files, tmp_path):
    (tmp_path / "other").mkdir()
    namesake = write_sentences(tmp_path / "other/a.jsonl", sample()[:5])
    faults = {"sample+sample": "same content", f"{two_files[0]}+{namesake}": "same name", "sample+lap41": "'lap41'"}
    for sources, message in faults.items():
        with pytest.raises(UserError, match=message):
            read_data(sources)
