import json
import re
import subprocess
from pathlib import Path

import httpx
import pytest
import yaml

from mailprint.local.process import Process, free_port
from support.tools import tool
from support.waiting import eventually

ROOT = Path(__file__).parents[2]
PROMETHEUS = ROOT / "deploy/prometheus"
RULES = [rule for group in yaml.safe_load((PROMETHEUS / "alerts.yml").read_text())["groups"] for rule in group["rules"]]


def promtool(*arguments, **options):
    done = subprocess.run([tool("promtool"), *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_configuration_is_valid_and_the_alerts_pass_their_tests():
    promtool("check", "config", PROMETHEUS / "prometheus.yml")
    promtool("test", "rules", Path(__file__).with_name("alerts_test.yml"))


def test_every_alert_has_a_test_and_a_runbook_entry():
    tests, runbook = Path(__file__).with_name("alerts_test.yml").read_text(), (ROOT / "docs/operations.md").read_text()
    for rule in (rule for rule in RULES if "alert" in rule):
        assert f"- alertname: {rule['alert']}\n" in tests
        assert f"### {rule['alert']}\n" in runbook
        assert rule["annotations"]["runbook"] == f"docs/operations.md#{rule['alert'].lower()}"


@pytest.fixture
def prometheus(site, tmp_path):
    """The shipped configuration, finding its targets as the docs say for `mailprint up`, and scraping faster."""
    config = yaml.safe_load((PROMETHEUS / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(PROMETHEUS / name) for name in config["rule_files"]]
    (job,) = config["scrape_configs"]
    del job["dns_sd_configs"]
    job["file_sd_configs"] = [{"files": [str(site.system.folder.path / "prometheus-targets.json")]}]
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    port = free_port()
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address=127.0.0.1:{port}"]
    site.run("subscriptions", "create", "monitored")
    with Process("prometheus", [tool("prometheus"), *flags], tmp_path / "prometheus.log", {}, port):
        yield f"http://127.0.0.1:{port}/api/v1/query"
    site.run("subscriptions", "delete", "monitored", "--discard")


def test_the_metrics_are_conventional_and_feed_every_panel_and_alert(site, client, prometheus):
    panels = json.loads((ROOT / "deploy/grafana/dashboards/mailprint.json").read_text())["panels"]
    queries = {target["expr"].replace("$__rate_interval", "1m") for panel in panels for target in panel["targets"]}
    queries |= {name for rule in RULES for name in re.findall(r"[\w:]*mailprint_[\w:]+", rule["expr"])}
    first, second = site.new_letter()
    client.store(first)

    def has_data(query):
        response = httpx.get(prometheus, params={"query": query})
        return response.is_success and any(each["value"][1] != "NaN" for each in response.json()["data"]["result"])

    def all_have_data():
        client.lookup(second)
        queries.difference_update([query for query in queries if has_data(query)])
        return not queries

    try:
        eventually(all_have_data)
    finally:
        assert queries == set()
    for service in site.system.services:
        promtool("check", "metrics", input=httpx.get(service.url).text)
