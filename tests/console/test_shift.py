"""A simulated shift, in which one camera gets dirty and stays so. The page, `status` and the alert must agree."""

import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import cv2
import httpx
import numpy as np
import pytest
import yaml
from playwright.sync_api import expect

from mailprint.console.machines import Standings
from mailprint.local.process import Process, free_port
from mailprint.runtime.clock import now_ms
from mailprint.runtime.settings import load_settings
from mailprint.store import keys, standings
from mailprint.store.activity import BUCKET_MS
from mailprint.store.connection import Store
from support.tools import tool
from support.waiting import eventually

pytestmark = pytest.mark.soak
ALERTS = Path(__file__).parents[2] / "deploy/prometheus/alerts.yml"
LETTERS, HOURS, DIRTY_FROM = 20, 8, 4


def through_a_dirty_lens(image):
    return cv2.imencode(".jpg", cv2.GaussianBlur(cv2.imdecode(np.frombuffer(image, np.uint8), 0), None, 9))[1].tobytes()


@pytest.fixture
def alerted_machines(own_site, tmp_path):
    targets = [{"files": [str(own_site.system.folder.path / "prometheus-targets.json")]}]
    config = {
        "global": {"scrape_interval": "5s", "evaluation_interval": "1s"},
        "rule_files": [str(ALERTS)],
        "scrape_configs": [{"job_name": "mailprint", "file_sd_configs": targets}],
    }
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    port = free_port()
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address=127.0.0.1:{port}"]

    def ask():
        query = 'ALERTS{alertname="MailprintIdentifiedShareFalling", alertstate="firing"}'
        reply = httpx.get(f"http://127.0.0.1:{port}/api/v1/query", params={"query": query})
        return [each["metric"]["machine"] for each in reply.raise_for_status().json()["data"]["result"]]

    with Process("prometheus", [tool("prometheus"), *flags], tmp_path / "prometheus.log", {}, port):
        eventually(lambda: httpx.get(f"http://127.0.0.1:{port}/-/ready").is_success)
        yield ask


def test_a_dirty_camera_is_a_warning_until_it_is_cleaned(open_page, own_site, alerted_machines):
    began = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(hours=HOURS)
    letters = [own_site.new_letter() for _ in range(LETTERS)]
    client, page = own_site.client(), open_page(own_site.endpoints.console_url, timezone_id="UTC")

    def sort(hour, is_dirty):
        seen = began + timedelta(hours=hour)
        for number, (_, image) in enumerate(letters):
            client.lookup(image, machine="clean", captured_at=seen)
            smudged = through_a_dirty_lens(image) if is_dirty and number % 5 < 3 else image
            client.lookup(smudged, machine="dirty", captured_at=seen, dpi=200)

    def warnings():
        problems = json.loads(own_site.run("status", "--json").stdout)["problems"]
        return [(each["machine"], each["since"]) for each in problems]

    def next_bucket():
        """Counts have the server's time, whatever the time of capture. This keeps two spells of them apart."""
        page.wait_for_timeout(2000 + BUCKET_MS)

    for first, _ in letters:
        client.store(first, machine="feeder", captured_at=began)
    for hour in range(DIRTY_FROM):
        sort(hour, is_dirty=False)
    next_bucket()
    assert (warnings(), alerted_machines()) == ([], [])
    expect(page.locator(".health")).to_contain_text("All is well")

    soiled_at = now_ms()
    for hour in range(DIRTY_FROM, HOURS):
        sort(hour, is_dirty=True)
    warning = page.locator(".problems li")
    expect(warning).to_contain_text([re.compile(r"dirty has identified .* where 100% is usual. +Since")])
    ((machine, since),) = warnings()
    assert (machine, since >= soiled_at - BUCKET_MS) == ("dirty", True)
    eventually(lambda: alerted_machines() == ["dirty"])

    # What an hour does: the counts expire. And the console is started again.
    store, ended_at = Store(load_settings(redis_url=own_site.endpoints.redis_url)), now_ms()
    eventually(lambda: saved_until(store) >= ended_at - BUCKET_MS, timeout=180)
    store.run(*(("DEL", keys.COUNTS + name) for batch in store.scan(keys.COUNTS) for name in batch))
    console = next(each for each in own_site.system.services if each.role == "console")
    console.kill()
    expect(page.locator(".health")).to_contain_text("No news")
    console.start()
    sort(HOURS - 1, is_dirty=True)
    expect(warning).to_contain_text(["dirty has identified"])
    assert (warnings(), alerted_machines()) == ([("dirty", since)], ["dirty"])

    warning.get_by_role("link", name="Failed lookups").click()
    expect(page.locator(".lookups a", has_text="dirty")).to_have_count(12 * (HOURS - DIRTY_FROM + 1))
    page.locator(".lookups a").last.click()
    expect(page.locator(".query .whole")).to_be_visible()
    start = round(began.timestamp() * 1000)
    page.visit(page="machine", machine="dirty", since=start, until=start + HOURS * 3_600_000)
    trend = page.get_by_role("img", name="Share identified").locator("g:has(rect.match) title")
    expect(trend).to_contain_text([": identified 100%"] * DIRTY_FROM + [": identified 40%"] * (HOURS - DIRTY_FROM))

    next_bucket()
    for _ in range(8):
        sort(HOURS, is_dirty=False)
    expect(page.locator(".health")).to_contain_text("All is well")
    assert warnings() == []
    eventually(lambda: alerted_machines() == [])
    client.close()


def saved_until(store):
    return Standings.model_validate_json(standings.read(store) or b"{}").counted_until
