from collections import Counter
from dataclasses import replace
from itertools import combinations, pairwise, product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from absa_ray.data.records import ASPECTS, CATEGORIES, LABELS, OPINIONS, UNNAMED, WITH_OPINION, Aspect, Sentence
from absa_ray.models.base import IGNORED
from absa_ray.models.extractor.heads import UnnamedOpinions, partly_marked
from absa_ray.models.extractor.model import Extractor
from absa_ray.models.extractor.spans import (
    BEGIN,
    INSIDE,
    OUTSIDE,
    Candidate,
    non_overlapping,
    span_probabilities,
    tags_of,
)
from absa_ray.models.extractor.targets import targets_of
from absa_ray.tasks import EXTRACTION
from absa_ray.tasks.outputs import NO_HOOKS, PLAIN, stacked_logits
from absa_ray.text.parsers import NO_PARSER, with_trees
from tests import marked
from tests.tiny import loss


def plain_spans(tags, starts):
    spans = []
    for at, tag in enumerate(tags):
        if tag == INSIDE and not starts[at] and tags[at - 1] != OUTSIDE:
            spans[-1] = spans[-1][0], at + 1
        elif tag != OUTSIDE:
            spans.append((at, at + 1))
    return spans


@given(st.lists(st.sampled_from(["starts", "plain", "tied"]), max_size=4), st.integers(0, 1000))
def test_a_spans_probability_is_the_sum_over_every_tagging_that_has_it(later, seed):
    starts, tied = (np.array(["starts", *later]) == kind for kind in ("starts", "tied"))
    tags, expected = np.random.default_rng(seed).dirichlet(np.ones(3), len(starts)), Counter()
    for tagging in product(range(3), repeat=len(starts)):
        taken = []
        for tag, follows in zip(tagging, tied):
            taken.append((OUTSIDE if taken[-1] == OUTSIDE else INSIDE) if follows else tag)
        for span in plain_spans(taken, starts):
            expected[span] += tags[range(len(starts)), tagging].prod()
    [found] = span_probabilities(tags[None], starts[None], tied[None])
    assert {(first, first + extra + 1): found[first, extra] for first, extra in zip(*found.nonzero())} == pytest.approx(
        dict(expected)
    )


@given(st.lists(st.tuples(st.integers(0, 8), st.integers(1, 4), st.floats(0, 1)), max_size=8), st.floats(0, 0.9))
def test_the_chosen_spans_are_the_best_set_that_does_not_overlap(drawn, threshold):
    spans = [Candidate(first, first + length, probability) for first, length, probability in drawn]

    def apart(some):
        return all(one.last <= other.first for one, other in pairwise(some))

    def gain(some):
        return sum(span.probability - threshold for span in some)

    sets = (some for size in range(len(spans) + 1) for some in combinations(sorted(spans), size) if apart(some))
    chosen = non_overlapping(spans, threshold)
    assert apart(chosen) and gain(chosen) == pytest.approx(max(map(gain, sets)))


def test_of_nested_gold_spans_the_longest_is_tagged():
    assert tags_of([(1, 2), (1, 3), (3, 4)], 5).tolist() == [OUTSIDE, BEGIN, INSIDE, BEGIN, OUTSIDE]


def test_a_source_that_marks_only_opinionated_aspects_sees_the_rest_as_outside():
    tags = torch.tensor([[[0.2, 0.5, 0.3]]]).log()
    found = partly_marked(tags, torch.tensor([[[0.25]]]).logit()).exp()
    torch.testing.assert_close(found, torch.tensor([[[0.2 + 0.8 * 0.75, 0.5 * 0.25, 0.3 * 0.25]]]))


@pytest.mark.parametrize(
    ("complete", "heads"),
    [
        ([], set()),
        ([ASPECTS], {"aspect_tagger"}),
        ([WITH_OPINION, OPINIONS], {"aspect_tagger", "has_opinion", "opinion_tagger", "links"}),
        ([ASPECTS, UNNAMED], {"aspect_tagger", "opinion_tagger"}),
        ([CATEGORIES], {"text_categories"}),
    ],
)
def test_a_head_learns_only_where_the_source_marks_completely(parts, complete, heads):
    model = parts.model("extract")
    some = [replace(one, complete=frozenset(complete)) for one in marked.reviews()[:8]]
    loss(model, EXTRACTION.windows(with_trees(some, NO_PARSER))).backward()
    learning = {name.split(".")[0] for name, weight in model.named_parameters() if weight.grad.any()}
    assert learning == heads | {"encoder", "classifier", "aspect_category", "unnamed_opinions"}


@pytest.mark.parametrize(
    ("opinions", "complete", "expected"),  # for each sentence: whether it has a negative and a positive opinion
    [
        ([Aspect("broke", 21, 26, "negative")], [OPINIONS, UNNAMED], [[0, 1], [1, 0], [0, 0]]),
        ([Aspect("broke", 21, 26, "negative")], [OPINIONS], [[IGNORED] * 2, [1, IGNORED], [IGNORED] * 2]),
        ([Aspect("", 0, 33, "negative")], [UNNAMED], [[IGNORED, 1], [IGNORED, 0], [IGNORED, 0]]),
    ],
    ids=["complete", "partly labelled", "no words"],
)
def test_a_sentence_is_taught_only_what_its_data_says(opinions, complete, expected):
    soup = Aspect("soup", 4, 8, "positive")
    text = Sentence(
        "The soup is nice. It broke. Okay.", (soup,), opinions=tuple(opinions), complete={ASPECTS, *complete}
    )
    [window] = EXTRACTION.windows(with_trees([text], NO_PARSER))
    targets, firsts = targets_of([window], {}, ["negative", "positive"]), [0, 5, 8]
    assert targets.sentence_labels[0, firsts].tolist() == expected
    assert targets.somewhere[0, firsts, 0].tolist() == [not opinions[0].term] * 3


def test_a_sentences_odds_are_the_sum_of_its_words():
    head, words = UnnamedOpinions(4, 3), torch.randn(1, 6, 4)
    pooled = head(words, torch.tensor([[-1, 0, 0, 0, 1, 1]]))["sentence_labels"][0]
    for sentence in (slice(1, 4), slice(4, 6)):
        plain = head.evidence(words[0, sentence]).logsumexp(0)
        torch.testing.assert_close(pooled[sentence], plain.expand_as(pooled[sentence]))


def test_scoring_classifies_gold_aspects_as_predict_does_from_the_one_pass_that_extracts(parts):
    model, rows = parts.model("extract", reads="sentence"), []
    across = Sentence("Good tea. Bad soup.", (Aspect("tea. Bad", 5, 13, "neutral"), Aspect("soup", 14, 18, "negative")))
    sentences = with_trees([*marked.reviews()[:40], across], NO_PARSER)
    apart = EXTRACTION.classify(model, sentences, PLAIN, NO_HOOKS)
    model.encoder.register_forward_hook(lambda _, given, states: rows.append(len(states)))
    assert EXTRACTION.evaluator(model, sentences)().logits == pytest.approx(stacked_logits(apart, 3), abs=1e-5)
    assert sum(rows) == sum(one.text.count(".") for one in sentences) + 1


def test_a_batch_without_aspects_reaches_every_weight_as_ddp_needs(parts):
    model = parts.model("extract", sentiment="gdd")
    loss(model, EXTRACTION.windows(with_trees([Sentence("We came.", ())], NO_PARSER))).backward()
    assert all(weight.grad is not None and weight.grad.isfinite().all() for weight in model.parameters())


def test_a_conflict_aspect_teaches_its_span_and_no_label(parts):
    model, sentence = parts.model("extract"), Sentence("Good bad soup", (Aspect("soup", 9, 13, "conflict"),))
    loss(model, EXTRACTION.windows(with_trees([sentence], NO_PARSER))).backward()
    assert model.aspect_tagger.linear.bias.grad[BEGIN] < 0 and not model.classifier.weight.grad.any()


def test_a_model_that_learnt_from_single_sentences_reads_a_review_a_sentence_at_a_time(parts):
    config, texts = parts.model("extract", threshold=0.05).config, ["The soup was bad.", "The staff was great."]

    def extracted(train, *asked):
        assets = Extractor.gather(config, EXTRACTION.windows(with_trees(train, NO_PARSER)))
        model = Extractor.start(config, LABELS, assets)
        together, *apart = EXTRACTION.extract(
            model, with_trees([Sentence(text, ()) for text in (" ".join(asked), *asked)], NO_PARSER)
        )
        return [[one.aspect.confidence for part in side for one in part.aspects] for side in ([together], apart)]

    together, apart = extracted([one for one in marked.reviews() if one.text.count(".") == 1], *texts)
    assert together and together == pytest.approx(apart, abs=1e-5)
    together, apart = extracted(marked.reviews(), *texts)
    assert together != pytest.approx(apart, abs=1e-5)


def test_extracting_and_classifying_encode_each_window_once(parts):
    model, rows = parts.model("extract", threshold=0.05), []
    model.encoder.register_forward_hook(lambda _, given, states: rows.append(len(states)))
    found = EXTRACTION.extract(model, with_trees(marked.reviews()[:100], NO_PARSER))
    assert sum(rows) == 100 and sum(len(one.aspects) for one in found) > 100
