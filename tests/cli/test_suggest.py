import json
import random
from xml.etree import ElementTree

import openpyxl
import pandas as pd
import pytest

import absa_ray
from absa_ray.data.dataset import ReadOptions, read_dataset
from absa_ray.data.records import ASPECTS, LABELS, UNNAMED, Sentence, SoftTag
from absa_ray.errors import UserError
from absa_ray.labelling.selection import choose, doubts
from tests import marked

NEW = [
    "=1+1 The soup was bad but the soup was great.",
    "😀 The pizza was great and the waiter was terrible!",
    "We came home.",
    "The staff was fine, said Zoë.",
]


@pytest.fixture
def reviews(extract_run, tmp_path):
    manifest = absa_ray.load(extract_run).manifest
    trained = next(one for one, seen in zip(marked.reviews(), manifest.seen(marked.reviews())) if seen)
    (tmp_path / "reviews.txt").write_text("\n".join([trained.text.lower(), *NEW, NEW[0].upper()]))
    return tmp_path / "reviews.txt"


def marks(sentences):
    return {one.text: [(a.start, a.end, a.label) for a in one.aspects] for one in sentences}


def extracted(run):
    predictions = absa_ray.load(run).predict_batch([{"text": text} for text in NEW])
    return {one["text"]: [(a["start"], a["end"], a["label"]) for a in one["aspects"]] for one in predictions}


def test_a_workbook_trains_as_it_comes_back_with_its_checked_rows_alone(cli, extract_run, reviews, tmp_path):
    out = tmp_path / "check.xlsx"
    assert "Only 4 reviews" in cli("suggest", extract_run, reviews, "--rows", 9, "--out", out)[2]
    assert "somebody's work" in cli("suggest", extract_run, reviews, "--out", out)[2]
    with pytest.raises(UserError, match="no row is checked"):
        read_dataset(str(out))

    book = openpyxl.load_workbook(out)
    header, *cells = book.worksheets[0].iter_rows()
    rows = [{name.value: cell for name, cell in zip(header, row)} for row in cells]
    assert {row["text"].data_type for row in rows} == {"s"} and book.worksheets[0].data_validations.count == 1
    for row, mark in zip(rows, ["x", " X", True, 1, "✔️", "yes"] * 2):
        row["checked"].value = mark
    book.save(out)
    data, wanted = read_dataset(str(out)), extracted(extract_run)
    assert marks(data.sentences) == wanted and len(wanted[NEW[0]]) == len(wanted[NEW[1]]) == 2
    assert {problem.severity for problem in data.problems} == {"note"}

    of = {text: [row for row in rows if row["text"].value == text] for text in NEW}
    of[NEW[0]][0]["term"].value = None
    of[NEW[1]][0]["checked"].value, of[NEW[1]][1]["label"].value = None, "Neutral"
    of[NEW[2]][0]["checked"].value = False
    of[NEW[3]][0]["checked"].value = "maybe"
    book.save(out)
    data = read_dataset(str(out))
    assert marks(data.sentences) == {NEW[0]: wanted[NEW[0]][1:], NEW[1]: [(*wanted[NEW[1]][1][:2], "neutral")]}
    assert {one.text: ASPECTS in one.complete for one in data.sentences} == {NEW[0]: True, NEW[1]: False}
    assert [one.message for one in data.problems if one.severity == "error"] == [
        "checked is 'maybe'; write x, or leave the cell empty"
    ]
    assert "no review left" in cli("suggest", extract_run, reviews, "--skip", out, "--out", tmp_path / "b.xlsx")[2]


def test_label_studios_tasks_count_once_they_are_submitted(cli, extract_run, reviews, tmp_path):
    cli("suggest", extract_run, reviews, "--out", out := tmp_path / "tasks.json")
    assert tuple(one.get("value") for one in ElementTree.parse(tmp_path / "tasks.xml").iter("Label"))[:4] == (
        *LABELS,
        "opinion: negative",
    )
    tasks = json.loads(out.read_text())
    for task in tasks:
        task["annotations"] = task["predictions"] * (task["data"]["text"] != NEW[3])
    out.write_text(json.dumps(tasks))
    assert marks(read_dataset(str(out)).sentences) == {
        text: one for text, one in extracted(extract_run).items() if text != NEW[3]
    }


@pytest.mark.parametrize("name", ["check.xlsx", "check.json"])
def test_unnamed_opinions_come_back_with_their_words(cli, extract_run, tmp_path, name):
    texts = ["We said never again. The soup was fine. We said never again.", f"{marked.COSTLY} The soup was great"]
    (tmp_path / "reviews.txt").write_text("\n".join(texts))
    cli("suggest", extract_run, tmp_path / "reviews.txt", "--out", out := tmp_path / name)
    if name.endswith("json"):
        out.write_text(
            json.dumps([task | {"annotations": task["predictions"]} for task in json.loads(out.read_text())])
        )
    else:
        book = openpyxl.load_workbook(out)
        for row in list(book.worksheets[0].iter_rows())[1:]:
            row[3].value = "x"
        book.save(out)
    data = read_dataset(str(out))
    assert {one.text: [(o.term, o.start, o.label) for o in one.opinions] for one in data.sentences} == {
        texts[0]: [("never again", 8, "negative"), ("never again", 48, "negative")],
        texts[1]: [(marked.COSTLY, 0, "negative")],
    }
    assert {one.complete for one in data.sentences} == {frozenset([ASPECTS, UNNAMED])}  # no aspect's opinion is shown


def test_a_sheet_counts_all_unnamed_opinions_only_if_it_asked_for_them_and_a_cleared_label_removes_one(tmp_path):
    rows = ["Bad soup,soup,negative,x,m,", "It broke,,negative,x,m,broke", "It came,,,x,m,came"]
    (tmp_path / "new.csv").write_text("\n".join(["text,term,label,checked,suggested_by,opinion", *rows]))
    (tmp_path / "old.csv").write_text((tmp_path / "new.csv").read_text().replace(",opinion", ",note"))
    new, old = (read_dataset(str(tmp_path / name)).sentences for name in ("new.csv", "old.csv"))
    assert [[one.term for one in text.opinions] for text in new] == [[], ["broke"], []]
    assert [[one.term for one in text.opinions] for text in old] == [[], ["It broke"], []]
    assert all(UNNAMED in one.complete for one in new) and not any(UNNAMED in one.complete for one in old)


def test_a_classifier_fills_in_the_named_aspects(cli, dmmn_run, tmp_path):
    (tmp_path / "a.csv").write_text("id,text,aspect\n7,odd zebra and odd gnu,zebra\n7,odd zebra and odd gnu,gnu\n")
    cli("suggest", dmmn_run, tmp_path / "a.csv", "--out", tmp_path / "a.xlsx")
    rows = list(openpyxl.load_workbook(tmp_path / "a.xlsx").worksheets[0].values)[1:]
    prediction = absa_ray.load(dmmn_run).predict("odd zebra and odd gnu", ["zebra", "gnu"])
    assert [(row[0], *row[2:4]) for row in rows] == [("7", one["term"], one["label"]) for one in prediction["aspects"]]


def test_another_files_column_of_that_name_drops_rows_only_when_asked_to(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "text,term,label,Checked\nfine food,food,positive,x\nbad food,food,negative,\n"
    )
    data = read_dataset(str(path))
    assert len(data.sentences) == 2 and "--columns checked=" in data.problems[0].message
    assert len(read_dataset(str(path), ReadOptions("checked=checked")).sentences) == 1


def test_a_sheet_of_ones_own_loses_no_checked_row(tmp_path):
    (path := tmp_path / "a.csv").write_text("text,term,start,end,label,Done\nBad soup,,4,8,negative,x\n")
    assert marks(read_dataset(str(path), ReadOptions("checked=Done")).sentences) == {"Bad soup": [(4, 8, "negative")]}


@pytest.mark.parametrize(
    "columns, more", [(None, {"suggested_by": "a", "checked?": "x"}), ("checked=Dnoe", {"Done": "x"})]
)
def test_rows_without_the_column_that_checks_them_are_no_labels(tmp_path, columns, more):
    (path := tmp_path / "a.jsonl").write_text(json.dumps({"text": "Bad soup", "term": "soup", "label": "neg"} | more))
    with pytest.raises(UserError, match="no row is checked"):
        read_dataset(str(path), ReadOptions(columns))


def test_a_skipped_file_may_have_the_exports_columns_or_a_sheets(cli, extract_run, tmp_path):
    for name, lines in {"all": ["Body", *NEW[1:3], "Hi"], "a": ["Body", NEW[1]], "b": ["text", NEW[2]]}.items():
        (tmp_path / f"{name}.csv").write_text("\n".join(lines))
    skipped = "--skip", tmp_path / "a.csv", "--skip", tmp_path / "b.csv", "--columns", "text=Body"
    cli("suggest", extract_run, tmp_path / "all.csv", *skipped, "--out", out := tmp_path / "tasks.json")
    assert [json.loads(line)["text"] for line in cli("data", "convert", out)[1].splitlines()] == ["Hi"]


def doubting(**chances):
    text = " ".join(chances)
    return Sentence(
        text, (), soft_tags=tuple(SoftTag(text.index(w), text.index(w) + len(w), p, 0) for w, p in chances.items())
    )


def test_a_doubt_that_is_covered_gives_way_to_a_new_one():
    sure, doubt, again, other = doubting(a=0.99), doubting(b=0.5), doubting(B=0.45), doubting(c=0.3)
    assert choose([sure, again, other, doubt], 3) == [doubt, other, again]


def test_the_lazy_choice_is_the_plain_greedy_one():
    rng = random.Random(0)
    left = [doubting(**{word: rng.random() for word in rng.sample("abcdefgh", rng.randint(1, 4))}) for _ in range(40)]
    fast, plain = choose(left, 15), []

    def worth(one):
        chances = (p * 0.5 ** sum(doubt in doubts(other) for other in plain) for doubt, p in doubts(one).items())
        return sum(chances) / (len(one.text) + 75)

    for _ in range(15):
        plain.append(max((one for one in left if one not in plain), key=worth))
    assert fast == plain


def test_every_second_suggestion_is_a_low_rating_in_which_no_complaint_was_heard(cli, extract_run, tmp_path):
    unheard = [f"The {term} was great!" for term in marked.TERMS]
    heard = [f"The {term} was {word}!!" for term in marked.TERMS for word in marked.WORDS]
    table = pd.DataFrame({"text": heard + unheard, "stars": [1 if "bad" in one else 5 for one in heard] + [2] * 5})
    table.to_csv(tmp_path / "in.csv", index=False)
    assert cli("suggest", extract_run, tmp_path / "in.csv", "--rows", 8, "--out", tmp_path / "out.xlsx")[0] == 0
    chosen = pd.read_excel(tmp_path / "out.xlsx")["text"].drop_duplicates()
    assert chosen.isin(unheard).tolist() == [True, False] * 4
