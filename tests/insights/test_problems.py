"""These use the real embedder, with each complaining review taken whole in place of a model."""

import random
import re

import pandas as pd
import pytest

from absa_ray.bundle.files import find_bundle
from absa_ray.bundle.manifest import read_manifest
from absa_ray.inference.prediction import OpinionPrediction, Prediction
from absa_ray.insights import files, problems
from absa_ray.insights.complaints import ComplaintEmbedder, complaint
from absa_ray.insights.findings import analyse
from absa_ray.insights.grouping_file import read_grouping
from absa_ray.insights.mentions import collect
from absa_ray.insights.product_names import product_names
from absa_ray.insights.quotes import quote
from absa_ray.insights.reviews import Breakdown, read_export
from absa_ray.models.encoders.embedder import Embedder

SAYINGS = {
    "dies": "{The Zorbo|It|The left speaker} {stopped working|quit working|died} after {two weeks|a month|a few days}.",
    "login": "{I cannot|I can't|I am unable to} {log in|sign in|log in to my account}{| at all| with the Zorbo}.",
    "late": "The {delivery|shipping} {took three weeks|was very late|took far too long}.",
    "smell": "{It has|My Zorbo gives off} a {strong|horrible} {chemical smell|odor}.",
    "overall": "{A waste of money.|I sent it back.|Do not buy the Zorbo.|I hate this product.}",
    "other": "How do I reset the {password|clock|alarm}?",
}
STARS = {"dies": 1, "login": 4, "late": 4, "smell": 2, "overall": 1, "other": 5}


@pytest.fixture(scope="module")
def embed(minilm):
    return Embedder(minilm)


@pytest.fixture
def analysed(extract_run, embed, tmp_path):
    def run(counts, seed=0, grouping=None, stars=True):
        rng, kinds = random.Random(seed), [kind for kind, count in counts.items() for _ in range(count)]
        texts = [re.sub("{(.*?)}", lambda one: rng.choice(one[1].split("|")), SAYINGS[kind]) for kind in kinds]
        table = pd.DataFrame({"text": texts + ["I love my Zorbo."] * 30, "stars": [*map(STARS.get, kinds), *[5] * 30]})
        table[["text", *["stars"] * stars]].to_csv(tmp_path / "in.csv", index_label="id")
        export = read_export(tmp_path / "in.csv", None, Breakdown())
        fields = {"label": "negative", "scores": {"negative": 0.95}, "confidence": 0.9, "implicit": True}
        predictions = (
            Prediction(
                text=text,
                aspects=[],
                opinions=[OpinionPrediction(term=text, start=0, end=len(text), **fields)] * (text in texts),
            )
            for text in export.texts
        )
        findings = analyse(*collect(export, predictions), read_manifest(find_bundle(extract_run)), embed, grouping)
        return findings, pd.Series(kinds), findings.mentions.set_index("review")["problem"].sort_index()

    return run


def test_complaints_are_grouped_by_what_they_say_named_in_their_words_and_ranked_by_cost(analysed):
    counts = {"login": 30, "dies": 20, "late": 10, "overall": 15, "other": 8}
    findings, kinds, found = analysed(counts)
    assert found.groupby(kinds).nunique().max() == 1 and found.nunique() == 5
    assert set(found[kinds == "overall"]) == {"overall"} and set(found[kinds == "other"]) == {"other"}
    ranked = findings.ranking.problems
    assert [kinds[one.mentions["review"].iloc[0]] for one in ranked] == ["dies", "login", "late"]
    assert [one.cost.stars for one in ranked] == pytest.approx([4 * 20 / 113, 30 / 113, 10 / 113])
    for one in ranked:
        assert "zorbo" not in one.name.lower() and any(one.name in text.lower() for text in one.mentions["quote"])
    assert [one.reviews for one in analysed(counts, stars=False)[0].ranking.problems] == [30, 20, 10]


def test_complaints_outside_the_sample_join_their_problem(analysed, monkeypatch):
    monkeypatch.setattr(problems, "SAMPLE", 40)
    monkeypatch.setattr(problems, "_BLOCK", 7)
    findings, _, _ = analysed({"login": 70, "dies": 60, "late": 50})
    assert sorted(one.reviews for one in findings.ranking.problems) == [50, 60, 70]


def test_one_problem_alone_stays_one(analysed):
    assert [one.reviews for one in analysed({"login": 40})[0].ranking.problems] == [40]


def test_next_months_export_keeps_the_users_names_and_marks_what_is_new(analysed, tmp_path):
    findings, kinds, found = analysed({"login": 20, "dies": 20, "late": 20})
    files.write_findings(findings, out := tmp_path / "out", None)
    names = {
        found[kinds == kind].iloc[0]: name for kind, name in (("dies", "Broken"), ("login", "broken"), ("late", "Late"))
    }
    table = pd.read_csv(edited := out / "grouping.csv")
    table.assign(problem=table["problem"].replace(names)).to_csv(edited, index=False)
    before = edited.read_bytes()

    findings, kinds, found = analysed({"login": 2, "dies": 25, "smell": 12}, 1, read_grouping(edited))
    smell = found[kinds == "smell"].iloc[0]
    listed = [(one.name, one.reviews, one.is_new) for one in findings.ranking.problems]
    assert listed == [("Broken", 27, False), (smell, 12, True), ("Late", 0, False)]
    files.write_findings(findings, out, edited)
    assert edited.read_bytes() == before and '<span class="tag">new' in (out / "insights.html").read_text()
    assert {one.name for one in read_grouping(out / "grouping-next.csv").problems} == {"Broken", "Late", smell}


@pytest.mark.parametrize(
    ("text", "opinion", "clause"),
    [
        (
            "Great sound, but the left side stopped working, so I sent it back.",
            "stopped working",
            "the left side stopped working",
        ),
        ("I like the design but it does n't charge at all .", None, "it doesn't charge at all"),
        ("Sadly, too small, and returned.", "too small", "Sadly, too small, and returned"),
    ],
)
def test_a_complaint_is_its_clause(text, opinion, clause):
    span = (text.index(opinion), text.index(opinion) + len(opinion)) if opinion else (0, len(text))
    assert complaint(quote(text, span, [span] * bool(opinion), named=False)).clause == clause


def test_the_products_name_is_what_reviewers_point_at_or_capitalise(embed):
    texts = ["We love this hotel, and the room.", "I booked the hotel at Grando.", "This works, set this up."] * 10
    mentions = pd.DataFrame({"term": ["hotel", "room", "works"] * 10, "topic_vector": None})
    names = product_names(mentions, pd.Series(texts), [], embed)
    assert names.terms == {"hotel", "grando"} and "The Item" in names and "room" not in names
    assert names.masked("My Grando hotels had no room") == "it it had no room"


@pytest.mark.parametrize(("commonest", "is_verdict"), [("app", True), ("sound", False)])
def test_a_bad_app_is_a_verdict_only_if_the_app_is_the_product(embed, commonest, is_verdict):
    mentions = pd.DataFrame({"term": ["app", "sound", commonest], "topic_vector": None})
    embedder = ComplaintEmbedder(embed, product_names(mentions, pd.Series(["Fine."]), [], embed), ())
    assert embedder.are_verdicts(embedder(["the app is useless", "terrible app"]).plain).tolist() == [is_verdict] * 2
