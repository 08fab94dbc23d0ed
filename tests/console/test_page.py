"""Signing in, finding one's way, and what every page has in common."""

import base64
import re

import pytest
from playwright.sync_api import expect

from support.waiting import eventually

MARKUP = '<img src="x" onerror="alert(1)">'
TABLET = {"width": 768, "height": 1024}
DROP = """async ([encoded]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([Uint8Array.fromBase64(encoded)], "dropped.jpg"));
  document.querySelector("main").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
DROP_400_MB = """() => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File(Array(400).fill(new Blob([new Uint8Array(1e6)])), "huge.tif"));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
# By the formula of WCAG 2, for a badge of each tone that the styles know.
CONTRASTS = """(tones) => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d");
  const luminance = (colour) => {
    canvas.fillStyle = colour;
    canvas.fillRect(0, 0, 1, 1);
    const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
    const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map((value) => linear(value / 255));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  };
  return tones.map((tone) => {
    const badge = Object.assign(document.createElement("span"), { className: `badge ${tone}` });
    const { color, backgroundColor } = getComputedStyle(document.body.appendChild(badge));
    const ratio = luminance(color) / luminance(backgroundColor);
    return Math.max(ratio, 1 / ratio);
  });
}"""


def search(page, text):
    page.get_by_label("Find a letter").fill(text)
    page.get_by_label("Find a letter").press("Enter")


def test_signing_in_and_out(open_page, site):
    base, token = site.endpoints.console_url.split("#token=")
    page = open_page(f"{base}#page=reports")
    page.get_by_label("Token").fill("mistyped")
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("alert")).to_contain_text("not the token")
    page.get_by_label("Token").fill(f" {token} ")
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("heading", name="Reports")).to_be_visible()
    page.get_by_role("button", name="Sign out").click()
    page.reload()
    expect(page.get_by_label("Token")).to_be_visible()
    assert token not in page.evaluate("JSON.stringify([sessionStorage, localStorage, location.href])")


@pytest.mark.parametrize("token", ["", "cut-short%E2%80%A6", "%E0%A4%A", "two%0Alines", "wrong"])
def test_a_bad_link_gives_the_form_or_keeps_the_good_token(open_page, site, token):
    bad_link = site.endpoints.console_url.partition("=")[0] + f"={token}"
    page = open_page(bad_link)
    expect(page.locator(".sign-in")).to_contain_text("damaged or wrong")
    page.goto(site.endpoints.console_url)
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    page.goto(bad_link)
    expect(page.get_by_role("alert")).to_contain_text("still signed in")
    page.reload()
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    assert "token" not in page.url


def test_a_match_leads_to_a_journey_that_back_leaves_and_that_can_be_forgotten(site, page):
    first, second = site.new_letter()
    metadata = {MARKUP: MARKUP, "tracking": 9400111899223197428, "nested": [-(2**63), 0.5]}
    with site.client(machine=MARKUP) as client:
        piece_id = client.store(first, piece_id=f"{MARKUP}/1", metadata=metadata).piece_id
        client.lookup(second)
    page.visit(page="lookups")
    page.locator(".lookups a", has_text=piece_id).click()
    expect(page.locator("figure .face")).to_have_count(4)  # each face, and a close-up of it
    query_regions, stored_regions = (each.locator("rect.fits").count() for each in page.locator(".whole").all())
    assert query_regions == stored_regions > 0

    page.locator("figcaption a").click()
    expect(page.locator(".journey li strong")).to_have_text(["First pass", "Seen"])
    values = page.part("Letter").locator("dl").last.locator("dd")
    expect(values).to_have_text([MARKUP, "[-9223372036854775808,0.5]", "9400111899223197428"])
    expect(page.locator("main img")).to_have_count(0)
    page.go_back()
    expect(page.part("Weights")).to_be_visible()
    expect(page.get_by_role("button", name="Forget this letter")).to_have_count(0)

    page.go_forward()
    page.get_by_role("button", name="Forget this letter").click()
    expect(page.locator("main")).to_contain_text("is forgotten")
    assert client.journey(piece_id) is None


def test_any_id_can_be_opened(site, client, page):
    client.store(site.new_letter()[0], piece_id="spaced", metadata={"which": "without spaces"})
    for number, odd in enumerate([".", "..", " spaced ", "a/../b?c=d#e%2F+", "__proto__"]):
        first, second = site.new_letter()
        client.store(first, piece_id=odd, metadata={"which": f"number {number}"})
        client.lookup(second, lookup_id=odd)
        search(page, odd)
        expect(page.part("Letter")).to_contain_text(f"number {number}")
        expect(page.locator(".whole image")).to_have_count(1)
        page.get_by_role("link", name="the lookup").click()
        expect(page.locator(".candidate")).to_contain_text(f"number {number}")
    search(page, "  spaced")
    expect(page.part("Letter")).to_contain_text("without spaces")
    search(page, "never stored")
    expect(page.get_by_role("alert")).to_contain_text("No letter has the id")


def test_letters_are_found_by_their_metadata_and_show_their_whole_journey(site, client, page):
    first, second = site.new_letter()
    client.store(first, piece_id="sought", metadata={"postcode": "01067", "floor": 2})
    client.store(first, piece_id="sought-again", replaces="sought")
    lookup_id = client.lookup(second).lookup_id
    client.update("sought", changes={"street": "Am Markt: 3"})
    client.correct(lookup_id, None, note="a photocopy")
    client.update("sought", closed=True)
    eventually(lambda: list(client.find({"street": "Am Markt: 3"}, state="closed")))

    search(page, "street=Am Markt: 3")
    expect(page.part("Letters").locator("tbody tr")).to_contain_text(["sought-again"])
    page.get_by_role("button", name="Add a key").click()
    page.get_by_label("Metadata key").last.fill("floor")
    page.get_by_label("Value").last.fill("3")
    page.get_by_role("button", name="Find letters").click()
    expect(page.part("Letters")).to_contain_text("No letter meets")
    page.go_back()
    page.get_by_role("link", name="sought-again").click()
    steps = ["First pass", "Fed again", "Seen, and later retracted", "Changed", "taken from it", "Delivered"]
    expect(page.locator(".journey li strong")).to_contain_text(steps)
    expect(page.part("Steps")).to_contain_text("a photocopy")


def test_the_list_says_when_it_is_paused_obeys_its_filter_and_keeps_that(site, page):
    first, second = site.new_letter()
    with site.client(machine="paused") as client:
        client.store(first)
        client.lookup(second)
        page.visit(page="lookups", machine="paused")
        rows = page.locator(".lookups a")
        rows.first.hover()
        client.lookup(site.new_letter()[1])
    expect(page.locator(".list-state")).to_contain_text("Paused while you choose: 1 new")
    expect(rows.locator(".badge")).to_have_text(["match"])
    page.get_by_label("Status").select_option(label="no match")
    expect(rows.locator(".badge")).to_have_text(["no match"])
    page.reload()
    expect(rows.locator(".badge")).to_have_text(["no match"])
    expect(page.get_by_label("Status").locator(":checked")).to_have_text("no match")


def test_the_keyboard_goes_from_a_row_straight_to_its_detail(site, client, page):
    stranger = site.new_letter()[1]
    lookup_ids = [client.lookup(stranger, machine="tabbed").lookup_id for _ in range(3)]
    page.visit(page="lookups", machine="tabbed")
    expect(page.locator(".lookups a")).to_have_count(3)
    page.get_by_label("Machine").focus()
    for key in ("Tab", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.part("Lookup")).to_contain_text(lookup_ids[1])
    expect(page.part("Lookup").locator("h2")).to_be_focused()
    page.keyboard.press("Shift+Tab")
    expect(page.locator(".lookups [aria-current=true]")).to_be_focused()


def test_on_an_upright_tablet_results_open_on_screen_and_no_page_is_too_wide(open_page, site, client):
    first, second = site.new_letter()
    piece_id = client.store(first, piece_id="W" * 128, metadata={"long": "w" * 500}).piece_id
    client.lookup(second, machine="W" * 128)
    page = open_page(site.endpoints.console_url, viewport=TABLET, has_touch=True)
    page.visit(page="lookups")
    page.locator(".lookups a", has_text=piece_id).tap()
    expect(page.locator(".query .whole")).to_be_in_viewport(ratio=1)
    page.get_by_role("link", name="Back to the list").tap()
    expect(page.locator(".lookups")).to_be_in_viewport()
    search(page, piece_id)
    expect(page.locator(".whole")).to_be_in_viewport(ratio=1)
    for link in page.get_by_role("navigation", name="Pages").get_by_role("link").all():
        link.tap()
        expect(link).to_have_attribute("aria-current", "page")
        expect(page.get_by_text(re.compile("^Loading"))).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= TABLET["width"], link.inner_text()


def test_a_dropped_image_is_looked_up_by_each_method(site, client, page):
    first, second = site.new_letter()
    piece_id = client.store(first).piece_id
    page.evaluate(DROP, [base64.b64encode(second).decode()])
    expect(page.part("Lookup").locator("h2")).to_contain_text(f"This is {piece_id}")
    for method in ("graph", "texture"):
        page.get_by_label("Method").select_option(method)
        expect(page.part("Lookup").locator("h2")).to_contain_text(f"most similar letters by {method}")
    assert client.journey(piece_id).sightings == []


def test_an_error_names_the_file_and_a_huge_one_is_not_uploaded(page):
    uploads = []
    page.on("request", lambda each: each.method == "POST" and uploads.append(each.url))
    page.evaluate(DROP_400_MB)
    expect(page.get_by_role("alert")).to_contain_text("huge.tif: it has 382 MiB, over the limit of 15 MiB")
    assert uploads == []
    chooser = page.get_by_label("Image to look up")
    chooser.set_input_files({"name": "a.pdf", "mimeType": "", "buffer": b"%PDF"})
    expect(page.get_by_role("alert")).to_contain_text(re.compile("a.pdf: .*JPEG"))
    page.context.set_offline(True)
    chooser.set_input_files({"name": "b.jpg", "mimeType": "", "buffer": b"any"})
    expect(page.part("Lookup").get_by_role("alert")).to_contain_text("b.jpg: the console cannot be reached")
    expect(page.locator(".health")).to_contain_text("No news")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_badge_has_enough_contrast(page, scheme):
    page.emulate_media(color_scheme=scheme)
    assert min(page.evaluate(CONTRASTS, ["match", "ambiguous", "no_match", "ranked", "fault"])) >= 4.5
