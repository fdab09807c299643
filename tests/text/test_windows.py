import json
from itertools import accumulate

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import floyd_warshall

from absa_ray.data.records import ROOT, Aspect, Sentence, Tree
from absa_ray.text.context import WINDOW_WORDS, Contexts
from absa_ray.text.distances import neighbours, paths
from absa_ray.text.parsers import DEFAULT_PARSER, with_trees
from absa_ray.text.windows import windows
from tests.data.test_cases import CASES


def parsed(text, *spans):
    aspects = tuple(Aspect(text[start:end], start, end) for start, end in spans)
    return with_trees([Sentence(text, aspects)], DEFAULT_PARSER)[0]


def test_an_aspect_inside_a_token_takes_that_word():
    [window] = windows(parsed("The touchpad works", (9, 12), (0, 6)))
    assert (window.targets, window.aspects) == (((0, 2), (1, 2)), (1, 0))


@pytest.mark.parametrize("unit", ["The soup was really far too cold. ", "soup and rice and "])
def test_a_long_text_costs_words_in_proportion_and_loses_no_aspect(unit):
    sentence = parsed(unit * 300, *((at, at + 4) for at in range(unit.index("soup"), len(unit) * 300, len(unit))))
    found = windows(sentence)
    assert sorted(index for window in found for index in window.aspects) == list(range(300))
    assert all(window.words[first:last] == ("soup",) for window in found for first, last in window.targets)
    assert max(len(window.words) for window in found) <= WINDOW_WORDS
    assert sum(len(window.words) for window in found) <= 3 * len(sentence.tree.spans)


@given(st.lists(st.integers(1, 33) | st.integers(1, 250), min_size=1, max_size=40))
def test_a_context_holds_both_neighbours_where_they_fit_and_the_work_is_linear(lengths):
    edges = [0, *accumulate(lengths)]
    contexts = Contexts(tuple(ROOT if word in edges else word - 1 for word in range(edges[-1])))
    found = [contexts.of((word, word + 1)) for word in range(edges[-1])]
    assert all(low <= word < high <= low + WINDOW_WORDS for word, (low, high) in enumerate(found))
    for at in range(len(lengths)):
        first, last = edges[max(at - 1, 0)], edges[min(at + 2, len(lengths))]
        low, high = found[edges[at]]
        assert last - first > WINDOW_WORDS or (low <= first and last <= high)
    assert sum(high - low for low, high in set(found)) <= 5 * edges[-1]


def test_context_does_not_collapse_past_a_length():
    for line in (CASES / "opinion-in-next-sentence.jsonl").read_text().splitlines():
        [window] = windows(parsed(json.loads(line)["text"], (15, 20)))
        assert "disgusting" in window.words and len(window.words) > 80


@given(st.lists(st.integers(0, 1000), min_size=2, max_size=12))
def test_path_lengths_equal_floyd_warshall(draws):
    heads = [draw % (word + 1) - 1 for word, draw in enumerate(draws)]
    arcs = np.zeros((len(heads), len(heads)))
    for word, head in enumerate(heads):
        arcs[word, head] += head != ROOT
    expected = floyd_warshall(arcs, directed=False)[-2:].min(0)
    found = paths(neighbours(heads, ["dep"] * len(heads)), [len(heads) - 2, len(heads) - 1])
    assert [len(found[word]) if word in found else np.inf for word in range(len(heads))] == list(expected)


def test_the_words_of_one_token_share_its_text_and_its_vector(parts):
    tree = Tree("stanza:fr", ((0, 4), (5, 7), (5, 7), (8, 11)), (ROOT, 3, 3, 0), ("root", "case", "det", "nmod"))
    [window] = windows(Sentence("Goût du vin", (Aspect("vin", 8, 11),), tree))
    assert window.text_and_spans() == ("Goût du vin", list(tree.spans))
    encoder = parts.model("gdd").encoder
    [words] = encoder(encoder.collate([encoder.featurize(window)]))
    assert words[1].any() and words[1].equal(words[2])
