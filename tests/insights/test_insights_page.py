import html
from functools import partial

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from absa_ray.bundle.files import find_bundle
from absa_ray.bundle.manifest import read_manifest
from absa_ray.inference.prediction import AspectPrediction, Opinion, Prediction
from absa_ray.insights import page as pages
from absa_ray.insights.findings import analyse
from absa_ray.insights.mentions import collect
from absa_ray.insights.reviews import Export

HOSTILE = "</script><img src=x onerror=alert(1)>\"'&"


@pytest.fixture
def opened(browser):
    page, faults = browser.new_page(viewport={"width": 375, "height": 700}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog))
    page.on("request", lambda request: request.url.startswith("file:") or faults.append(request.url))
    yield lambda path: (page.goto(path.as_uri()), page)[1]
    assert not faults
    page.close()


def test_a_number_opens_the_marked_quotes_behind_it_on_a_phone(analyze, export, opened, tmp_path):
    (tmp_path / "names.txt").write_text("soup\nwaiter\npizza\nstaff\n")
    analyze(export, "--by", "Branch", "--date", "Posted", "--topics", tmp_path / "names.txt")
    page, given = opened(tmp_path / "out/insights.html"), pd.read_csv(export)

    def behind(button):
        button.click()
        cited = page.locator("dialog cite").all_inner_texts()
        marks = {mark: set(page.locator(f"dialog .{mark}").all_inner_texts()) for mark in "ao"}
        page.get_by_role("button", name="Close").click()
        assert cited and "soup" in marks["a"] and marks["o"] & {"terrible", "great"}
        return given.loc[[int(one.split()[-1]) - 2 for one in cited]]

    expect(page.locator(".negative-top h4").first).to_have_text("soup")
    complaints = pd.read_csv(tmp_path / "out/mentions.csv").query("topic == 'soup' and label == 'negative'")
    assert set(behind(page.locator(".negative-top .n").first).index + 2) <= set(complaints["row"])
    assert set(behind(page.locator("#differences .n").first)["Branch"]) == {"north"}
    assert set(behind(page.locator("#differences .n").nth(1))["Branch"]) == {"south", "=east"}
    for button, late in ((0, True), (1, False)):
        posted = pd.to_datetime(behind(page.locator("#changes .n").nth(button))["Posted"], dayfirst=True)
        assert set(posted.dt.month > 6) == {late}
    assert behind(page.locator(".trends button").nth(2))["Posted"].str.endswith("/3/2025").all()
    page.locator(".negative-top h4 a").first.click()
    expect(page.locator("#topic-0 table")).to_contain_text("▲")
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def made_up(run, terms, groups, filler):
    """A complaint about each term, with no model."""
    texts = [f"{term} is bad {filler} {at}" for at, term in enumerate(terms)]
    months = [f"{2000 + at % 26}-{1 + at % 11:02}" for at in range(len(terms))]
    rows = pd.DataFrame({"text": texts, "group": groups, "month": months, "id": None, "status": "read", "detail": ""})
    export = Export(HOSTILE, rows.assign(row=rows.index + 2), {"group": HOSTILE, "month": "day"})
    complaint = partial(AspectPrediction, start=0, label="negative", scores={"negative": 1}, confidence=1)
    predictions = (
        Prediction(text=text, aspects=[complaint(term=term, end=len(term), opinions=[Opinion(text[:9], 0, 9)])])
        for term, text in zip(terms, texts)
    )
    unlike = lambda phrases: np.eye(len(phrases), 300)  # noqa: E731
    return pages.render(analyse(*collect(export, predictions), read_manifest(find_bundle(run)), unlike))


def test_users_text_stays_text(extract_run, opened, tmp_path):
    escaped = html.escape(HOSTILE)  # a review's tags are dropped, but its entities become such characters
    (tmp_path / "page.html").write_text(made_up(extract_run, [escaped] * 4, [HOSTILE] * 4, escaped))
    page = opened(tmp_path / "page.html")
    expect(page.locator("h4").first).to_have_text(HOSTILE)
    page.locator(".word").first.click()
    expect(page.locator("dialog blockquote").first).to_contain_text(f"{HOSTILE} is bad {HOSTILE}")
    expect(page.locator("img")).to_have_count(0)


def test_the_quotes_keep_to_their_bytes_and_every_topic_keeps_some(extract_run, monkeypatch):
    monkeypatch.setattr(pages, "QUOTE_BYTES", 50_000)
    terms, groups = [f"part {at % 20} of it" for at in range(3000)], [str(at % 70) for at in range(3000)]
    data = made_up(extract_run, terms, groups, "<声>" * 30).partition('id="data">')[2].partition("</script>")[0]
    assert 40_000 < len(data.encode()) < 51_000 and all(f'[{topic},"negative",' in data for topic in range(20))
