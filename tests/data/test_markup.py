import html

import pytest
from hypothesis import given
from hypothesis import strategies as st

from absa_ray.data.spans.cleaning import clean
from absa_ray.data.spans.markup import rendered
from absa_ray.data.spans.resolve import resolve


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("isn&#039;t &amp; isn&#x27;t &amp;quot;", "isn't & isn't \""),
        ("a<br /><br>b", "a\n\nb"),
        ("<p>a</p><p>b</p>", "a\nb\n"),
        ('<a href="/x?a=1&amp;b">These</a> work', "These work"),
        ("[h1]Verdict[/h1][b]Great[/b][list][*]bad[/list]", "Verdict\nGreat\nbad\n"),
        ("a\\nb", "a\nb"),
    ],
)
def test_markup_is_rendered(text, shown):
    assert rendered(text).text == shown


@pytest.mark.parametrize(
    "text", ["<sigh> <3", "if a<b and c>d", "[Verified] R&D; AT&T", "saved in C:\\new", "price < $5 > fair"]
)
def test_what_only_looks_like_markup_stays(text):
    assert rendered(text).text == text


@given(st.lists(st.tuples(st.text("ab'&<é", min_size=1, max_size=5), st.sampled_from([" ", " <i>", "</b> ", "<br>"]))))
def test_each_word_maps_back_to_its_place_in_the_users_text(parts):
    text, places = "", []
    for word, gap in parts:
        places.append((len(text), len(text) + len(html.escape(word))))
        text += html.escape(word) + gap
    cleaned, start = clean(text), 0
    assert cleaned.text == " ".join(word for word, _ in parts)
    for (word, _), place in zip(parts, places):
        assert cleaned.original(start, start + len(word)) == place
        start += len(word) + 1


def test_a_term_is_found_through_markup_and_never_inside_a_tag():
    text = '<a href="/menu">Fish &amp; chips</a> top the menu'
    matches = resolve({"text": text, "aspects": ["fish & chips", "menu"]}).matches
    assert [list(match.spans) for match in matches] == [[(16, 32)], [(45, 49)]]
