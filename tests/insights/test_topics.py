import numpy as np
import pandas as pd
import pytest
import torch

from absa_ray.data.vectors import packed
from absa_ray.errors import UserError
from absa_ray.insights.grouping import Grouping, Problem
from absa_ray.insights.grouping_file import read_grouping
from absa_ray.insights.topics import assign, place
from absa_ray.models.encoders.embedder import Embedder
from absa_ray.tasks.outputs import Topic

ANGLES = {"screen": 0, "display": 35, "show": 70, "food": 180, "pizza": 240}  # degrees; 51 is near, 75 fits


def on_a_circle(phrases):
    """Any other phrase is unlike all the rest."""
    vectors = np.zeros((len(phrases), 128))
    for row, phrase in zip(vectors, phrases):
        if phrase in ANGLES:
            row[:2] = np.cos(np.radians(ANGLES[phrase])), np.sin(np.radians(ANGLES[phrase]))
        else:
            row[2 + sum(map(ord, phrase)) % 126] = 1
    return vectors


def test_spellings_share_a_topic_under_the_commonest():
    groups = {
        "speakers": ["speakers", "speakers", "Speaker", "the speakers"],
        "setup": ["setup", "setup", "set up", "Set-Up"],
        "battery": ["battery", "battery", "batteries"],
        "lens": ["lens", "lens", "lenses"],
        "plan": ["plan", "plan"],
        "audio": ["audio", "audio", "audio quality", "Audio Quality"],
        "overall": ["up", "up", "thing", "things", "item", "the item", "works", "works"],
        "other": ["zebra", "planes"],
    }
    found = assign([term for terms in groups.values() for term in terms], on_a_circle)
    assert found == {term: topic for topic, terms in groups.items() for term in terms}


def test_near_synonyms_join_a_topic_and_do_not_chain():
    found = assign(["screen"] * 4 + ["display"] * 3 + ["show"], on_a_circle)
    assert found == {"screen": "screen", "display": "screen", "show": "other"}


def placed(mentions, grouping):
    """Each mention is a term, or "" for an unnamed opinion, and the phrase at whose angle the model puts it."""
    terms, contexts = zip(*mentions)
    frame = pd.DataFrame(
        {"term": terms, "words": [()] * len(terms), "quote": contexts, "topic_vector": packed(on_a_circle(contexts))}
    )
    return place(frame, on_a_circle, grouping, learnt=True)["topic"].tolist()


def test_one_term_joins_the_topic_of_its_context_or_none():
    mentions = [("use", "pizza"), ("use", "display"), ("use", "zebra"), ("", "pizza"), ("", "zebra")]
    assert placed(mentions, Grouping({}, ("food", "screen"))) == ["food", "screen", "other", "food", "other"]
    assert placed(mentions, Grouping({"use": "Ease"}, ("food",))) == ["Ease"] * 3 + ["food", "other"]


def test_a_term_that_spells_a_topic_is_not_taken_by_a_synonym_and_overall_may_be_renamed():
    grouping = Grouping({"screen": "Picture"}, ("display", "Verdicts"), (Topic("Verdicts", "overall"),))
    assert placed([("Display", "zebra"), ("screen", "zebra"), ("", "food")], grouping) == [
        "display",
        "Picture",
        "Verdicts",
    ]


def test_a_verdict_joins_only_a_topic_for_verdicts_however_like_another_it_is(monkeypatch):
    monkeypatch.setitem(ANGLES, "general", 20)
    monkeypatch.setitem(ANGLES, "Overall mood", 300)
    mentions = [("", "general"), ("item", "general"), ("", "show")]
    assert placed(mentions, Grouping({}, ("display", "show"))) == ["other", "other", "show"]
    assert placed(mentions, Grouping({}, ("display", "show", "Overall mood"))) == ["Overall mood"] * 2 + ["show"]


def test_an_unnamed_opinion_that_contains_a_term_needs_less_likeness_to_join_its_topic(monkeypatch):
    monkeypatch.setitem(ANGLES, "no screen at all", 70)
    assert placed([("screen", "zebra")] * 2 + [("", "no screen at all"), ("", "show")], None)[2:] == [
        "screen",
        "overall",
    ]


def test_a_description_says_what_a_name_does_not():
    assert placed([("use", "food")], Grouping({}, ("P1",))) == ["other"]
    described = Grouping({}, ("P1",), (Topic("P1", "pizza"), Topic("P1", "screen")))
    assert placed([("use", "food"), ("use", "display"), ("Screens", "zebra")], described) == ["P1"] * 3


def test_an_unnamed_opinion_joins_a_discovered_topic_only_if_it_is_close_and_is_otherwise_overall():
    mentions = [("screen", "zebra")] * 2 + [("", "display"), ("", "show")]
    assert placed(mentions, None) == ["screen", "screen", "screen", "overall"]


def test_the_users_listed_terms_overrule_likeness_and_draw_their_near_synonyms():
    listed = {"screen": "Picture", "food": "other", "glass": "Build", "glasses": "3D"}
    found = assign(["Screens", "display", "food", "pizza", "glass", "glasses"], on_a_circle, Grouping(listed))
    assert list(found.values()) == ["Picture", "Picture", "other", "Build", "3D"] and "pizza" not in found


def test_an_embedding_is_the_mean_of_its_phrase_alone(parts):
    import transformers

    phrases = ["food", "the wine list", "service", "a very slow zebra"]
    model, cut = (kind.from_pretrained(parts.encoder) for kind in (transformers.AutoModel, transformers.AutoTokenizer))
    plain = torch.cat([model(**cut(one, return_tensors="pt")).last_hidden_state.mean(1) for one in phrases]).detach()
    assert Embedder(str(parts.encoder))(phrases) == pytest.approx(
        (plain / plain.norm(dim=1)[:, None]).numpy(), abs=1e-5
    )


@pytest.mark.parametrize(
    "content",
    [
        "topic,term\nSound,bass\nsound,-3 dB\nPrice,\n",
        "\ufeffTerm;Topic;mentions\r\n bass ;Sound;4\r\n\r\n'-3 dB;Sound;1\r\n;Price\r\n;;\r\n",
        'topic\tterm\n"Sound"\tbass\nSound\t-3 dB\nPrice',
    ],
)
def test_a_grouping_as_spreadsheets_save_it(tmp_path, content):
    (tmp_path / "g.csv").write_text(content, newline="")
    assert read_grouping(tmp_path / "g.csv") == Grouping({"bass": "Sound", "-3 dB": "Sound"}, ("Price",))


def test_descriptions_are_read_beside_names_or_terms(tmp_path):
    (tmp_path / "a.csv").write_text('Topic;Description\nSound;"bass, treble"\nPrice;\n')
    (tmp_path / "b.csv").write_text("topic,term,description\nSound,bass,Low notes\nSound,treble,\n")
    assert read_grouping(tmp_path / "a.csv") == Grouping({}, ("Sound", "Price"), (Topic("Sound", "bass, treble"),))
    assert read_grouping(tmp_path / "b.csv").descriptions == (Topic("Sound", "Low notes"),)


def test_problems_are_read_with_their_examples_beside_topics_or_alone(tmp_path):
    rows = ",,Dies,9,,'-broke | it died\n,,dies,,,\n,,OVERALL,,,meh\n"
    (tmp_path / "a.csv").write_text(f"topic,term,problem,mentions,description,examples\n{rows}Sound,bass,,3,,")
    (tmp_path / "b.csv").write_text("Problem;Examples\nDies;")
    problems = Problem("Dies", ("-broke", "it died")), Problem("Dies", ("dies",)), Problem("overall", ("meh",))
    assert read_grouping(tmp_path / "a.csv") == Grouping({"bass": "Sound"}, problems=problems)
    assert read_grouping(tmp_path / "b.csv") == Grouping({}, problems=(Problem("Dies", ("Dies",)),))


def test_under_the_header_topic_a_name_may_have_commas_around_a_columns_name(tmp_path):
    (tmp_path / "a.txt").write_text("topic\nTerms, conditions\nProblems, bugs\n")
    assert read_grouping(tmp_path / "a.txt").topics == ["Terms, conditions", "Problems, bugs"]


def test_names_alone_with_or_without_a_header(tmp_path):
    (tmp_path / "a.txt").write_text("Sound\n\nBattery life \n")
    (tmp_path / "b.csv").write_text("topic,mentions\nSound,3\nBattery life,1\n")
    pd.DataFrame({"Topics": ["Sound", "Battery life"]}).to_excel(tmp_path / "c.xlsx", index=False)
    assert [read_grouping(path) for path in tmp_path.iterdir()] == [Grouping({}, ("Sound", "Battery life"))] * 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "names no topic"),
        (b"sound, price", "several names"),
        (b"topic,term\nSound,bass,treble", "row 2 has more cells"),
        (b"topic,term\n,bass", "row 2 gives 'bass' no topic"),
        (b"topic,term\nSound,bass\nFish,Bass", "under 'Sound' in row 2 and under 'Fish' in row 3"),
        (b"topic,term,descripton\nSound,bass,low", "the column 'descripton' would not be read"),
        (b"topic,term,problem\nSound,bass,buzzes", "row 2 has both a problem and a topic"),
        (b"topic,problem,examples\n,,it died", "row 2 has examples, but no problem"),
        (b"Sound\tbass", "several names"),
        (b"topic,word\nSound,bass", "the column 'word' would not be read"),
        (b"\x89PNG\x00\x81\x8d\x90\xd8", "not text in UTF-8"),
    ],
)
def test_an_unclear_grouping_is_refused(tmp_path, content, message):
    (tmp_path / "g.csv").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_grouping(tmp_path / "g.csv")
