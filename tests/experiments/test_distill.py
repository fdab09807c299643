"""Students of a teacher's probabilities."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

import absa_ray
from absa_ray import api
from absa_ray.experiments.run.inputs import load_splits
from absa_ray.inference.predictor import Predictor
from absa_ray.run_config import TrainConfig
from absa_ray.text.parsers import with_trees
from absa_ray.training.loop import Trainer
from tests import marked, tiny
from tests.tiny import prepared_grid, run_without_ray


def labelled_by(teacher, sentences):
    return with_trees(tiny.pseudo_labelled(teacher, [one.text for one in sentences]), "none")


@pytest.fixture
def texts(tmp_path):
    (path := tmp_path / "texts.txt").write_text("\n".join(one.text.upper() for one in marked.reviews()[:300]))
    return str(path)


def test_the_loss_is_the_cross_entropy_with_the_teachers_probabilities(parts, extract_run):
    teacher = absa_ray.load(extract_run)
    pseudo = labelled_by(teacher, [one for one in tiny.sample()[:40] if len(one.text) < 60])
    pseudo = [replace(one, complete=frozenset(["aspects"])) for one in pseudo]
    student = parts.model("extract", dropout=0, opinions=False, categories=False)
    student.per_sentence = teacher.model.per_sentence
    trainer = Trainer(student, pseudo, [], TrainConfig(), 0)
    assert any(0.1 < tag.begin < 0.9 for one in pseudo for tag in one.soft_tags), "the teacher has no doubts to pass on"

    plain = 0
    for window in trainer.windows:
        theirs, own = (tiny.forward(model, [window]) for model in (teacher.model, student))
        plain -= (theirs.tagging.aspect_tags.exp() * own.tagging.aspect_tags)[0, slice(*window.own_words)].sum()
        plain += functional.cross_entropy(
            own.logits, (theirs.logits / teacher.manifest.temperature).softmax(1), reduction="sum"
        )
    loss = trainer.backward(trainer.own_part(range(len(trainer.windows))))
    torch.testing.assert_close(loss, plain.detach() / len(trainer.windows), rtol=3e-3, atol=0)


def test_gold_rows_train_in_every_epoch_and_pseudo_labelled_texts_in_turn(parts, extract_run):
    pseudo, gold = labelled_by(absa_ray.load(extract_run), marked.reviews()[200:212]), tiny.parsed_reviews()[:5]
    trainer = Trainer(parts.model("extract"), gold + pseudo, [], TrainConfig(epochs=6, teacher_passes=2), 0)
    times, backward = Counter(), trainer.backward
    trainer.backward = lambda part, copies: times.update(part.batch) or backward(part, copies)
    for _ in range(6):
        trainer.run_epoch()
    assert [times[at] for at in range(17)] == [6] * 5 + [2] * 12


def test_a_student_learns_from_the_texts_but_from_none_that_is_held_out(
    cli, parts, extract_run, texts, tmp_path, monkeypatch
):
    gold = marked.write_reviews(tmp_path / "gold.jsonl", marked.reviews()[:30])
    experiment = parts.experiment("extract", data=gold, train={"epochs": 5, "batch_size": 16, "keep": "last"})
    changes = {"teacher": {"model": str(extract_run), "texts": texts}, "model.dropout": 0}
    session = prepared_grid(experiment, tmp_path / "student", changes).session
    [record] = session.records.values()
    splits = load_splits(session.folder.inputs, record.spec.sentences)
    assert {one.text for one in splits.pseudo_labelled} == {one.text.upper() for one in marked.reviews()[30:300]}

    assert {one.source for one in splits.pseudo_labelled}.isdisjoint(one.source for one in splits.dev)

    monkeypatch.setattr(Predictor, "predictions", None)  # the teacher's labels are in the cache by now
    student = run_without_ray(experiment, tmp_path / "student", changes | {"train.teacher_passes": 3})
    plain = run_without_ray(experiment, tmp_path / "plain", {"model.dropout": 0})
    unseen = marked.write_reviews(tmp_path / "unseen.jsonl", marked.reviews()[300:])
    seen = api.evaluate(student, marked.write_reviews(tmp_path / "seen.jsonl", marked.reviews()[30:300])).scores
    assert seen["split"] == "all" and "270 of these 270 texts with its teacher's labels" in seen["warnings"][0]
    scores = [api.evaluate(model, unseen).scores["extraction"]["labelled_f1"] for model in (student, plain)]
    assert scores[0] > scores[1] + 0.2
    assert not any(
        any(absa_ray.load(student).manifest.seen(splits.dev + splits.test, pseudo_labelled=kind)) for kind in (0, 1)
    )
    assert "beside the teacher" in cli("report", student)[1]
    compared = " ".join(cli("report", plain, student, "--out", tmp_path / "both")[1].split())
    assert "Δ labelled F1" in compared and "a side is a single run" in compared


def test_a_teacher_that_only_classifies_needs_aspects_and_no_gold_rows(cli, parts, dmmn_run, gdd_run, texts, tmp_path):
    assert "must name its aspects" in cli("distill", dmmn_run, "--texts", texts)[2]
    named = tiny.write_sentences(tmp_path / "named.jsonl", tiny.sample()[:60])
    changes = {"teacher": {"model": str(gdd_run), "texts": named}, "data": None}
    grid = prepared_grid(parts.experiment("dmmn"), tmp_path / "out", changes)
    [one, *_] = grid.session.datasets[0].sentences
    prediction = absa_ray.load(gdd_run).predict(one.text, [aspect.term for aspect in one.aspects])
    assert np.allclose(one.aspects[0].scores, list(prediction["aspects"][0]["scores"].values()), atol=1e-3)
    manifest = absa_ray.load(run_without_ray(parts.experiment("dmmn"), tmp_path / "out", changes)).manifest
    assert manifest.data.name == "named.jsonl (model-labelled)"


def test_advice_about_the_teachers_texts_names_their_own_option(cli, extract_run, tmp_path):
    (tmp_path / "texts.csv").write_text("pros,cons\nGreat soup,Bad staff\n")
    status, _, error = cli("distill", extract_run, "--texts", tmp_path / "texts.csv", "--out", tmp_path / "out")
    assert status == 2 and "Choose with --text-columns text=pros" in error
