import hashlib
import json
import logging
import threading
from collections import Counter
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from absa_ray.data import benchmarks
from absa_ray.data.dataset import SplitConfig, read_dataset
from absa_ray.data.records import gold_labels
from absa_ray.data.splits import hold_out, k_folds
from absa_ray.data.texts import read_texts
from absa_ray.errors import UserError
from tests.tiny import sample


def counts(sentences):
    found = Counter(gold_labels(sentences))
    return found["positive"], found["negative"], found["neutral"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("rest14", [(2164, 805, 633), (728, 196, 196)]),
        ("lap14", [(987, 866, 460), (341, 128, 169)]),
        ("twitter", [(1561, 1560, 3127), (173, 173, 346)]),
        ("mams", [(3380, 2764, 5042), (403, 325, 604), (400, 329, 607)]),
        ("semeval14-seg/Restaurants_Train.xml.seg", [(2164, 807, 637)]),
        ("semeval14-seg/Laptops_Train.xml.seg", [(994, 870, 464)]),
    ],
)
def test_benchmarks_have_their_published_counts(public_data, source, expected):
    dataset = read_dataset(str(public_data / source) if "/" in source else source)
    assert [counts(file.sentences) for file in dataset.files.values()] == expected


def test_offsets_that_miss_are_all_reported_and_no_row_is_lost(public_data):
    def repairs(*sources):
        problems = [problem for source in sources for problem in read_dataset(str(source)).problems]
        assert not [problem for problem in problems if problem.severity == "error"]
        return sum(problem.kind == "repair" for problem in problems)

    assert repairs(*(public_data / "semeval14-stanza").iterdir()) == 234
    assert repairs("arts-rest", "arts-lap") == 6
    assert [len(read_dataset(name).sentences) for name in ("arts-rest", "arts-lap")] == [3530, 1877]


def test_fetch_keeps_only_files_that_match_their_checksum(tmp_path, monkeypatch):
    file = "twitter/test.raw"
    monkeypatch.setitem(benchmarks.CHECKSUMS, file, hashlib.sha256(b"right").hexdigest())
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        mirror = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("ABSA_RAY_MIRROR", mirror)
        monkeypatch.setenv("ABSA_RAY_DATA", str(tmp_path / "data"))
        monkeypatch.setitem(benchmarks.BENCHMARKS, "twitter", {"test": file})
        with pytest.raises(UserError, match="Could not fetch"):
            benchmarks.fetch("twitter")
        served = tmp_path / benchmarks.url_of(file).removeprefix(f"{mirror}/")
        served.parent.mkdir(parents=True)
        served.write_bytes(b"wrong")
        with pytest.raises(UserError, match="checksum"):
            benchmarks.fetch("twitter")
        assert not (tmp_path / "data" / file).exists()
        served.write_bytes(b"right")
        assert benchmarks.locate("twitter")["test"].read_bytes() == b"right"
        server.shutdown()


def test_the_sample_is_varied_and_comes_with_trees():
    assert len({sentence.text for sentence in sample()}) >= 300
    assert sum(len(set(gold_labels([sentence]))) > 1 for sentence in sample()) >= 150
    assert all(sentence.tree for sentence in sample())


def test_splits_are_by_sentence_and_ignore_row_order():
    rest, held = hold_out(sample() * 2, 0.1, 0)
    assert len(held) == 206 and not set(rest) & set(held)
    assert set(hold_out(sample()[::-1], 0.1, 0)[1]) == set(held) != set(hold_out(sample(), 0.1, 1)[1])
    folds = k_folds(sample(), 5, 0)
    assert Counter(sentence for _, fold in folds for sentence in fold) == Counter(sample())
    assert not any(set(train) & set(fold) for train, fold in folds)


def test_check_names_file_and_line_of_each_problem(tmp_path, cli):
    rows = ["text,aspect,label", "Hot tea,tea,pos", "Hot tea,tea,pos", "Hot tea,tea,neg", "Cold soup,rice,neg"]
    (tmp_path / "train.csv").write_text("\n".join(rows))
    (tmp_path / "test.csv").write_text("text,aspect,label\nhot  tea,tea,neu")
    status, out, _ = cli("data", "check", tmp_path, "--json")
    report = json.loads(out)
    assert (status, report["aspects"], report["labels"]) == (2, 4, {"positive": 2, "negative": 1, "neutral": 1})
    assert [(p["file"].rpartition("/")[2], p["line"], p["kind"]) for p in report["problems"]] == [
        ("train.csv", 3, "duplicate"),
        ("train.csv", 4, "conflicting_labels"),
        ("train.csv", 5, "not_found"),
        ("test.csv", 2, "shared_text"),
    ]
    status, _, error = cli("train", "--data", tmp_path)
    assert status == 2 and "train.csv:5" in error and "--skip-invalid" in error


def test_problems_are_counted_in_sentences(tmp_path, cli, caplog):
    rows = ["text,aspect,label", "Hot tea,tea,pos", "Odd tea,tea,conflict", *(f"Day {n},," for n in range(1200))]
    (path := tmp_path / "a.csv").write_text("\n".join(rows))
    counts = ["1,200 texts have no aspect", "1 aspect labelled `conflict` is left out of classification"]
    with caplog.at_level(logging.INFO, "absa_ray"):
        read_dataset(str(path)).require_valid(skip_invalid=False)
    assert f"a.csv: {'; '.join(counts)}." in caplog.text
    status, out, _ = cli("data", "check", path)
    assert status == 0 and "1,197 more notes are not shown" in out
    assert [line.strip() for line in out.splitlines()[-3:]] == ["The data has no errors. In all:", *counts]


@pytest.mark.parametrize("with_aspects", [False, True])
@pytest.mark.parametrize("columns", ["nonsense", "text=Missing"])
def test_advice_on_columns_names_the_callers_own_option(tmp_path, columns, with_aspects):
    (path := tmp_path / "a.csv").write_text("text,aspect\nHot tea,tea")
    with pytest.raises(UserError, match="--text-columns") as refusal:
        read_texts(path, columns, with_aspects=with_aspects, option="--text-columns")
    assert "--columns" not in str(refusal.value)


def test_convert_round_trips(tmp_path, cli):
    (tmp_path / "a.jsonl").write_text(cli("data", "convert", "sample")[1])
    assert read_dataset(str(tmp_path / "a.jsonl")).fingerprint == read_dataset("sample").fingerprint


def test_too_little_data_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("text,aspect,label\nHot tea,tea,pos\nCold tea,tea,neg")
    with pytest.raises(UserError, match="too few"):
        read_dataset(str(tmp_path / "a.csv")).split(SplitConfig())
