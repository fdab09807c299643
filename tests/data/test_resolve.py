import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from absa_ray.data.schema import MAX_ASPECTS, MAX_TEXT
from absa_ray.data.spans.cleaning import clean
from absa_ray.data.spans.resolve import BadRecord, resolve


def match(text, aspect):
    return resolve({"text": text, "aspects": [aspect]}).matches[0]


@pytest.mark.parametrize(
    ("text", "aspect", "spans", "repaired"),
    [
        ("service and ice", "ice", [(12, 15)], False),
        ("service and Ice", "ice", [(12, 15)], False),
        ("Tea or tea", "tea", [(7, 10)], True),
        ("tea or tea", "tea", [(0, 3), (7, 10)], False),
        ("the touchpad", "pad", [(9, 12)], True),
        ("tea or tea", {"term": "tea", "ordinal": 1}, [(7, 10)], False),
        ("service and ice", {"term": "ice", "ordinal": 1}, [(12, 15)], False),
        ("service and ice", {"term": "ice", "ordinal": 0}, [(12, 15)], False),
        ("tea or tea", {"term": "tea", "start": 6, "end": 9}, [(7, 10)], True),
        ("tea or tea", {"term": "tea", "start": 90, "end": 93}, [(7, 10)], True),
        ("Tea now, then tea", {"term": "tea", "start": 1, "end": 4}, [(0, 3)], True),
        ("Tea or tea", {"term": "tea", "ordinal": 0}, [(7, 10)], True),
        ("price of rice or rice", {"term": "rice", "ordinal": 1}, [(9, 13)], True),
        ("price of rice or rice", {"term": "rice", "ordinal": 2}, [(17, 21)], False),
        ("the colour", {"term": "color", "start": 4, "end": 10}, [(4, 10)], True),
        ("the tea", {"start": 3, "end": 7}, [(4, 7)], True),
        ("the tea", {"start": 4, "end": 7}, [(4, 7)], False),
        ("the tea", {"start": 5, "end": 7}, [(5, 7)], True),
        ("the tea", {"start": np.int64(4), "end": np.float32(7)}, [(4, 7)], False),
        ("😀😀 The tea was great.", {"start": 9, "end": 12}, [(7, 10)], True),
        ("😀😀😀😀😀 Good tea, bad tea.", {"term": "tea", "start": 16, "end": 19}, [(11, 14)], True),
        ("😀😀😀😀😀 Good tea, bad tea.", {"term": "tea", "start": 16}, [(11, 14)], True),
        ("😀😀 Good tea, bad tea.", {"term": "tea", "start": 14, "end": 17}, [(8, 11)], True),  # bytes
        ("😀😀😀😀 tea tea", {"term": "tea", "start": 9, "end": 12}, [(9, 12)], False),
        ("I’ve been, it’s good, they’re serving fresh soup daily.", {"start": 44, "end": 49}, [(44, 48)], True),
        ("The IT desk fixed it", "IT", [(4, 6)], False),
        ("寿司很好", "寿司", [(0, 2)], False),
        ("İyi ΟΔΟΣ", "οδος", [(4, 8)], False),
        ("a NULL pointer", "NULL", [(2, 6)], False),
        ("😀 cafe\u0301 here", "café", [(2, 7)], False),
        ("  wine\u00a0li\u200bst", "wine list", [(2, 12)], False),
        ("chef’s\r\nsoup", "chef's soup", [(0, 12)], False),
        ("a.b or a*b", "a*b", [(7, 10)], False),
        ("food", "food", [(0, 4)], False),
    ],
)
def test_aspects_resolve_as_documented(text, aspect, spans, repaired):
    found = match(text, aspect)
    assert (list(found.spans), bool(found.repair), found.error) == (spans, repaired, None)


@pytest.mark.parametrize(
    "aspect", ["soup", " ", {}, {"term": "tea", "ordinal": 1}, {"term": "soup", "start": 5, "end": 99}, {"end": 3}]
)
def test_an_aspect_that_is_not_there_is_an_error(aspect):
    found = match("the tea", aspect)
    assert found.error and not found.spans


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"text": " \u200b", "aspects": []}, "empty"),
        ({"text": "a" * (MAX_TEXT + 1), "aspects": []}, "text"),
        ({"text": "a \ud83d", "aspects": ["a"]}, "text"),
        ({"text": "a", "aspects": ["a"] * (MAX_ASPECTS + 1)}, "aspects"),
        ({"text": "a " * 1000, "aspects": [{"term": "a", "note": "x" * 300}]}, "repeated for each occurrence"),
        ({"text": "a" * MAX_TEXT, "aspects": [{"term": "a" * n, "ordinal": 0} for n in range(1, 99)]}, "1,000,000"),
        ({"text": "a b", "aspects": [{"aspect": "a", "start": 2, "end": 3}]}, "name it term"),
        ({"text": "a", "aspects": [], "id": "\ud83d"}, r"^id: holds half of a character \(a lone surrogate\)$"),
        ({"text": "a " * (MAX_ASPECTS + 1), "aspects": ["a"]}, "limit"),
        (
            {
                "text": "a b",
                "aspects": [],
                "tree": {"parser": "spacy", "spans": [[0, 1]], "heads": [-1], "relations": ["x"]},
            },
            "cover",
        ),
    ],
)
def test_bad_records_are_refused(record, message):
    with pytest.raises(BadRecord, match=message):
        resolve(record)


@given(st.text())
def test_the_clean_text_maps_back_in_order(text):
    cleaned = clean(text)
    assert len(cleaned.text) == len(cleaned.starts) and list(cleaned.starts) == sorted(cleaned.starts)
    assert all(0 <= start < end <= len(text) for start, end in zip(cleaned.starts, cleaned.ends))


@given(st.text("aéñüç한글 ’"))
def test_composed_and_decomposed_texts_clean_alike(text):
    assert clean(unicodedata.normalize("NFD", text)).text == clean(text).text
