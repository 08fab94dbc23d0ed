"""A server that is suspended refuses nothing and answers nothing. The page must say so, and say it first."""

import json
import re
import shlex

import pytest
from playwright.sync_api import expect

from support.faults import frozen

pytestmark = pytest.mark.soak


def pid_of(site, role):
    return next(each.pid for each in site.endpoints.processes if each.role == role)


@pytest.fixture
def page(open_page, own_site):
    """With traffic on it, and well before and after."""
    first, second = own_site.new_letter()
    with own_site.client(machine="sorter-1") as client:
        client.store(first)
        client.lookup(second)
    page = open_page(own_site.endpoints.console_url)
    expect(page.locator(".machine")).to_contain_text("100.0%")
    expect(page.locator(".health")).to_contain_text("All is well")
    yield page
    page.visit(page="overview")
    expect(page.locator(".health")).to_contain_text("All is well")
    expect(page.locator(".stale-mark")).to_have_count(0)


def test_an_empty_system_says_how_to_get_mail_in(open_page, own_site):
    """It comes before the tests that store letters."""
    page = open_page(own_site.endpoints.console_url)
    expect(page.part("No mail has come yet")).to_contain_text(f"send mail/first --data {own_site.system.folder.path}")


def test_a_suspended_console_leaves_every_figure_marked_with_its_age(own_site, page):
    with frozen(pid_of(own_site, "console")):
        expect(page.locator(".health")).to_contain_text("No news")
        expect(page).to_have_title(re.compile("No news"))
        expect(page.locator(".problems")).to_contain_text("logs/console-1.log")
        expect(page.locator(".dated:not(.stale)")).to_have_count(0)
        expect(page.part("Machines")).to_contain_text(re.compile(r"Out of date: from [\d:]+, \d\d s ago"))


def test_a_suspended_redis_leaves_no_traffic_shown_as_now(own_site, page):
    with frozen(pid_of(own_site, "redis")):
        expect(page.locator(".problems li")).to_contain_text(["Redis does not answer"])
        for name in ("Machines", "Lookups a second", "Identified", "Letters"):
            expect(page.part(name)).to_contain_text("Out of date")
        expect(page.part("Lookups a second")).not_to_contain_text("now")
        expect(page.part("Backlog")).not_to_contain_text("Out of date")
        page.reload()
        expect(page.locator("main")).to_contain_text("There are no figures")


def test_a_suspended_broker_is_the_only_problem_and_a_fresh_page_shows_it(open_page, own_site, page):
    folder = own_site.system.folder.path
    with frozen(pid_of(own_site, "rabbitmq")):
        fresh = open_page(own_site.endpoints.console_url)
        for name in ("reports", "desk", "letters", "refused", "reports", "overview"):  # whose requests all hang
            page.visit(page=name)
            page.wait_for_timeout(200)
        seen = set()
        while own_site.api.get("api/overview").json()["services"].get("matcher"):  # until they fall silent too
            seen.update(each["kind"] for each in own_site.api.get("api/overview").json()["problems"])
            page.wait_for_timeout(500)
        assert seen == {"server"}
        assert "Not well" in page.locator(".health").inner_text()
        for each in (page, fresh):
            expect(each.locator(".problems li")).to_have_count(1)
            expect(each.locator(".problems li")).to_contain_text("RabbitMQ does not answer")
            expect(each.locator(".problems code")).to_have_text(f"mailprint up --data {shlex.quote(str(folder))}")
        expect(page.part("Backlog")).to_contain_text("Out of date")
        (problem,) = json.loads(own_site.run("status", "--json", status=1).stdout)["problems"]
        assert problem["remedy"] == own_site.api.get("api/overview").json()["problems"][0]["remedy"]
        assert (folder / "rabbitmq/rabbitmq.log").exists()
        assert str(folder / "rabbitmq/rabbitmq.log") in problem["remedy"]


def test_a_suspended_history_marks_the_queue_and_leaves_a_journey_its_passes(own_site, page):
    page.visit(page="desk")
    expect(page.locator(".list")).to_contain_text("No lookup is waiting")
    with frozen(pid_of(own_site, "history")), own_site.client() as client:
        expect(page.locator(".list")).to_contain_text("Out of date")
        expect(page.locator(".health")).to_contain_text("warnings")
        page.visit(letter=client.store(own_site.new_letter()[0]).piece_id)
        expect(page.part("Steps")).to_contain_text(re.compile("history does not answer.*First pass"))
