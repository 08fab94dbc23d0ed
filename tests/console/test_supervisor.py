"""Machines, reports, refused messages and credentials."""

import csv
import json
import re
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from playwright.sync_api import expect

from mailprint.client import Refused
from mailprint.runtime.clock import now_ms
from support.waiting import eventually

WALL = {"width": 1920, "height": 1080}


def downloaded(page, part):
    with page.expect_download() as download:
        part.get_by_role("button", name="Download CSV").click()
    return list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))


def flow_of(api, machine):
    return api.get("api/overview").json()["activity"]["machines"].get(machine, {})


def test_a_new_machine_that_identifies_nothing_is_a_warning_until_it_is_accepted(site, client, api, page):
    stranger = site.new_letter()[1]
    for _ in range(45):
        client.lookup(stranger, machine="blind")
    warning = page.get_by_role("listitem").filter(has_text="blind has identified 0 of 45 letters")
    expect(warning).to_contain_text(re.compile(r"Since \d\d:\d\d"))
    expect(page.locator(".health")).not_to_contain_text("All is well")
    expect(page.locator(".machine").first).to_contain_text("blind")
    assert re.search(r"blind has identified 0 of 45 .* Since 20", site.run("status").stdout)

    warning.get_by_role("link", name="Failed lookups").click()
    expect(page.locator(".lookups a", has_text="blind")).to_have_count(45)
    page.visit(page="machine", machine="blind")
    expect(page.part("Totals").get_by_label("Identified", exact=True)).to_contain_text("0.0%")
    page.get_by_role("button", name="Accept as normal").click()
    expect(warning).to_have_count(0)
    assert "has a warning" in site.run("status", "--accept", "blind", status=1).stderr


def test_refused_lookups_count_against_their_machine_and_can_be_replayed_or_discarded(site, client, api, page):
    first, second = site.new_letter()
    client.store(first)
    for number in reversed(range(42)):  # a warning counts from the first refusal
        if number < 2:
            client.lookup(second, machine="garbled")
        else:
            with pytest.raises(Refused):
                client.lookup(b"no image", machine="garbled", lookup_id=f"garbled-{number}")
    expect(page.locator(".machine.fault", has_text="garbled")).to_contain_text("4.8%")
    eventually(lambda: client.report(now_ms() - 600_000, machine="garbled").total.identified == round(2 / 42, 4))
    warning = page.get_by_role("listitem").filter(has_text="garbled has had 40 of 42 messages refused")
    warning.get_by_role("link", name="Refused messages").click()
    rows = page.locator("tbody tr")
    expect(rows).to_have_count(40)
    expect(rows.first).to_contain_text(re.compile(r"20\d\d, [\d:]+\s*garbled\s*lookup.*bad image.*JPEG"))

    page.get_by_label("Choose garbled-41").check()
    page.get_by_role("button", name="Replay").click()
    expect(page.locator("main").get_by_role("status")).to_have_text("Replayed 1 message.")
    eventually(lambda: flow_of(api, "garbled")["rejected"] == 41)
    page.reload()
    page.get_by_label("Choose all 40").check()
    page.get_by_role("button", name="Discard").click()
    expect(page.locator("main")).to_contain_text("No refused message is kept")
    assert "garbled" not in site.run("dead-letters", "list").stdout
    assert "garbled has had" not in site.run("status", "--accept", "garbled").stdout


def test_a_letter_that_is_sent_again_counts_once(site, api):
    first, second = site.new_letter()
    with site.client(machine="stammering") as client:
        for _ in range(3):
            client.store(first, piece_id="said-thrice")
            client.lookup(second, lookup_id="asked-thrice")
        stranger = site.new_letter()[1]
        eventually(lambda: client.lookup(stranger, lookup_id="a-stranger").reason == "unknown")
    eventually(lambda: flow_of(api, "stammering").get("identified", 1) not in (1, None))
    assert [flow_of(api, "stammering")[name] for name in ("lookups", "identified")] == [2, 0.5]


def test_forty_machines_show_at_once_on_a_wall_with_the_worst_first(open_page, site, client):
    first, second = site.new_letter()
    client.store(first)
    for number in range(9000, 9039):
        client.lookup(second, machine=str(number))
    client.lookup(site.new_letter()[1], machine="9039")
    page = open_page(site.endpoints.console_url, viewport=WALL)
    machines = page.locator(".machine strong", has_text=re.compile(r"^90\d\d$"))
    expect(machines).to_have_count(40)
    expect(machines.first).to_have_text("9039")
    expect(page.locator(".machine").nth(39)).to_be_in_viewport(ratio=1)
    machines.first.click()
    expect(page.get_by_role("heading", name="9039")).to_be_visible()
    expect(page.part("Now").get_by_label("Identified", exact=True)).to_contain_text("0.0%")


def test_a_chosen_period_has_its_totals_trend_jobs_and_downloads(open_page, site, client):
    morning = (datetime.now(UTC) - timedelta(days=1)).replace(hour=6, minute=0, second=0, microsecond=0)
    for hour, job in enumerate(["=spring", "=spring", "autumn"]):
        (first, second), seen = site.new_letter(), morning + timedelta(hours=hour)
        piece_id = client.store(first, metadata={"job": job}, captured_at=seen, machine="early").piece_id
        client.lookup(second, captured_at=seen + timedelta(minutes=5), machine="early")
    client.lookup(site.new_letter()[1], captured_at=seen, machine="early")
    client.update(piece_id, due=seen + timedelta(hours=1))
    eventually(lambda: client.report(morning, machine="early").total.overdue)

    page = open_page(site.endpoints.console_url, timezone_id="Asia/Kolkata")
    page.visit(page="reports")
    page.get_by_label("From").fill(f"{morning:%Y-%m-%d}T11:30")
    page.get_by_label("to", exact=True).fill(f"{morning:%Y-%m-%d}T14:30")
    page.get_by_role("button", name="Show", exact=True).click()
    page.reload()
    expect(page.part("Totals").locator(".tile strong")).to_have_text(["3", "3", "0", "1", "75.0%", "0"])
    trend = page.get_by_role("img", name=re.compile("^Lookups"))
    expect(trend.locator("g:has(rect.match) title")).to_contain_text(["11:35", "12:35", "13:35"])
    expect(page.part("Jobs").locator("tbody a")).to_have_text(["autumn", "=spring"])
    jobs = downloaded(page, page.part("Jobs"))
    assert [(row["group"], row["stored"]) for row in jobs] == [("'=spring", "2"), ("autumn", "1")]
    expect(page.part("Overdue now")).to_contain_text(piece_id)
    assert piece_id in [row["piece_id"] for row in downloaded(page, page.part("Overdue now"))]

    page.visit(page="machine", machine="early", period="week")
    expect(page.part("Totals").get_by_label("Stored", exact=True)).to_contain_text("3")
    page.get_by_role("link", name="Last hour").click()
    expect(page.part("Totals").get_by_label("Stored", exact=True).locator("strong")).to_have_text("0")


def test_a_download_has_the_letters_of_every_page(site, client, page):
    for number in range(3):
        client.store(site.new_letter()[0], metadata={"paged": "yes", "number": number})
    eventually(lambda: len(list(client.find({"paged": "yes"}))) == 3)
    page.route("**/*limit=1000*", lambda route: route.continue_(url=route.request.url.replace("limit=1000", "limit=2")))
    page.visit(page="letters", where="paged:yes")
    assert [json.loads(row["metadata"])["number"] for row in downloaded(page, page.part("Letters"))] == [2, 1, 0]


def test_a_credential_is_shown_once_and_can_be_revoked(api, page):
    page.visit(page="credentials")
    for _ in range(2):
        page.get_by_label("Name").fill("sorter-9")
        page.get_by_role("button", name="Add").click()
        token = page.get_by_label("Token").input_value()
    expect(page.get_by_role("alert")).to_contain_text("sorter-9")

    def asking_who():
        return httpx.get(api.base_url.join("api/me"), headers={"Authorization": f"Bearer {token}"})

    assert asking_who().json() == {"name": "sorter-9", "role": "sorter"}
    page.reload()
    page.get_by_role("button", name="Revoke sorter-9").click()
    expect(page.part("Credentials")).not_to_contain_text("sorter-9")
    assert (asking_who().status_code, token in page.content()) == (401, False)
