import json

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from absa_ray.data import readers
from absa_ray.data.dataset import ReadOptions, read_dataset
from absa_ray.data.readers.rows import Row
from absa_ray.errors import UserError

TEXT = "Great food, slow service."
EXPECTED = [(TEXT, [("food", 6, 10, "positive"), ("service", 17, 24, "negative")])]
ROWS = [{"text": TEXT, "aspect": "food", "label": "positive"}, {"text": TEXT, "aspect": "service", "label": "negative"}]
CSV = f'text,aspect,label\n"{TEXT}",food,positive\n"{TEXT}",service,negative\n'
RECORD = {"text": TEXT, "aspects": [{"term": row["aspect"], "label": row["label"]} for row in ROWS]}

FILES = {
    "plain.csv": CSV,
    "windows.csv": "\ufeff" + CSV.replace("\n", "\r\n"),
    "titled.csv": "Reviews of May\n\n" + CSV + ",,\n",
    "semicolons.csv": "sep=;\n Sentence ;Aspect Term;POLARITY;from;to\n"
    f"{TEXT};food;Pos;6;10\n{TEXT};service;NEG;17.0;24\n",
    "signed.tsv": f"review\ttarget\tsentiment\n{TEXT}\tfood\t+1\n{TEXT} \tservice\t-1.0\n",
    "numpy.csv": f"text;term;label;start;end\n{TEXT};food;pos;6.000e+00;1.000e+01\n{TEXT};service;neg;1.7E1;2.4E+01\n",
    "setfit.csv": f'text,span,label,ordinal\n"{TEXT}",food,positive,0\n"{TEXT}",service,negative,0\n',
    "records.jsonl": json.dumps(RECORD) + "\n\n",
    "rows.jsonl": "\n".join(map(json.dumps, ROWS)),
    "rows.json": json.dumps(ROWS, indent=2),
    "by-index.json": json.dumps(
        {at: {"sentence": TEXT, "term": row["aspect"], "label": row["label"]} for at, row in enumerate(ROWS)}
    ),
    "request.json": json.dumps({"inputs": [RECORD]}),
    "2014.xml": f"""<sentences><sentence id="1"><text>{TEXT}</text><aspectTerms>
        <aspectTerm term="food" polarity="positive" from="6" to="10"/>
        <aspectTerm term="slow" polarity="conflict" from="12" to="16"/>
        <aspectTerm term="service" polarity="negative" from="17" to="24"/></aspectTerms></sentence></sentences>""",
    "2016.xml": f"""<Reviews><Review><sentences><sentence><text>{TEXT}</text><Opinions>
        <Opinion target="food" category="FOOD#QUALITY" polarity="positive" from="6" to="10"/>
        <Opinion target="NULL" category="RESTAURANT#GENERAL" polarity="positive" from="0" to="0"/>
        <Opinion target="service" polarity="negative" from="17" to="24"/>
        </Opinions></sentence></sentences></Review></Reviews>""",
    "three.raw": "Great $T$, slow service.\nfood\n1\n\nGreat food, slow $T$.\nservice\n-1\n",
    "inline.txt": "Great [B-ASP]food[E-ASP], slow [B-ASP]service[E-ASP]. $LABEL$ Positive, Negative\n",
}


def read_aspects(path, **options):
    dataset = read_dataset(str(path), ReadOptions(**options)).for_classification()
    dataset.require_valid(skip_invalid=False)
    return [(s.text, [(a.term, a.start, a.end, a.label) for a in s.aspects]) for s in dataset.sentences]


@pytest.fixture
def file(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", FILES)
def test_every_text_format_gives_the_same_sentence(file, name):
    assert read_aspects(file(name, FILES[name])) == EXPECTED


def test_workbooks_and_parquet_give_the_same_sentence(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Reviews")
    for row in (["Export"], [], list(ROWS[0]), *(list(row.values()) for row in ROWS)):
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), tmp_path / "flat.parquet")
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([RECORD]), tmp_path / "nested.parquet")
    for name in ("a.xlsx", "flat.parquet", "nested.parquet"):
        assert read_aspects(tmp_path / name) == EXPECTED


@pytest.mark.parametrize("name", ["a.mine", "a.txt"])
def test_a_new_format_needs_one_entry_and_is_recognised_by_suffix_or_marker(file, monkeypatch, name):
    def read_mine(path, columns):
        yield Row(1, json.loads(path.read_text().removeprefix("%MINE")))

    monkeypatch.setattr(readers, "FORMATS", (*readers.FORMATS, readers.FileFormat(read_mine, (".mine",), "%MINE")))
    assert read_aspects(file(name, "%MINE" * (name == "a.txt") + json.dumps(RECORD))) == EXPECTED


def test_other_column_names_need_the_option(file):
    path = file("a.csv", CSV.replace("text,aspect,label", "Body,Topic,Mood"))
    with pytest.raises(UserError, match="--columns"):
        read_aspects(path)
    assert read_aspects(path, columns="text=body,term=Topic,label=Mood") == EXPECTED


@pytest.mark.parametrize("option", ["0=negative,1=positive", "neg,pos"])
def test_zero_and_one_in_a_table_need_the_option(file, option):
    path = file("a.csv", CSV.replace("positive", "1").replace("negative", "0"))
    with pytest.raises(UserError, match=r"ambiguous.*--labels"):
        read_aspects(path)
    assert read_aspects(path, labels=option) == EXPECTED


def test_one_is_positive_where_the_format_says_so_and_the_first_mark_is_the_aspect(file):
    assert read_aspects(file("a.raw", "$T$ and $T$\ntea\n1\n")) == [("tea and tea", [("tea", 0, 3, "positive")])]


def test_unquoted_tsv_keeps_its_quotes(file):
    [(text, _)] = read_aspects(file("a.tsv", 'text\tterm\tlabel\n"Great" food\tfood\tpos\n'))
    assert text == '"Great" food'


def test_arts_variants_stay_apart(file):
    row = {"sentence": TEXT, "term": "food", "polarity": "positive", "id": "7", "from": 6, "to": 10}
    sentences = read_dataset(str(file("a.json", json.dumps({"7": row, "7_adv1": row})))).sentences
    assert [(sentence.id, sentence.variant_of) for sentence in sentences] == [("7", "7"), ("7_adv1", "7")]


def test_supplied_trees_are_kept_and_name_their_parser(file):
    aspects = [{"term": ["food"], "from": 0, "to": 1, "polarity": "positive"}]
    row = {"token": ["Great", "food"], "head": [2, 0], "deprel": ["amod", "root"], "aspects": aspects}
    dataset = read_dataset(str(file("a.json", json.dumps([row]))))
    [sentence] = dataset.sentences
    assert (sentence.tree.parser, sentence.tree.heads, sentence.aspects[0].start) == ("stanza:en", (1, -1), 6)
    assert [problem.kind for problem in dataset.problems] == ["repair"]


def test_an_unclosed_quote_invalidates_only_its_row(file):
    rows = '"Best soup,soup,pos\nHot tea,tea,pos\n"Cold\ntea",tea,neg\n"Bad pie,pie,neg\nOld jam,jam,neg'
    dataset = read_dataset(str(file("a.csv", f"text,aspect,label\n{rows}")))
    assert [sentence.text for sentence in dataset.sentences] == ["Hot tea", "Cold\ntea", "Old jam"]
    assert ([problem.line for problem in dataset.problems], dataset.files["all"].lines) == ([2, 6], [3, 4, 7])


def test_a_folder_named_like_built_in_data_is_pointed_out(tmp_path, monkeypatch, caplog):
    (tmp_path / "sample").mkdir()
    monkeypatch.chdir(tmp_path)
    assert read_dataset("sample").sentences and "./sample" in caplog.text


ORDINALS = "text,span,label,ordinal\n{0},{1},pos,0\n{0},{1},neg,1\n"
BOMB = '<!DOCTYPE a [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]><sentences>&b;</sentences>'
EXTERNAL = '<!DOCTYPE a [<!ENTITY a SYSTEM "other.txt">]><sentences>&a;</sentences>'


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xml", BOMB, "entities"),
        ("a.xml", EXTERNAL, "entities"),
        ("a.xml", "<a>" * 100 + "</a>" * 100, "nested deeper"),
        ("a.xml", "<sentences>\n<sentence></sentences>", "line 2"),
        ("a.json", "[" * 100_000, "nested deeper"),
        ("a.json", "[" * 40 + "]" * 40, "nested deeper"),
        ("a.json", '{"text": "a", "text": "b"}', "occurs twice"),
        ("a.csv", b"\x89PNG\r\n\x1a\n\x00\x81\x8d\x90\xd8", "UTF-8"),
        ("a.csv", CSV.replace("label", "review"), "could each be the text"),
        ("a.csv", CSV + "Nice tea, really,tea,positive\n", r"a.csv:4: the row has 4 cells"),
        ("a.csv", CSV + '"Nice tea,tea,positive\n', r"a.csv:4: a quote"),
        ("a.csv", CSV + "Nice tea,tea,great\n", r"a.csv:4: 'great' is not"),
        ("a.csv", CSV + "tea or tea,tea,neutral\n", r"a.csv:4: 'tea' occurs 2 times"),
        ("a.csv", CSV + ",tea,neutral\n", r"a.csv:4: the text is empty"),
        ("a.csv", ORDINALS.format("price of rice or rice", "rice"), r"a.csv:3: two ordinals"),
        ("a.csv", ORDINALS.format("Tea or tea", "tea"), r"a.csv:3: ordinal 1 .* own case"),
        ("a.csv", "", "no records"),
        ("a.csv", "Title\ntext,aspect,label\n", "no records; passed over a row above the header"),
        ("a.xlsx", "not a zip", "not an xlsx"),
        ("a.parquet.gz", "not parquet", "Unpack"),
        ("a.parquet", "not parquet", "not a Parquet"),
        ("a.jsonl", json.dumps(RECORD) + "\n{broken\n", r"a.jsonl:2: this is not valid JSON"),
        ("a.raw", "$T$ is hot\n$T$ is cold\ntea\n1\n", r"a.raw:1: expected three lines"),
        ("a.txt", "[B-ASP]tea is hot $LABEL$ Positive", "needs its"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files_name_their_fault(file, name, content, message):
    with pytest.raises(UserError, match=message):
        read_aspects(file(name, content))
