"""Opinions, categories, tags, and what a file marks completely."""

import json
from dataclasses import replace

import pytest

from absa_ray.data.dataset import ReadOptions, SplitConfig, read_dataset
from absa_ray.data.readers import read_rows
from absa_ray.data.readers.rows import Columns
from absa_ray.data.records import ASPECTS, CATEGORIES, OPINIONS, UNNAMED, WITH_OPINION, Category
from tests import marked
from tests.tiny import sample, write_sentences

WORDS = "The wine list good , soup cold".split()  # noqa: SIM905


@pytest.fixture
def read(tmp_path):
    def write_and_read(name, content, **options):
        (tmp_path / name).write_text(content, "utf-8")
        return read_dataset(str(tmp_path / name), ReadOptions(**options))

    return write_and_read


def column(*tags, separator=" "):
    return "".join(f"{word}{separator}{tag}\n" for word, tag in zip(WORDS, tags)) + "\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.conll", "-DOCSTART- O\n\n" + column("O", "B-POS", "I-POS", "O", "O", "B-NEG", "O")),
        (
            "a.txt",
            "\ufeff" + column("O", "B-positive", "E-positive", "O", "O", "S-negative", "O").replace("\n", "\r\n"),
        ),
        ("a.tsv", "token\ttag\n" + column("O", "T-POS", "T-POS", "O", "O", "T-NEG", "O", separator="\t")),
        ("label.txt", column("O O", "B-ASP pos", "I-ASP pos", "O O", "O O", "B-ASP neg", "O O")),
        ("opinions.txt", column("O O", "B-POS O", "I-POS O", "O B-POS", "O O", "B-NEG O", "O B-NEG")),
        ("chunks.txt", column("B-NP O", "I-NP B-POS", "I-NP I-POS", "O O", "O O", "B-NP B-NEG", "O O")),
        (
            "a.atepc",
            column("O -100", "B-ASP Positive", "I-ASP Positive", "O -100", "O -100", "B-ASP -100", "O -100")
            + column("O -100", "B-ASP -100", "I-ASP -100", "O -100", "O -100", "B-ASP Negative", "O -100"),
        ),
    ],
)
def test_tag_columns_give_the_same_aspects(read, name, content):
    dataset = read(name, content)
    dataset.require_valid(skip_invalid=False)
    [sentence] = dataset.sentences
    assert [(one.term, sentence.text.index(one.term), one.label) for one in sentence.aspects] == [
        ("wine list", 4, "positive"),
        ("soup", 21, "negative"),
    ]


def test_a_tagged_span_that_never_gets_a_label_is_an_error(read):
    dataset = read("a.atepc", column("O -100", "B-ASP Positive", "I-ASP Positive", "O -100", "O -100", "B-ASP -100"))
    assert [(one.kind, "'soup'" in one.message) for one in dataset.problems] == [("bad_label", True)]
    assert not dataset.sentences[0].complete


def test_triplets_share_aspects_and_keep_opinions_without_an_aspect(read):
    triplets = "[([0], [4], 'POS'), ([2], [4], 'POS'), ([2], [6, 8], 'POS'), ([-1], [10], 'NEG')]"
    lines = f"soup and tea were hot , not too dear . Meh####{triplets}####Home\nbad####[([1], [0], 'NEG')]"
    dataset = read("train.txt", lines)
    [sentence] = dataset.sentences
    found = [(one.term, [opinion.term for opinion in one.opinions]) for one in sentence.aspects]
    assert found == [("soup", ["hot"]), ("tea", ["hot", "not too dear"])]
    assert [(one.term, one.label) for one in sentence.opinions] == [("Meh", "negative")]
    assert sentence.complete == {WITH_OPINION, OPINIONS, UNNAMED}
    assert [(one.line, "token numbers from 0 to 0" in one.message) for one in dataset.problems] == [(2, True)]


def test_a_table_gives_opinions_categories_and_texts_without_aspects(read):
    rows = [
        "review,aspect,sentiment,Opinion,Topic",
        '"Hot soup, hot tea, big bill",tea,positive,hot,Drinks',
        '"Hot soup, hot tea, big bill",,negative,,Price',
        "We came at noon.,,,,",
        "Odd bread,bread,conflict,stale,Food",
    ]
    dataset = read("a.csv", "\n".join(rows), columns="category=Topic")
    dataset.require_valid(skip_invalid=False)
    first, second, third = dataset.sentences
    assert (first.aspects[0].category, first.aspects[0].opinions[0].start) == ("Drinks", 10)
    assert first.categories == (Category("Price", "negative"),)
    assert first.complete == second.complete == {ASPECTS, OPINIONS, UNNAMED, CATEGORIES} and not second.aspects
    assert third.aspects[0].label == "conflict" and OPINIONS not in third.complete  # "stale" is not in it
    assert [one.to_record()["aspects"] for one in dataset.for_classification().sentences] == [
        [{"term": "tea", "start": 14, "end": 17, "label": "positive"}]
    ]


def test_what_convert_prints_reads_back_the_same(cli, read, tmp_path):
    some = [*marked.reviews()[:40], replace(marked.reviews()[40], complete=frozenset())]
    original = read_dataset(write_sentences(tmp_path / "a.jsonl", some))
    assert original.sentences == some
    assert read("b.jsonl", cli("data", "convert", tmp_path / "a.jsonl")[1]).fingerprint == original.fingerprint


@pytest.mark.parametrize("config", [SplitConfig(), SplitConfig(folds=3)])
def test_both_tasks_hold_out_the_same_aspects(tmp_path, config):
    whole = read_dataset(marked.write_reviews(tmp_path / "a.jsonl"))
    extraction, classification = whole.split(config), whole.for_classification().split(config)
    for annotated, classified in ((extraction.dev, classification.dev), (extraction.test, classification.test)):
        assert [one.for_classification() for one in annotated if one.aspects] == classified
    assert len(extraction.test) > len(classification.test)


def test_the_check_warns_of_a_partly_labelled_file_unless_marks_all_declares_it(cli, tmp_path):
    def kinds(sentences):
        return json.loads(cli("data", "check", write_sentences(tmp_path / "a.jsonl", sentences), "--json")[1])["kinds"]

    whole = [one for one in sample() if one.aspects]
    partly = [replace(one, aspects=one.aspects[-1:]) for one in whole]
    assert kinds(partly) == {"partly_labelled": 1}
    assert kinds(whole) == kinds([replace(one, complete=frozenset()) for one in partly]) == {}


@pytest.mark.parametrize(
    ("name", "aspects", "opinions", "categories", "complete"),
    [
        ("rest14", 1134, 0, 1025, {ASPECTS, CATEGORIES}),
        ("rest16", 650, 0, 209, {WITH_OPINION, UNNAMED, CATEGORIES}),
        ("aste-14res", 848, 994, 0, {WITH_OPINION, OPINIONS}),
        ("dmaste-electronics", 847, 1545, 0, {WITH_OPINION, OPINIONS, UNNAMED}),
        ("xabsa-es", 713, 0, 0, {WITH_OPINION}),
    ],
)
def test_a_benchmarks_test_split_has_its_published_marks(public_data, name, aspects, opinions, categories, complete):
    dataset = read_dataset(name)
    dataset.require_valid(skip_invalid=False)
    test = dataset.files["test"].sentences
    assert sum(len(one.aspects) for one in test) == aspects and sum(len(one.categories) for one in test) == categories
    assert sum(len(item.opinions) for one in test for item in (one, *one.aspects)) == opinions
    assert test[0].complete == complete


def test_a_table_with_cells_that_look_like_tags_stays_a_table(read):
    rows = "".join(f"Soup{n}\tSoup{n}\tpos\tS_{n}\tO\n" for n in range(9))
    assert len(read("a.tsv", "text\taspect\tlabel\tid\tgroup\n" + rows).for_classification().sentences) == 9


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        (
            "a.tsv",
            "stars\treview\n1\tBad\n5\tI call, text, and browse\n2\tOk, or, not",
            ["Bad", "I call, text, and browse", "Ok, or, not"],
        ),
        ("a.txt", "I call, text, and browse\nBad", ["I call, text, and browse", "Bad"]),
        ("a.csv", "from,review,label,sentiment\nLeeds,Bad,1,2", ["Bad"]),
        ("a.jsonl", '{"text": "Bad", "label": []}', ["Bad"]),
    ],
)
def test_raw_reviews_are_not_taken_for_headers_or_labels(tmp_path, name, content, texts):
    (tmp_path / name).write_text(content)
    assert [row.record for row in read_rows(tmp_path / name, Columns(raw=True))] == [{"text": one} for one in texts]
