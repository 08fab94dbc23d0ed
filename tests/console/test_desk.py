"""Resolving lookups, and reading why they got their answers."""

import re
from dataclasses import replace

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from mailprint.simulate.camera import photograph
from mailprint.simulate.designs import envelope
from support.waiting import eventually


def turned_over(image):
    return cv2.imencode(".png", cv2.imdecode(np.frombuffer(image, np.uint8), 0)[::-1, ::-1])[1].tobytes()


def angles(page):
    return [int(each.get_attribute("transform")[7:].partition(")")[0]) for each in page.locator(".whole > g").all()]


def test_fifteen_twins_stay_side_by_side_and_are_resolved_by_keyboard(site, client, page):
    first, second = site.new_letter()
    for number in range(15):
        client.store(first, piece_id=f"twin-{number}", metadata={"job": "twins", "bin": number})
    stranger = client.lookup(site.new_letter()[1], machine="desk-bound").lookup_id
    twins = client.lookup(second, machine="desk-bound").lookup_id
    eventually(lambda: len(client.cases(machine="desk-bound").cases) == 2)

    page.visit(page="desk", machine="desk-bound")
    candidates = page.locator(".candidate")
    expect(page.part("Lookup").locator("h2")).to_contain_text("15 letters fit")
    expect(candidates.locator(".close-up")).to_have_count(15)
    assert {str(number) for number in range(15)} <= set(page.locator("mark").all_inner_texts())
    expect(page.locator("mark", has_text="twins")).to_have_count(0)

    for key in ("Enter", "9", *["ArrowRight"] * 7):  # with none chosen, Enter does nothing
        page.keyboard.press(key)
    expect(candidates.last).to_have_attribute("aria-current", "true")
    expect(candidates).to_have_count(15)
    for shown in (candidates.last.locator(".whole"), page.locator(".query .whole")):
        expect(shown).to_be_in_viewport(ratio=1)
    chosen = candidates.last.get_by_role("link").inner_text()
    page.keyboard.press("Enter")
    expect(page.part("Lookup").locator(".heading + p")).to_contain_text(stranger)
    page.keyboard.press("n")
    expect(page.locator(".list")).to_contain_text("No lookup is waiting")
    assert [(each.lookup_id, each.corrected_by) for each in client.journey(chosen).sightings] == [(twins, "operator")]
    eventually(lambda: not client.cases(machine="desk-bound").cases)

    page.get_by_role("link", name="Change that").click()
    page.get_by_label("Id of another letter").fill("no such letter")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("no letter with this piece_id")


def test_each_kind_of_no_match_has_its_own_sentence_and_caption(site, client, page):
    cover = envelope("bulk", 15)
    ids = [client.store(photograph(cover.letter(number), seed=number).image).piece_id for number in range(20)]
    client.update(ids[1], closed=True)
    lookups = [
        (envelope("handwritten", 15).letter(0), "never_seen", []),
        (cover.letter(1), "closed", ["Closed letter"]),
        (replace(cover.letter(2), entries=()), "not_enough", ["Not confirmed"]),  # its address is covered
        (cover.letter(99), "differs", ["Ruled out: other print"]),
    ]
    sentences = set()
    for letter, why, captions in lookups:
        answer = client.lookup(photograph(letter, seed="second").image)
        assert (answer.status, answer.why) == ("no_match", why)
        page.visit(lookup=answer.lookup_id)
        expect(page.part("Lookup").locator("h2")).to_have_text(answer.detail)
        expect(page.locator(".candidate .badge")).to_have_text(captions)
        expect(page.locator(".query .whole")).to_be_visible()
        sentences.add(answer.detail)
    assert len(sentences) == len(lookups)
    expect(page.part("Weights")).to_contain_text(re.compile(r"Region \d+ differs[^R]*\u2212\d"))
    expect(page.locator(".candidate rect.changed").first).to_be_visible()


@pytest.mark.parametrize("upside_down", [(True, False), (False, True), (True, True)])
def test_pictures_are_upright_however_the_letter_was_fed(site, client, page, upside_down):
    first, second = (
        turned_over(each) if turn else each for each, turn in zip(site.new_letter(), upside_down, strict=True)
    )
    piece_id = client.store(first, dpi=200).piece_id
    page.visit(lookup=client.lookup(second, dpi=200).lookup_id)
    expect(page.locator(".whole")).to_have_count(2)
    assert angles(page) == [180 * turn for turn in reversed(upside_down)]
    page.visit(letter=piece_id)
    expect(page.part("Letter").locator(".whole")).to_be_visible()
    assert angles(page) == [180 * upside_down[0]]


def test_pictures_turn_zoom_and_move_together(site, client, page):
    first, second = site.new_letter()
    client.store(first)
    page.visit(lookup=client.lookup(second).lookup_id)
    faces = page.locator(".whole")
    expect(faces).to_have_count(2)

    def views():
        return np.array([face.get_attribute("viewBox").split() for face in faces.all()], float)

    whole = views()
    page.keyboard.press("+")
    eventually(lambda: np.allclose(views(), whole / 2))
    faces.first.drag_to(faces.first, target_position={"x": 10, "y": 10})
    eventually(lambda: (views()[:, :2] > whole[:, :2] / 2).all())
    page.get_by_role("button", name="Zoom out").click()
    page.keyboard.press("r")
    eventually(lambda: angles(page) == [90, 90])
    assert np.allclose(views()[:, 2:], whole[:, :1:-1])


def test_a_desk_corrects_in_its_own_name_and_cannot_erase(open_page, site, client, api):
    first, second = site.new_letter()
    piece_id, lookup_id = client.store(first).piece_id, client.lookup(second).lookup_id
    token = api.post("api/credentials", json={"name": "window-2", "role": "desk"}).json()["token"]
    page = open_page(f"{api.base_url}#token={token}&lookup={lookup_id}")
    page.get_by_role("button", name="Correct this answer").click()
    page.get_by_role("button", name="It is no stored letter").click()
    expect(page.part("Lookup")).to_contain_text(re.compile("window-2 said .* none of the stored letters"))
    page.get_by_role("link", name=piece_id, exact=True).click()
    expect(page.part("Steps")).to_contain_text("retracted")
    expect(page.get_by_text(re.compile("^(Forget this letter|Credentials|Refused)$"))).to_have_count(0)
    api.delete("api/credentials/window-2").raise_for_status()
    expect(page.locator(".sign-in")).to_contain_text("no longer valid")
