import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import stats

import absa_ray
from absa_ray import api
from absa_ray.data.topic_sheets import read_topic_sheet
from absa_ray.errors import UserError
from absa_ray.insights.checked import corrected_share

TOPICS = ["soup", "waiter", "pizza", "staff"]
HEADER = "text,checked,topic: price,topic: reviews,suggested_by,drawn\n"


def in_scope(has, scope=True):
    return np.stack(np.broadcast_arrays(has, scope), 1).astype(float)


@pytest.mark.parametrize(
    ("share", "recall", "false_alarms", "narrower"), [(0.3, 0.9, 0.05, 0.65), (0.02, 0.5, 0.01, 1), (0.2, 0.3, 0.3, 1)]
)
def test_corrected_intervals_cover_the_true_share_and_are_no_wider(share, recall, false_alarms, narrower):
    rng = np.random.default_rng(0)
    true = rng.random(3000) < share
    heard = rng.random(3000) < np.where(true, recall, false_alarms)
    draws = [rng.choice(3000, 200, replace=False) for _ in range(300)]
    found = np.array([corrected_share(in_scope(true[at]), in_scope(heard), at) for at in draws])
    alone = [np.ptp(stats.binomtest(int(true[at].sum()), 200).proportion_ci(method="wilson")) for at in draws]
    assert np.mean((found[:, 1] <= true.mean()) & (true.mean() <= found[:, 2])) > 0.91
    assert np.mean(found[:, 2] - found[:, 1]) <= narrower * np.mean(alone)
    assert found[:, 0].mean() == pytest.approx(true.mean(), abs=0.004)


def test_a_share_of_the_reviews_about_a_topic_is_covered_too():
    rng = np.random.default_rng(0)
    about, negative, found, right = rng.random((4, 3000)) < np.array([[0.3], [0.4], [0.7], [0.85]])
    true, heard = in_scope(about & negative, about), in_scope(about & found & (negative == right), about & found)
    shares = [corrected_share(true[at], heard, at) for at in (rng.choice(3000, 200, replace=False) for _ in range(300))]
    assert np.mean([one.low <= negative[about].mean() <= one.high for one in shares]) > 0.91


@pytest.mark.parametrize(
    "content",
    [
        f'{HEADER}"Dear, fine",x,negative,mixed,m,d\nSkipped,,positive,,m,d\nNothing,x,,,m,d',
        "\ufeffMy sample\r\n\r\nNotes;Topic:price;Checked;TEXT;topic : reviews;drawn\r\n"
        ";NEG ;✓;Dear, fine;Negative / positive;D\r\n"
        ";;no;Skipped;;d\r\n;none;TRUE;Nothing;;d\r\n;;;;;\r\n",
    ],
)
def test_a_sheet_as_people_fill_it_in(tmp_path, content):
    (tmp_path / "s.csv").write_text(content, newline="")
    sheet = read_topic_sheet(tmp_path / "s.csv")
    labels = {("price", "negative"), ("reviews", "negative"), ("reviews", "positive")}
    assert [one[1:] for one in sheet.rows] == [("Dear, fine", labels, "d"), ("Nothing", set(), "d")]
    assert (sheet.topics, sheet.skipped) == (["price", "reviews"], 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{HEADER}Dear,x,-,,m,d", "row 2: '-' under 'price' is no label"),
        (f"{HEADER}Dear,maybe,,,m,d", "row 2: checked is 'maybe'"),
        (f"{HEADER}Dear,,negative,,m,d", "no row is checked"),
        ("text,topic: a\nDear,", "'checked' is missing"),
        ("text,checked,topic: a,topic: A\nDear,x,,", "a name of its own"),
        ("text,term,label,checked\nDear,,negative,x", "no column such as 'topic: price'"),
    ],
)
def test_an_unclear_sheet_is_refused(tmp_path, content, message):
    (tmp_path / "s.csv").write_text(content)
    with pytest.raises(UserError, match=message):
        read_topic_sheet(tmp_path / "s.csv")


@pytest.fixture(scope="module")
def sheet(extract_run, export, tmp_path_factory):
    """A random sheet, as the model filled it in."""
    folder = tmp_path_factory.mktemp("sheet")
    (folder / "names.txt").write_text("\n".join(TOPICS))
    [out] = api.suggest(extract_run, export, folder / "s.xlsx", rows=150, topics=folder / "names.txt", random=True)
    return out


def saved(table, path):
    table.to_excel(path, index=False)
    return path


def test_the_sheet_is_filled_in_as_analyze_hears_and_corrects_a_share_that_it_gets_wrong(
    analyze, export, sheet, tmp_path
):
    assert openpyxl.load_workbook(sheet).worksheets[0].data_validations.count == len(TOPICS)
    table, given = pd.read_excel(sheet).assign(checked="x"), pd.read_csv(export)
    status, terminal, _ = analyze(export, "--checked", saved(table, tmp_path / "same.xlsx"), "--by", "Branch")
    assert status == 0 and "were right (100%), and it missed 0 of" in terminal
    soup = pd.read_csv(tmp_path / "out/topics.csv", index_col="topic").loc["soup"]
    assert soup["checked_complaining"] == pytest.approx(soup["negative"] / 600, abs=0.01)

    in_north = table["text"].map(given.set_index("Review")["Branch"]) == "north"
    table["topic: soup"] = np.where(in_north, "negative", "")
    analyze(export, "--checked", saved(table, tmp_path / "north.xlsx"))
    soup = pd.read_csv(tmp_path / "out/topics.csv", index_col="topic").loc["soup"]
    low, high = soup[["checked_complaining_low", "checked_complaining_high"]]
    assert low < (given["Branch"] == "north").mean() < high < soup["negative"] / 600
    assert "corrected by 150 checked reviews" in (tmp_path / "out/insights.html").read_text()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.assign(drawn=None), "was not drawn at random"),
        (lambda table: table.assign(drawn="at random from 5 reviews (abc)"), "only the export that it was drawn from"),
        (lambda table: table.head(5), "Check 20 or more"),
        (lambda table: table.assign(text=table["text"] + " More."), "row 2 is not in the export"),
        (lambda table: pd.concat([table, table.head(1)]), "row 152 repeats an earlier row"),
        (lambda table: table.assign(**{"topic: wine": None}), "has the topic 'wine', and --topics has not"),
    ],
)
def test_a_sheet_that_would_mislead_is_refused(analyze, export, sheet, tmp_path, change, message):
    changed = saved(change(pd.read_excel(sheet).assign(checked="x")), tmp_path / "s.xlsx")
    status, _, error = analyze(export, "--checked", changed, "--topics", sheet.parent / "names.txt")
    assert status == 2 and message in error


def test_a_sheet_teaches_topics_that_no_name_reveals_and_changes_no_weight(cli, extract_run, export, sheet, tmp_path):
    table = pd.read_excel(sheet).assign(checked="x")
    table.columns = [f"topic: T{TOPICS.index(name[7:])}" if name.startswith("topic") else name for name in table]
    coded, out = saved(table, tmp_path / "coded.xlsx"), tmp_path / "learnt"
    status, terminal, _ = cli("train", "--init", extract_run, "--data", coded, "--out", out)
    assert status == 0 and "5-fold cross-validation" in terminal
    parent, model = absa_ray.load(extract_run), absa_ray.load(out)
    assert model.manifest.files == parent.manifest.files and model.manifest.id != parent.manifest.id

    def topics(one):
        texts, names = (f"The {term} was bad." for term in TOPICS), list(model.manifest.topics)
        return [one.predict(text, topics=names)["aspects"][0]["topic"] for text in texts]

    assert topics(model) == ["T0", "T1", "T2", "T3"] != topics(parent)
    status, terminal, _ = cli("analyze", out, export, "--checked", coded, "--out", tmp_path / "out")
    assert status == 0 and "has learnt from these 150 checked reviews" in terminal
    assert set(pd.read_csv(tmp_path / "out/mentions.csv").query("term == 'soup'")["topic"]) == {"T0"}

    for flags, message in (
        (["--init", extract_run, "--data", "sample"], "cannot be pooled"),
        (["--init", extract_run, "--seed", 0], "Leave out the seed"),
        (["--init", out, "--out", out], "holds the model of --init"),
        ([], "this sheet labels topics, and no aspects"),
    ):
        status, _, error = cli("train", "--data", coded, *flags)
        assert status == 2 and message in error
