import html
import re
import zlib
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from absa_ray import api
from absa_ray.bundle.files import find_bundle
from absa_ray.bundle.manifest import read_manifest
from absa_ray.inference.prediction import AspectPrediction, Opinion, Prediction
from absa_ray.insights import page as pages
from absa_ray.insights.findings import analyse
from absa_ray.insights.mentions import collect
from absa_ray.insights.reviews import Export

HOSTILE = "</script><img src=x onerror=alert(1)>\"'&"
UNHEARD = f"The <b>soup</b> was great 😀. The pizza was great. {'Café' * 80}"
# For each number on the page: what it says, how many reviews it is meant to open, and how many it does.
NUMBERS = """[...document.querySelectorAll("button[data-query]")].map(one =>
    [one.textContent, +one.dataset.reviews, matches(JSON.parse(one.dataset.query)).length])"""


@pytest.fixture(scope="module")
def findings(extract_run, export, tmp_path_factory):
    folder, given = tmp_path_factory.mktemp("page"), pd.read_csv(export)
    given.loc[len(given)] = [UNHEARD, "south", "14/3/2025", 1]
    given.to_csv(folder / "in.csv", index=False)
    (folder / "names.txt").write_text("soup\nwaiter\npizza\nstaff\n")
    analysis = api.analyze(
        extract_run, folder / "in.csv", folder / "out", by="Branch", date="Posted", topics=folder / "names.txt"
    )
    return analysis, given.assign(month=pd.to_datetime(given["Posted"], dayfirst=True).dt.month).set_axis(
        given.index + 2
    )


@pytest.fixture
def opened(browser):
    page, faults = browser.new_page(viewport={"width": 375, "height": 700}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog))
    page.on("request", lambda request: request.url.startswith("file:") or faults.append(request.url))
    yield lambda path: (page.goto(path.as_uri()), page)[1]
    assert not faults
    page.close()


@pytest.fixture
def page(opened, findings):
    return opened(findings[0].page)


def rows(part):
    """Return the rows of all the reviews that a list offers."""
    while (more := part.locator(".more")).is_visible():
        more.click()
    return [int(one.split()[-1]) for one in part.locator("cite").all_inner_texts()]


def behind(page, button):
    button.click()
    found = rows(page.locator("dialog"))
    page.get_by_role("button", name="Close").click()
    expect(page.locator("dialog")).to_be_hidden()
    return found


def test_the_page_opens_with_the_problems_and_fits_a_phone(page, findings):
    first = page.locator("section").first
    expect(first).to_contain_text("The counts are what the model heard")
    assert first.locator("h3 > span[dir]").all_text_contents() == findings[0].problems["problem"].tolist()
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_every_number_opens_as_many_reviews_as_it_says(page, findings):
    numbers = page.evaluate(NUMBERS)
    assert len(numbers) > 100 and all(f"{said:,}" in text and said == found > 0 for text, said, found in numbers)
    mentions, top = findings[0].mentions, findings[0].problems.iloc[0]
    page.locator(".problem .n").first.click()
    expect(page.locator("dialog .status")).to_have_text(f"50 of {top['reviews']} reviews.")
    expect(page.locator("dialog blockquote")).to_have_count(50)
    assert sorted(rows(page.locator("dialog"))) == sorted(set(mentions["row"][mentions["problem"] == top["problem"]]))
    expect(page.locator("dialog .status")).to_have_text(f"{top['reviews']} reviews.")


def test_a_bar_or_a_comparison_opens_its_own_reviews(page, findings):
    mentions, given = findings[0].mentions, findings[1]
    red = page.locator("summary.topic:has-text('soup') .bar.negative")
    assert set(behind(page, red)) == set(mentions.query("topic == 'soup' and label == 'negative'")["row"])
    assert set(given["Branch"][behind(page, page.locator("#differences li .n").first)]) == {"north"}
    assert given["month"][behind(page, page.locator("#changes li .n").first)].min() == 7
    assert set(given["month"][behind(page, page.locator("#changes .trend").last.locator(".plot").nth(2))]) == {3}


def test_search_finds_any_word_within_a_product_and_a_period(page, findings):
    given, search = findings[1], page.locator("#search")
    search.get_by_label("Words").fill("CAFE")
    assert rows(search) == [given.index[-1]] and search.locator(".found").first.inner_text() == "Café"
    search.get_by_label("Words").fill("pizza really")
    for name, choice in (("group", "=east"), ("first", "Mar 2025"), ("last", "May 2025")):
        search.locator(f"[name={name}]").select_option(label=choice)
    wanted = given[given["Review"].str.contains("pizza") & given["Review"].str.contains("really")]
    wanted = wanted.query("Branch == '=east' and 3 <= month <= 5").index.tolist()
    assert rows(search) == wanted != []
    problem = search.locator(".among button").first
    assert len(found := behind(page, problem)) == int(problem.locator("small").inner_text()) and set(found) <= set(
        wanted
    )


def test_a_quote_opens_its_whole_review_and_unheard_low_ratings_can_be_read(page, findings):
    page.locator("#problems blockquote span").first.click()
    review = findings[1].loc[row := rows(page.locator("dialog"))[0]]
    expect(page.locator("dialog .text")).to_have_text(review["Review"])
    date = pd.to_datetime(review["Posted"], dayfirst=True)
    expect(page.locator("dialog cite")).to_have_text(
        f"2 of 5 stars · {date:%Y-%m-%d} · Branch: {review['Branch']} · row {row}"
    )
    page.keyboard.press("Escape")

    page.locator("#unheard .n").click()
    quote = page.locator("dialog blockquote:has-text('😀')")
    expect(quote).not_to_contain_text("Café" * 80)
    quote.click()
    assert " ".join(quote.locator(".text").inner_text().split()) == re.sub("</?b>", "", UNHEARD)
    expect(quote.locator(".a")).to_have_text(["soup", "pizza"])


def test_a_chart_names_its_months_and_shows_its_values_and_its_reviews(page, findings):
    mentions, given = findings[0].mentions, findings[1]
    columns = page.locator("#changes .trend:has(figcaption:text-is('Any complaint')) .column").all_inner_texts()
    march = given.index[given["month"] == 3]
    count = march.isin(mentions["row"][mentions["label"] == "negative"]).sum()
    assert len(columns) == 12
    assert columns[2].split() == [f"{count / len(march):.0%}", str(count), "of", str(len(march)), "Mar", "2025"]
    fills = "all => [...new Set(all.map(one => getComputedStyle(one).fill))]"
    assert len(red := page.eval_on_selector_all("svg.negative rect", fills)) == 1
    assert not set(red) & set(page.eval_on_selector_all("svg:not(.negative) rect", fills))


@pytest.mark.parametrize(
    ("first", "last", "names"),
    [("2025-02", "2026-04", ("Feb–Mar2025", "Apr2026")), ("2001-05", "2026-01", ("2001–2004", "2025–2026"))],
)
def test_many_months_are_joined_into_periods_of_the_calendar(first, last, names):
    found = pages.periods([first, last])
    assert (found[0].first, found[-1].last) == (first, last) and len(found) <= 12
    assert ("".join(found[0].lines), "".join(found[-1].lines)) == names


def test_a_pdf_with_default_settings_keeps_its_charts(page):
    drawn = b""
    for stream in re.findall(rb"stream\r?\n(.*?)endstream", page.pdf(), re.DOTALL):
        with suppress(zlib.error):
            drawn += zlib.decompress(stream)
    red_rectangles = re.findall(rb"\.819\d* \.286\d* \.180\d* rg\n(?:[^\n]*\n){0,3}?[^\n]* re\nf", drawn)
    assert len(red_rectangles) >= page.locator("#changes .trend rect").count() > 12


def test_the_list_keeps_the_place_survives_selecting_and_a_double_click_and_closes_on_back(page):
    page.set_viewport_size({"width": 1200, "height": 700})
    button, dialog = page.locator("#differences .n").first, page.locator("dialog")
    button.scroll_into_view_if_needed()
    place, address = page.evaluate("scrollY"), page.url
    button.dblclick()
    box = dialog.locator(".text").first.bounding_box()
    page.mouse.move(box["x"] + 150, box["y"] + 8)
    page.mouse.down()
    page.mouse.move(5, box["y"] + 8, steps=4)
    page.mouse.up()
    page.mouse.wheel(0, 500)
    expect(dialog).to_be_visible()
    assert page.evaluate("String(getSelection())")
    page.go_back()
    expect(dialog).to_be_hidden()
    assert (page.evaluate("scrollY"), page.url) == (place, address) and place > 0

    button.click()
    page.mouse.click(5, 300)
    expect(dialog).to_be_hidden()
    assert page.evaluate("[scrollY, history.state]") == [place, None]


def made_up(run, path, terms, groups, filler):
    """Write the page of a complaint about each term, with no model."""
    texts = [f"{term} is bad {filler} {at}" for at, term in enumerate(terms)]
    months = [f"{2000 + at % 26}-{1 + at % 11:02}" for at in range(len(terms))]
    rows = pd.DataFrame({"text": texts, "group": groups, "month": months, "id": None, "status": "read", "detail": ""})
    export = Export(HOSTILE, rows.assign(row=rows.index + 2, date=months), {"group": HOSTILE, "month": "day"})
    complaint = partial(AspectPrediction, start=0, label="negative", scores={"negative": 1}, confidence=1)
    predictions = (
        Prediction(text=text, aspects=[complaint(term=term, end=len(term), opinions=[Opinion(text[:9], 0, 9)])])
        for term, text in zip(terms, texts)
    )

    def by_first_word(phrases):
        return np.eye(300)[[zlib.crc32(one.partition(" ")[0].encode()) % 300 for one in phrases]]

    path.write_text(
        pages.render(analyse(*collect(export, predictions), read_manifest(find_bundle(run)), by_first_word))
    )
    return path


def test_users_text_stays_text(extract_run, opened, tmp_path):
    escaped = html.escape(HOSTILE)  # a review's tags are dropped, but its entities become such characters
    page = opened(made_up(extract_run, tmp_path / "page.html", [escaped] * 4, [HOSTILE] * 4, escaped))
    expect(page.locator(".name").first).to_have_text(HOSTILE)
    page.locator("#differences table .n").first.click()
    expect(page.locator("dialog blockquote").first).to_contain_text(f"{HOSTILE} is bad {HOSTILE}")
    expect(page.locator("dialog h2")).to_contain_text(HOSTILE)
    expect(page.locator("img")).to_have_count(0)


def test_a_page_that_cannot_hold_every_review_says_so_and_drops_no_group(extract_run, opened, tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "PAGE_BYTES", 450_000)
    terms, groups = [f"part{at % 3}x" for at in range(3000)], [str(at % 70) for at in range(3000)]
    page = opened(path := made_up(extract_run, tmp_path / "page.html", terms, groups, "<声>" * 30))
    assert 440_000 < path.stat().st_size <= 450_000
    expect(page.locator("#partial")).to_contain_text("of the 3,000 reviews")
    assert not [one for one in page.evaluate(NUMBERS) if not 0 < one[2] <= one[1]]
    expect(page.locator("#differences tr").last).to_contain_text("58 smaller groups")
    assert sum(int(one.replace(",", "")) for one in page.locator("#differences .keep .n").all_inner_texts()) == 3000
    page.locator(".lead .n").first.click()
    expect(page.locator("dialog .status")).to_contain_text("50 of 3,000 reviews. This page has no room for")
