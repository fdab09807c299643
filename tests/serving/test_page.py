import pytest
from playwright.sync_api import expect

TEXT = "😀👩‍🍳 The <b>soup</b> was cold, and soup matters."


@pytest.fixture
def page(server, browser):
    page, faults = browser.new_page(viewport={"width": 375, "height": 700}), []
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.url.startswith((server.url, "data:")) or faults.append(request.url))
    page.goto(server.url)
    page.get_by_label("This service needs its token").fill(server.token)
    page.keyboard.press("Enter")
    expect(page.locator("#model option")).to_have_count(3)
    yield page
    assert not faults
    page.close()


def test_a_selection_after_an_emoji_is_judged_by_two_models_on_a_phones_width(page):
    page.fill("#text", TEXT)
    page.evaluate("text.setSelectionRange(text.value.lastIndexOf('soup'), text.value.lastIndexOf(' '))")
    page.click("#add-selection")
    page.select_option("#other", "dmmn")
    with page.expect_response("**/v1/predict") as response:
        page.click("#judge")
    [aspect] = response.value.json()["outputs"][0]["aspects"]
    assert aspect["start"] == TEXT.rindex("soup") and "warning" not in aspect
    expect(page.locator(".heat")).to_have_text([TEXT, TEXT])
    expect(page.locator(".heat .target")).to_have_text(["soup", "soup"])
    assert page.locator("#results b").count() == 0 and page.locator(".arcs path").count() > 10
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_mouse_selects_an_aspect(page):
    page.fill("#text", "Pizza was great")
    page.dblclick("#text", position={"x": 25, "y": 18})
    expect(page.locator("#aspects li")).to_have_text(["Pizza ×"])


def test_the_keyboard_alone_is_enough(page):
    page.focus("#text")
    page.keyboard.press("Control+a")
    page.keyboard.type("Lovely tea")
    page.keyboard.press("Tab")
    page.keyboard.type("tea\n<i>wine\n\n")
    expect(page.locator("article")).to_have_count(2)
    expect(page.locator("article .label")).to_have_count(1)
    expect(page.locator("article .error")).to_have_text("'<i>wine' is not in the text")
