"""The server's page, in a real browser."""

import pytest

from servers import ANSWERS, BEST, RESULTS, SOURCES


@pytest.fixture
def page(server, browser):
    opened, faults = browser.new_page(), []
    opened.set_default_timeout(20_000)
    opened.on("pageerror", faults.append)
    opened.on("request", lambda sent: sent.url.startswith(server.site) or faults.append(sent.url))
    opened.goto(server.site)
    opened.get_by_role("heading", name="English to German").wait_for()
    yield opened
    opened.close()
    assert faults == []


def translate(page, text):
    page.locator("#text").fill(text)
    page.keyboard.press("Control+Enter")
    page.locator("#result[aria-busy=false]").wait_for()
    return page.locator("#translation").inner_text()


def test_every_beam_and_its_attention_by_keyboard(page):
    page.keyboard.type(SOURCES[1])
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    page.get_by_text("By nmt, version 1, from:").wait_for()
    assert page.locator("#origin-text").inner_text() == SOURCES[1]
    assert page.locator("#beams .text").all_inner_texts() == RESULTS[1]["beams"]
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    assert page.locator("#translation").inner_text() == RESULTS[1]["beams"][1]
    source, target = ANSWERS["sources"][1].split(), [*RESULTS[1]["tokens"][1].split(), "</s>"]
    assert page.locator("#attention tbody th").all_inner_texts() == target
    assert page.locator("#attention td").count() == len(source) * len(target)


def test_paragraphs_stay_apart(page):
    found = translate(page, f"{SOURCES[0]} {SOURCES[1]}\n\n{SOURCES[2]}")
    assert found == f"{BEST[0]} {BEST[1]}\n\n{BEST[2]}"
    page.get_by_label("Paragraph").select_option(index=1)
    assert page.locator("#beams .text").all_inner_texts() == RESULTS[2]["beams"]


def test_unknown_words_are_marked_and_markup_stays_text(page):
    text = "The man sees a 猫 <img/src=x><b>A</b>"
    translate(page, text)
    assert page.locator("#origin-text").inner_text() == text
    assert "猫" in page.locator("#origin-text mark").all_inner_texts()
    assert "猫" in page.locator("#attention thead mark").all_inner_texts()
    assert "man" not in page.locator("#unknown").inner_text()
    assert page.locator("img, b").count() == 0


def test_a_start_and_a_required_term(page):
    page.get_by_label("Begin the translation").fill("Das Kind")
    page.get_by_label("Require terms").fill("Hund")
    found = translate(page, "A child sees the book.")
    assert found.startswith("Das Kind") and "Hund" in found
    assert "beginning with “Das Kind”, requiring “Hund”" in page.locator("#origin").inner_text()
    translate(page, "A child sees the book. A man sees it.")
    assert "single sentence" in page.get_by_role("alert").inner_text()


def test_it_says_when_it_is_empty_busy_out_of_date_or_cut_off(page):
    assert translate(page, " ") == ""
    assert "Type or paste" in page.get_by_role("alert").inner_text()

    assert translate(page, SOURCES[0]) == BEST[0]
    page.keyboard.type("x")
    assert "changed the request" in page.get_by_role("status").inner_text()

    held = []
    page.route("**/*:predict", lambda route: held.append(route))
    with page.expect_request("**/*:predict"):
        page.keyboard.press("Control+Enter")
    assert page.get_by_role("status").inner_text() == "Translating…"
    assert page.locator("#translation").inner_text() == "" and page.locator("#beams").is_hidden()
    held[0].abort()
    page.get_by_text("The server did not answer").wait_for()


def test_another_model_drops_the_result_and_an_old_export_works(page):
    translate(page, SOURCES[0])
    page.get_by_label("Model").select_option("old")
    assert page.locator("#translation").inner_text() == "" and page.locator("#origin").is_hidden()
    assert "tokenized as in training" in page.locator("#hint").inner_text()
    assert page.locator("#steering").is_hidden()
    assert len(translate(page, "the man sees a cat .\nthe cat sees a man .").splitlines()) == 2
    assert "By old, version 1" in page.locator("#origin").inner_text()


def test_at_phone_width_the_heat_maps_labels_stay_in_view(page):
    page.set_viewport_size({"width": 320, "height": 560})
    translate(page, " ".join(SOURCES[:4]))
    assert page.locator("#text").bounding_box()["width"] > 280
    assert page.evaluate("document.documentElement.scrollWidth") == 320

    heat_map = page.locator("#heat-map")
    assert min(heat_map.evaluate("m => (m.scrollTo(1e4, 1e4), [m.scrollLeft, m.scrollTop])")) > 100
    frame = heat_map.bounding_box()
    assert page.locator("#attention tbody th").last.bounding_box()["x"] == frame["x"]
    assert page.locator("#attention thead th").last.bounding_box()["y"] == frame["y"]
