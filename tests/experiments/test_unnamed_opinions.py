"""Unnamed opinions, categories and topics in pools, students, children and ensembles."""

from collections import Counter
from dataclasses import replace

import pytest

import absa_ray
from absa_ray.data.category_sets import undecided_categories
from absa_ray.data.records import ASPECTS, Aspect, Sentence
from absa_ray.run_config import TrainConfig
from absa_ray.tasks import EXTRACTION
from absa_ray.text.parsers import NO_PARSER, with_trees
from absa_ray.training.mix import as_taught, epoch_windows
from tests import marked
from tests.tiny import run_without_ray

TEXT = f"We said never again. The waiter was great. {marked.COSTLY}"
TOPICS = ["overall", "service", "price", "food"]
HEARD = [
    ("waiter", "positive", "service"),
    ("never again", "negative", "overall"),
    (marked.COSTLY, "negative", "price"),
]
TRAIN = {"epochs": 6, "batch_size": 16, "keep": "last"}


def heard(model):
    answer = absa_ray.load(model).predict(TEXT, topics=TOPICS)
    return [(one["term"], one["label"], one["topic"]) for one in answer["aspects"] + answer["opinions"]]


def laptop_reviews():
    """The reviews about other things, and without categories."""
    terms = ["screen", "keyboard", "battery", "camera", "trackpad"]
    for number, (term, word) in enumerate((term, word) for _ in range(4) for term in terms for word in marked.WORDS):
        yield Sentence(
            f"The {term} was {word}. {'We came last night. ' * (number // 25)}",
            (Aspect(term, 4, 4 + len(term), marked.WORDS[word]),),
        )


def test_a_student_learns_them_from_its_teacher_alone(parts, extract_run, tmp_path):
    (texts := tmp_path / "texts.txt").write_text("\n".join(one.text for one in marked.reviews()))
    changes = {"teacher": {"model": str(extract_run), "texts": str(texts)}, "data": None, "train.teacher_passes": 6}
    changes |= {"model.dropout": 0, "model.categories": False}
    assert heard(run_without_ray(parts.experiment("extract", train=TRAIN), tmp_path / "student", changes)) == HEARD


def test_a_child_whose_data_marks_only_aspects_keeps_them_and_so_does_its_ensemble(cli, extract_run, tmp_path):
    plain = [one.for_classification() for one in marked.reviews()[:80]]
    changes = {"init": str(extract_run), "data": marked.write_reviews(tmp_path / "a.jsonl", plain), "train.epochs": 2}
    child = run_without_ray("finetune", tmp_path / "child", changes)
    assert cli("ensemble", extract_run, child, "--out", tmp_path / "mean")[0] == 0
    assert heard(extract_run) == heard(child) == heard(tmp_path / "mean") == HEARD


def test_the_report_scores_them_and_the_bundle_keeps_no_embedding_of_a_training_text(cli, extract_run):
    model = absa_ray.load(extract_run)
    scores = model.manifest.scores["test"]["extraction"]
    assert min(scores["quad_f1"], scores["complaint_f1"]) > 0.9 and scores["opinion_calibration_error"] < 0.1
    assert "quad F1" in " ".join(cli("report", extract_run)[1].split())
    assert "missed complaints" in (extract_run / "report.html").read_text()
    assert model.model.assets.tables.keys() == {"topic_names", "topic_fits"}


def test_a_pooled_model_gives_no_text_the_categories_of_another_data_set(parts, tmp_path):
    files = {"dining.jsonl": marked.reviews()[:250], "laptops.jsonl": list(laptop_reviews())}
    data = [marked.write_reviews(tmp_path / name, sentences) for name, sentences in files.items()]
    experiment = parts.experiment("extract", data=data, train=TRAIN)
    model = absa_ray.load(run_without_ray(experiment, tmp_path / "out", {"model.dropout": 0}))
    soup, screen = (model.predict(f"The {term} was bad.", [term]) for term in ("soup", "screen"))
    assert [one.get("category") for one in soup["aspects"] + screen["aspects"]] == ["food", None]
    assert model.predict(screen["text"])["categories"] == []


def test_a_text_that_two_data_sets_share_is_not_taught_to_lack_the_categories_that_one_gives_it():
    shared = next(one for one in marked.reviews() if one.aspects)
    other = Sentence("The screen was bad.", (), source="b")
    texts = [replace(shared, source="a"), replace(shared.for_classification(), source="b"), other]
    assert undecided_categories(texts) == [set(), set(shared.category_names), set()]
    assert undecided_categories([other]) == [None]


def test_a_misspelt_name_in_the_mix_is_refused(parts, two_files, tmp_path):
    with pytest.raises(absa_ray.UserError, match=r"names c\.jsonl, which is no data set"):
        run_without_ray(parts.experiment("extract", data=two_files, train={"mix": {"c.jsonl": {}}}), tmp_path / "out")


def test_the_mix_takes_its_shares_of_each_data_set_in_turn():
    sentences = [replace(one, source="ab"[at % 2]) for at, one in enumerate(marked.reviews()[:120])]
    windows = EXTRACTION.windows(with_trees(sentences, NO_PARSER))
    config = TrainConfig(mix={"a": {"complaints": 2, "others": 0.25, "aspects": False}})
    times = Counter(at for epoch in range(1, 5) for at in epoch_windows(windows, config, epoch, 0))
    for at, (window, sentence) in enumerate(zip(windows, sentences, strict=True)):
        complains = any(
            one.label == "negative" for one in (*sentence.aspects, *sentence.opinions, *sentence.categories)
        )
        expected = 4 if sentence.source == "b" else 8 if complains else pytest.approx(1.5, abs=0.5)
        assert times[at] == expected and (ASPECTS in as_taught(window, config).marks.complete) == (
            sentence.source == "b"
        )
