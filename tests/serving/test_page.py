import re

import pytest
from playwright.sync_api import expect

import absa_ray
from absa_ray.data.schema import MAX_TEXT
from absa_ray.serving.limits import MAX_TEXT_TO_EXPLAIN
from tests.marked import GRADES

TEXT = "😀👩‍🍳 The <b>soup</b> was cold, and soup matters."


@pytest.fixture
def locked(server, browser):
    page, faults = browser.new_page(viewport={"width": 375, "height": 700}), []
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.url.startswith((server.url, "data:")) or faults.append(request.url))
    page.goto(server.url)
    expect(page.get_by_role("status")).to_have_text("Type the service's token first.")
    yield page
    assert not faults
    page.close()


@pytest.fixture
def page(server, locked):
    locked.get_by_label("This service needs its token").fill(server.token)
    locked.keyboard.press("Enter")
    expect(locked.locator("#model option")).to_have_count(4)
    return locked


def select(page, words):
    page.evaluate("w => text.setSelectionRange(text.value.indexOf(w), text.value.indexOf(w) + w.length)", words)
    page.click("#add-selection")


def test_a_selection_after_an_emoji_is_classified_by_two_models_on_a_phones_width(page):
    page.fill("#text", TEXT)
    page.evaluate("text.setSelectionRange(text.value.lastIndexOf('soup'), text.value.lastIndexOf(' '))")
    page.click("#add-selection")
    page.select_option("#other", "dmmn")
    with page.expect_response("**/v1/predict") as response:
        page.click("#predict")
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
    page.keyboard.type("tea\n<wine>\n\n")
    expect(page.locator("article")).to_have_count(2)
    expect(page.locator("article .label")).to_have_count(1)
    expect(page.locator("#aspects li")).to_have_text(["tea ×", "<wine> ×"])
    expect(page.locator("article .error")).to_have_text("'<wine>' is not in the text")
    expect(page.get_by_role("status")).to_contain_text("'<wine>' is not in the text: remove it, or select")


def test_an_opinion_about_no_named_aspect_is_marked_and_placed_under_a_typed_topic(page):
    expect(page.locator("#topics")).to_be_hidden()
    page.select_option("#model", "extractor")
    page.fill("#text", "😀 We said never again.")
    page.fill("#topics", "food, overall")
    page.click("#predict")
    page.click(".review .mark.negative:text-is('never again')")
    expect(page.locator("article", has_text="never again")).to_contain_text("about no named aspect · topic: overall")
    expect(page.get_by_text("The chance that these words hold such an opinion")).to_be_visible()


def test_an_extractor_marks_what_it_finds_in_the_review_and_a_click_opens_the_details(page):
    review = "The soup was terrible but the waiter was great. We paid too much."
    page.select_option("#model", "extractor")
    page.fill("#text", review)
    expect(page.get_by_text("the model will find them")).to_be_visible()
    page.click("#predict")
    expect(page.locator(".review")).to_have_text(review)
    expect(page.locator(".review .negative")).to_have_text(["soup", "We paid too much."])
    expect(page.locator(".review .positive")).to_have_text(["waiter"])
    expect(page.locator(".review .opinion")).to_have_text(["terrible", "great"])
    expect(page.get_by_text("about no named aspect · price")).to_be_visible()
    expect(page.locator("details[open]")).to_have_count(0)
    page.click(".review .positive")
    expect(page.locator("details[open] h3")).to_have_text(["waiterpositive"])
    page.select_option("#other", "gdd")
    page.click("#predict")
    expect(page.get_by_role("status")).to_have_text("Choose an aspect: gdd cannot find them.")


def test_own_labels_are_shown_as_text_in_their_sides_colour(page, graded_mean):
    review = "The soup was terrible."
    [soup] = absa_ray.load(graded_mean).predict(review)["aspects"]
    side = dict(zip(GRADES.values(), ["negative", "negative", "neutral", "positive", "positive"]))[soup["label"]]
    page.select_option("#model", "grades")
    page.fill("#text", review)
    page.click("#predict")
    page.click(f".review .{side}")
    expect(page.locator("details[open] h3")).to_have_text([f"soup{soup['label']}"])
    expect(page.locator("details[open]")).to_contain_text("<b>top")


def test_predict_takes_a_token_that_was_typed_and_not_confirmed(server, locked):
    locked.fill("#token", server.token)
    locked.click("#predict")
    expect(locked.locator(".review .mark")).to_have_text(["food", "service"])


def test_an_answer_and_a_failure_replace_each_other(page):
    page.click("#predict")
    expect(page.locator("article")).to_have_count(2)
    page.context.set_offline(True)
    page.click("#predict")
    expect(page.get_by_role("status")).to_contain_text("The service cannot be reached")
    expect(page.locator("#results")).to_be_empty()
    page.context.set_offline(False)
    page.click("#predict")
    expect(page.locator("article")).to_have_count(2)
    expect(page.get_by_role("status")).to_be_empty()


def test_any_change_of_the_form_takes_the_answer_away(page):
    for change in (
        lambda: page.select_option("#other", "grades"),
        lambda: page.select_option("#model", "extractor"),
        lambda: page.get_by_label("Remove food").click(),
        lambda: select(page, "dreadful"),
        lambda: page.fill("#text", "Another review"),
    ):
        page.click("#predict")
        expect(page.locator("article").first).to_be_visible()
        change()
        expect(page.locator("#results")).to_be_empty()


def test_a_late_answer_or_failure_is_not_shown(page):
    held = []
    page.route("**/v1/predict", lambda route: held.append(route) if len(held) < 3 else route.continue_())
    for model in ("gdd", "extractor", "dmmn"):
        page.select_option("#model", model)
        expect(page.get_by_role("status")).to_be_empty()
        with page.expect_request("**/v1/predict"):
            page.click("#predict")
        expect(page.get_by_role("status")).to_have_text("Predicting…")
    page.click("#predict")
    expect(page.locator("#results h2")).to_contain_text(["dmmn"])
    answer, failure, same_question = held
    answer.fulfill(response=answer.fetch())
    failure.fulfill(status=401, json={})
    same_question.abort()
    page.evaluate("fetch('healthz').then((response) => response.json())")  # the page has had the three by then
    expect(page.locator("#results h2")).to_contain_text(["dmmn"])
    expect(page.get_by_role("status")).to_be_empty()
    expect(page.locator("#sign-in")).to_be_hidden()


def test_a_review_that_the_browser_restores_is_the_one_that_is_classified(server, page):
    page.fill("#text", "The soup was bad.")
    page.goto(f"{server.url}/healthz")
    page.go_back()
    expect(page.locator("#text")).to_have_value("The soup was bad.")
    expect(page.get_by_role("status")).to_have_text("Type the service's token first.")  # no cached list of models
    page.fill("#token", server.token)
    page.keyboard.press("Enter")
    page.select_option("#model", "extractor")
    page.click("#predict")
    expect(page.locator(".review")).to_have_text("The soup was bad.")
    page.evaluate("text.value = 'The staff was fine.'")  # as a browser may restore it, without an event
    page.click("#predict")
    expect(page.locator(".review")).to_have_text("The staff was fine.")


def test_a_token_that_is_entered_again_leaves_the_chosen_models(server, page):
    page.select_option("#model", "dmmn")
    page.select_option("#other", "extractor")
    page.evaluate("token.value = 'expired'")
    page.click("#predict")
    expect(page.get_by_role("status")).to_have_text("That token was refused.")
    page.fill("#token", server.token)
    page.keyboard.press("Enter")
    expect(page.locator("#sign-in")).to_be_hidden()
    page.click("#predict")
    expect(page.locator("#results h2")).to_contain_text(["dmmn", "extractor"])


def test_an_aspect_outlives_an_edit_only_as_the_same_whole_words(page):
    page.fill("#text", "Good tea, soup and wine list")
    for term in ("tea", "wine list"):
        page.fill("#term", term)
        page.click("#add")
    select(page, "soup")
    page.fill("#text", "Good tea, soups and WINE  list")
    expect(page.locator("#aspects li")).to_have_text(["tea ×", "wine list ×"])
    page.fill("#text", "Good steak, and swine listed")
    expect(page.locator("#aspects li")).to_have_count(0)


def test_what_cannot_be_classified_says_by_the_form_what_to_do(page):
    status = page.locator("#ask").get_by_role("status")
    page.click("#add")
    expect(status).to_have_text("Type an aspect first.")
    page.select_option("#model", "extractor")
    for text, term, advice in [
        (" \n", "", "Type or paste a review first."),
        ("\u200b", "", "Change the review or its aspects: the text is empty."),
        ("a" * (MAX_TEXT_TO_EXPLAIN + 1), "", f"Shorten it to {MAX_TEXT_TO_EXPLAIN:,}, or choose its aspects"),
        ("tea " * 501, "tea", "Shorten the review, or choose fewer aspects."),
        ("tea " * (MAX_TEXT // 4 + 1), "", f"Shorten it to {MAX_TEXT:,}."),
    ]:
        page.fill("#text", text)
        expect(status).to_be_empty()
        page.fill("#term", term)
        page.click("#predict")
        expect(status).to_contain_text(advice)


def test_a_probability_has_the_same_colour_whatever_the_other_words_have(page):
    def unsure(route):
        answer = route.fetch().json()
        for word in answer["outputs"][0]["aspects"][0]["explanation"]["words"]:
            word["weights"] = {"opinion": 0.02, "any_aspect": 1, "self_attention": 0.25}
        route.fulfill(json=answer)

    page.route("**/v1/predict", unsure)
    page.click("#predict")
    page.locator(".review .mark").first.click()
    card, opacity = page.locator("details[open]"), {}
    for series in ("opinion", "any_aspect", "self_attention"):
        card.get_by_label("Heat map of").select_option(series)
        colour = card.locator(".heat span").first.evaluate("word => word.style.backgroundColor")
        opacity[series] = float(re.findall(r"[\d.]+", colour)[3])
        expect(card).to_contain_text("0% 100%")
    shares = [value / opacity["any_aspect"] for value in opacity.values()]
    assert shares == pytest.approx([0.02, 1, 0.25], abs=0.005)


def test_a_pasted_review_drops_the_examples_aspects_and_one_word_gets_one_card(page):
    page.fill("#text", "The food and the service were fine")
    expect(page.locator("#aspects li")).to_have_count(0)
    page.fill("#term", "Food")
    page.click("#add")
    select(page, "food")
    page.click("#predict")
    expect(page.locator("article")).to_have_count(1)


@pytest.mark.parametrize("dragged", ["izza", "Pizza, w", "z"])
def test_a_loose_selection_is_of_whole_words(page, dragged):
    page.fill("#text", "Pizza, when hot, is great")
    select(page, dragged)
    expect(page.locator("#aspects li")).to_have_text(["Pizza ×"])


def test_selections_follow_an_edit_before_them(page):
    page.fill("#text", "Good tea, bad soup")
    select(page, "tea")
    select(page, "soup")
    page.evaluate("text.focus(); text.setSelectionRange(10, 10)")
    page.keyboard.insert_text("😀 very ")
    with page.expect_request("**/v1/predict") as request:
        page.click("#predict")
    asked = [{"term": "tea", "start": 5, "end": 8}, {"term": "soup", "start": 21, "end": 25}]
    assert request.value.post_data_json["inputs"] == [{"text": "Good tea, 😀 very bad soup", "aspects": asked}]


def test_compared_details_stay_side_by_side_with_the_arcs_at_their_aspect(page):
    page.set_viewport_size({"width": 1200, "height": 900})
    page.fill("#text", "The tea was hot and " + "we waited and " * 8 + "the soup was cold")
    select(page, "tea")
    select(page, "soup")
    page.select_option("#other", "dmmn")
    page.click("#predict")
    for term in ("tea", "soup"):
        page.locator(".review .mark", has_text=term).first.click()
    expect(page.locator("details[open]")).to_have_count(4)
    tops = [card.bounding_box()["y"] for card in page.locator("article").all()]
    assert tops[0] == tops[1] < tops[2] == tops[3]
    box, word = (page.locator(part).last.bounding_box() for part in (".arcs", ".arcs .target"))
    assert box["x"] < word["x"] < box["x"] + box["width"] < page.locator(".arcs svg").last.bounding_box()["width"]
    gdd = page.locator("article").first
    expect(gdd.get_by_label("Heat map of")).to_have_value("graph_attention")
    expect(gdd).to_contain_text("the larger σ is")
