from contextlib import ExitStack
from urllib.parse import urlencode

import httpx
import pytest
from playwright.sync_api import expect

from mailprint.local.system import temporary_system
from support.site import Site

expect.set_options(timeout=60_000)
LAPTOP = {"width": 1280, "height": 720}


def api_of(site):
    base, token = site.endpoints.console_url.split("#token=")
    return httpx.Client(base_url=base, headers={"Authorization": f"Bearer {token}"}, timeout=60)


@pytest.fixture
def api(site):
    with api_of(site) as client:
        yield client


@pytest.fixture(scope="module")
def own_site():
    """A whole system, both servers included, that a module may break."""
    with temporary_system(workers=1) as system:
        site = Site(system)
        with api_of(site) as site.api:
            yield site


@pytest.fixture
def open_page(browser):
    """Opens a console's link. The test fails if the page asks another server, breaks its own policy or throws.

    `page.visit(page="desk")` goes to one of its addresses, and `page.part("Machines")` finds a section by its name.
    """
    faults = []

    def open_link(link, **options):
        base = link.partition("#")[0]
        page = stack.enter_context(browser.new_page(**{"viewport": LAPTOP} | options))
        page.set_default_timeout(60_000)
        page.on("request", lambda each: each.url.removeprefix("blob:").startswith(base) or faults.append(each.url))
        page.on("console", lambda each: "Content Security Policy" in each.text and faults.append(each.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else faults.append(dialog.message))
        page.visit = lambda **route: page.goto(f"{base}#{urlencode(route)}")
        page.part = lambda name: page.locator(f'section[aria-label="{name}"]')
        page.goto(link)
        page.locator(".health, .sign-in").wait_for()
        return page

    with ExitStack() as stack:
        yield open_link
    assert faults == []


@pytest.fixture
def page(open_page, site):
    return open_page(site.endpoints.console_url)
