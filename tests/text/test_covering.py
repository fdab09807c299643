import pytest
from hypothesis import given
from hypothesis import strategies as st

from absa_ray.data.records import CATEGORIES, ROOT, Aspect, Category, Sentence
from absa_ray.errors import UserError
from absa_ray.text.context import WINDOW_WORDS
from absa_ray.text.covering import covering_windows, marked_windows
from absa_ray.text.parsers import NO_PARSER, choose_parser, with_trees


def by_rule(text, *aspects, **marks):
    return with_trees([Sentence(text, aspects, **marks)], NO_PARSER)[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('It\'s "fine." 3.5 at a.com!!Wow', "It " + "' s " + '" fine . " | 3 . 5 at a . com ! ! | Wow'),
        ("Pros\r\n- battery\nlife\n\nnone", "Pros | - battery life | none"),
        ("good.Bad . ok", "good . | Bad . | ok"),
        ("cafe\u0301 👍🏽 खाना", "cafe\u0301 👍🏽 खाना"),
        ("菜好。服务慢", "菜 好 。 | 服 务 慢"),
    ],
)
def test_words_and_sentences_by_rule(text, expected):
    tree = by_rule(text).tree
    words = (
        "| " * (head == ROOT and start > 0) + text[start:end] for (start, end), head in zip(tree.spans, tree.heads)
    )
    assert " ".join(words) == expected
    assert covering_windows(by_rule(text))[0].sentence_starts() == [head == ROOT for head in tree.heads]


@given(st.lists(st.sampled_from([1, 3, 20, 60, 99, 100, 101, 260]), min_size=1, max_size=6), st.booleans())
def test_each_word_belongs_to_one_window_of_bounded_size(lengths, per_sentence):
    sentence = by_rule(" ".join("a " * (length - 1) + "b." for length in lengths))
    found = covering_windows(sentence, per_sentence)
    assert [span for window in found for span in window.spans[slice(*window.own)]] == list(sentence.tree.spans)
    assert max(len(window.words) for window in found) <= WINDOW_WORDS


def test_a_long_texts_unnamed_category_is_credited_to_no_window_and_an_aspect_to_one():
    text = "We sat down there. " * 40 + "Good soup."
    soup = Aspect("soup", len(text) - 5, len(text) - 1, "positive", category="Food")
    sentence = by_rule(text, soup, categories=(Category("price"),), complete=frozenset([CATEGORIES]))
    *others, last = marked_windows(sentence, ["service"])
    assert [last.words[first:end] for first, end in last.targets] == [("soup",)]
    assert last.marks.present == (Category("Food", "positive"),)
    assert others and all(not w.targets and not w.marks.present and "price" in w.marks.undecided for w in others)


def test_no_parser_is_chosen_only_where_no_tree_is_needed():
    assert choose_parser("auto", [], needed=False) == NO_PARSER
    with pytest.raises(UserError, match="gives no trees"):
        choose_parser(NO_PARSER, [])


@given(st.text(st.characters(max_codepoint=127), max_size=40))
def test_a_word_outside_ascii_does_not_change_how_the_others_are_cut(text):
    assert by_rule(f"a {text} é").tree.spans[:-1] == by_rule(f"a {text} e").tree.spans[:-1]
