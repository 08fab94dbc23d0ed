import base64

import pytest
from playwright.sync_api import expect, sync_playwright

from support.tools import tool
from support.waiting import eventually

MARKUP = '<img src="x" onerror="alert(1)">'
DROP = """async ([encoded]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([Uint8Array.from(atob(encoded), (c) => c.charCodeAt(0))], "dropped.jpg"));
  document.querySelector("#drop").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    path = tool("chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=flags) as browser:
        yield browser


@pytest.fixture
def page(browser, site, api):
    """Fails the test if the page asks another server for anything, breaks its own policy or throws."""
    faults = []
    with browser.new_page() as page:
        page.on("request", lambda each: each.url.startswith(str(api.base_url)) or faults.append(each.url))
        page.on("console", lambda each: "Content Security Policy" in each.text and faults.append(each.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(site.endpoints.console_url)
        yield page
    assert faults == []


def test_without_the_token_the_page_shows_only_its_sign_in(browser, site, api):
    with browser.new_page() as page:
        page.goto(str(api.base_url))
        for token, signed_in in (("mistyped", False), (site.endpoints.console_url.partition("=")[2], True)):
            page.get_by_label("Token").fill(token)
            page.get_by_role("button", name="Sign in").click()
            expect(page.locator("#login-error")).to_have_text("That token is not the console's.")
            expect(page.locator("main")).to_be_visible(visible=signed_in)


def test_a_recent_match_shows_why_and_leads_to_a_journey_that_can_be_forgotten(site, api, page):
    first, second = site.new_letter()
    with site.client(machine=MARKUP) as client:
        piece_id = client.store(first, piece_id=f"{MARKUP}/1", metadata={MARKUP: MARKUP}).piece_id
        client.lookup(second, lookup_id="shown")
    eventually(lambda: api.get("api/lookups/shown").json().get("picture"))
    assert "token" not in page.url
    expect(page.locator("#machines tr", has_text=MARKUP)).to_contain_text("100.0%")

    page.locator("#recent a", has_text=piece_id).click()
    expect(page.locator("#detail figure canvas")).to_have_count(4)  # each face, and a close-up of it
    query_regions, stored_regions = (each.locator("rect.fits").count() for each in page.locator("figure").all())
    assert query_regions == stored_regions > 0

    page.locator("#detail figcaption a").click()
    expect(page.locator(".journey li strong")).to_have_text([f"First pass at {MARKUP}", f"Seen at {MARKUP}"])
    expect(page.locator("#detail dd")).to_have_text(MARKUP)
    expect(page.locator("main img")).to_have_count(0)

    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Forget this letter").click()
    expect(page.locator("#detail")).to_contain_text("is forgotten")
    assert client.journey(piece_id) is None


def test_twins_are_found_by_the_filter_and_shown_side_by_side(site, client, page):
    first, second = site.new_letter()
    for piece_id in ("twin-a", "twin-b"):
        client.store(first, piece_id=piece_id)
    client.lookup(second)
    client.lookup(site.new_letter()[1])
    expect(page.locator("#recent .no_match").first).to_be_visible()
    page.get_by_label("Status").select_option("ambiguous")
    expect(page.locator("#recent .no_match")).to_have_count(0)
    page.locator("#recent a").first.click()
    expect(page.locator("#detail h2")).to_contain_text("2 letters fit")
    assert sorted(page.locator("#detail figcaption a").all_inner_texts()) == ["twin-a", "twin-b"]


def test_a_dropped_image_is_looked_up_by_each_method(site, client, page):
    first, second = site.new_letter()
    piece_id = client.store(first).piece_id
    page.evaluate(DROP, [base64.b64encode(second).decode()])
    expect(page.locator("#detail h2")).to_contain_text(f"This is {piece_id}")
    for method in ("graph", "texture"):
        page.get_by_label("Method").select_option(method)
        expect(page.locator("#detail h2")).to_contain_text(f"most similar letters by {method}")
    page.get_by_label("Image to look up").set_input_files({"name": "a.pdf", "mimeType": "", "buffer": b"%PDF"})
    expect(page.locator("#detail .error")).to_contain_text("JPEG")
    assert client.journey(piece_id).sightings == []
