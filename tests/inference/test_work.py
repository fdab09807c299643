"""Work is counted, not timed: benchmarks/scaling.py has the seconds."""

import unicodedata
from contextlib import contextmanager
from unittest.mock import patch

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import absa_ray
from absa_ray.data.spans.cleaning import clean
from absa_ray.models.private_ops import use_onednn
from absa_ray.text.parsers import DEFAULT_PARSER, load_parser
from absa_ray.text.passages import CHARACTERS_AT_ONCE, LONGEST_PASSAGE, LONGEST_RUN, passages
from tests.processes import Command

UNITS = st.text(st.sampled_from('!("😀a .-寿。\u0301\u0316\u200b'), min_size=1, max_size=4)


@pytest.fixture(scope="module")
def predictor(gdd_run):
    return absa_ray.load(gdd_run)


@contextmanager
def counted(predictor):
    """The characters that the tokenizer's affix searches and normalising read, and each batch's size."""
    work = {"characters": 0, "parsed": [], "tokens": [], "cells": []}
    parser, model = load_parser(DEFAULT_PARSER), predictor.model
    tokenizer, parse, forward, normalize = (
        parser._pipeline.tokenizer,
        parser.parse,
        model.forward,
        unicodedata.normalize,
    )
    search = tokenizer.suffix_search

    def searching(text):
        work["characters"] += len(text)
        return search(text)

    def normalizing(form, text):
        work["characters"] += len(text) ** 2  # it sorts the marks by insertion
        return normalize(form, text)

    def parsing(texts):
        work["parsed"].append(sum(map(len, texts)))
        return parse(texts)

    def forwarding(batch, explain):
        work["tokens"].append(len(batch.tokens.ids))
        work["cells"].append(len(batch.aspect) * batch.distance.shape[1])
        return forward(batch, explain)

    tokenizer.suffix_search = searching
    try:
        with patch.object(parser, "parse", parsing), patch.object(model, "forward", forwarding):  # noqa: SIM117
            with patch("unicodedata.normalize", normalizing):
                yield work
    finally:
        tokenizer.suffix_search = search


@settings(max_examples=12)
@given(UNITS)
@example("!")
@example("😀")
@example("(")
@example("\u0301\u0316")
def test_work_is_linear_in_any_characters(predictor, unit):
    text = "Great soup" + (unit * 4000)[:4000]
    with counted(predictor) as work:
        assert "label" in predictor.predict(text, [{"start": 0, "end": 5}])["aspects"][0]
    assert 0 < work["characters"] <= 2 * LONGEST_RUN * len(text)  # quadratic work would be five times that, or more


def test_batches_are_bounded_whatever_the_texts_and_their_aspects(predictor):
    long_words = " ".join(f"{at}" + "x1" * 18 for at in range(900))
    records = [{"text": long_words, "aspects": [{"start": at, "end": at + 3} for at in range(0, 33_000, 400)]}]
    records += [{"text": "a ! " * 600, "aspects": [{"start": at, "end": at + 1999} for at in range(0, 160, 4)]}]
    with counted(predictor) as work:
        answers = predictor.predict_batch(records)
    assert all("label" in aspect for answer in answers for aspect in answer["aspects"])
    assert max(work["parsed"]) <= CHARACTERS_AT_ONCE < sum(work["parsed"])
    assert max(work["tokens"]) < 6000 < sum(work["tokens"]) and max(work["cells"]) <= 100 * 200 < sum(work["cells"])


@given(st.lists(st.tuples(UNITS, st.integers(1, 900)), max_size=8))
def test_passages_are_bounded_and_lose_nothing(runs):
    text = clean("".join(unit * times for unit, times in runs)).text
    parts = [text[start:end] for start, end in passages(text)]
    assert "".join(parts).replace(" ", "") == text.replace(" ", "")
    assert all(part == part.strip(" ") and 0 < len(part) <= LONGEST_PASSAGE for part in parts)
    assert all(len(run) <= LONGEST_RUN for part in parts for run in part.split(" "))
    assert len(parts) <= 1 + 3 * len(text) // LONGEST_RUN


def test_a_passage_ends_with_a_sentence():
    text = "The soup, I say, was cold. " * 200
    assert {text[end - 5 : end] for _, end in passages(text.strip())} == {"cold."}


_MANY_SHAPES = """
import sys, torch, absa_ray
from absa_ray.models.private_ops import onednn_linear
absa_ray.load(sys.argv[1])
for rows in [999, 999, *range(1, 300), 999]:
    onednn_linear(torch.zeros(rows, 7), torch.zeros(5, 7))
"""


@pytest.mark.skipif(not use_onednn(), reason="needs AVX-512")
def test_a_process_that_predicts_forgets_the_kernels_of_old_shapes(gdd_run, monkeypatch):
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        monkeypatch.delenv(name, raising=False)
    output = Command("-c", _MANY_SHAPES, gdd_run, env={"ONEDNN_VERBOSE": "profile_create"}).finish()
    assert sum("create:cache_miss" in line and "mb999" in line for line in output.splitlines()) == 2
