"""`mailprint up --listen` on one host, and a sorter on another."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from mailprint.local.folder import DataFolder
from support.certificates import company_certificate
from support.hosts import SERVER_ADDRESS, two_hosts
from support.letters import MAIL
from support.site import MAILPRINT
from support.tools import tool
from support.waiting import eventually

MANUAL = Path(__file__).parents[2] / "docs/connecting.md"
CONNECT = "import sys, pathlib, mailprint.broker.link as l; l.Link(sys.argv[1], '', *map(pathlib.Path, sys.argv[2:]))"


@pytest.fixture(scope="module")
def hosts():
    with two_hosts() as both:
        yield both


@contextmanager
def listening(server, data, *options):
    folder = DataFolder(data)
    with subprocess.Popen(server.command(*MAILPRINT, "up", "--data", data, "--workers", 1, *options)) as process:
        try:
            eventually(lambda: process.poll() is not None or (data / "endpoints.json").exists(), timeout=400)
            assert process.poll() is None
            yield folder
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def folder(hosts, tmp_path_factory):
    with listening(hosts[0], tmp_path_factory.mktemp("lan") / "my data", "--listen", SERVER_ADDRESS) as running:
        yield running


def machines(server, folder, *arguments, **options):
    return server.run(*MAILPRINT, "machines", *arguments, "--data", folder.path, **options)


def test_every_example_runs_on_a_sorter_with_only_what_was_printed_for_it(hosts, folder, tmp_path):
    (server, sorter), printed = hosts, machines(hosts[0], folder, "add", "inward-1").stdout
    told = dict(re.findall(r"^  (\w+) +(\S+)", printed, re.MULTILINE))
    (tmp_path / "ca.pem").write_text(printed[printed.index("-----BEGIN") :])
    (tmp_path / "first.jpg").write_bytes(MAIL.first_pass(0).image)
    (tmp_path / "second.jpg").write_bytes(MAIL.second_pass(0, conditions=()).image)
    env = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "TOKEN": told["Token"],
        "CONSOLE": told["HTTP"].partition("/api/")[0],
        "MAILPRINT_AMQP_URL": told["AMQP"],
        "EXCHANGE": told["Exchange"],
    }
    tool("curl")
    said = ""
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", MANUAL.read_text(), re.MULTILINE | re.DOTALL):
        program = {"python": [sys.executable], "sh": ["sh", "-e"], "js": [tool("node")]}[language]
        (example := tmp_path / f"example.{language}").write_text(code)
        trust = {"NODE_EXTRA_CA_CERTS": "ca.pem"} | ({"SSL_CERT_FILE": "ca.pem"} if "pika" in code else {})
        said += sorter.run(*program, example, env=env | trust, cwd=tmp_path).stdout
    assert '"status": "stored"' in said and "to bin 12" in said

    def sightings():
        journey = server.run(*MAILPRINT, "journey", "inward-1-000017", "--json", "--data", folder.path)
        return [each["machine"] for each in json.loads(journey.stdout)["sightings"]]

    assert eventually(lambda: sightings() == ["inward-1"] * 4)


def test_only_the_two_ports_are_open_and_only_to_tls(hosts, folder):
    server, sorter = hosts
    addresses = [line.split()[3] for line in server.run(tool("ss"), "-Hltun").stdout.replace("tcp ", "").splitlines()]
    beyond_loopback = {each for each in addresses if not each.startswith(("127.0.0.1:", "[::1]:"))}
    assert beyond_loopback == {f"{SERVER_ADDRESS}:5671", f"{SERVER_ADDRESS}:8443"}

    issued = json.loads(machines(server, folder, "add", "plain", "--json").stdout)
    ca_file, curl = folder.path / "tls/ca.pem", [tool("curl"), "--silent", "--oauth2-bearer", issued["token"]]
    sorter.run(sys.executable, "-c", CONNECT, issued["amqp_url"], ca_file)
    sorter.run(sys.executable, "-c", CONNECT, issued["amqp_url"].replace("amqps:", "amqp:"), status=1)
    assert "CERTIFICATE_VERIFY" in sorter.run(sys.executable, "-c", CONNECT, issued["amqp_url"], status=1).stderr
    sorter.run(*curl, "--fail", "--cacert", ca_file, f"{issued['console_url']}/api/me")
    sorter.run(*curl, f"http://{SERVER_ADDRESS}:8443/api/me", status=52)  # no reply

    services = re.sub(r"^amqp(.*)@[^/]*", rf"amqps\1@{SERVER_ADDRESS}:5671", folder.endpoints().amqp_url)
    assert "ACCESS_REFUSED" in sorter.run(sys.executable, "-c", CONNECT, services, ca_file, status=1).stderr


def test_machines_are_listed_and_revoked_and_no_file_holds_a_token(hosts, folder):
    server, _ = hosts
    link = re.search(r"Console +(\S+)", machines(server, folder, "add", "returns", "--role", "desk").stdout)[1]
    assert link.startswith(f"https://{SERVER_ADDRESS}:8443/#token=returns.")
    assert re.search(r"returns +desk +AMQP, HTTP", machines(server, folder, "list").stdout)
    server.run("grep", "--recursive", "--quiet", "--no-messages", link.rpartition(".")[2], folder.path, status=1)
    machines(server, folder, "revoke", "returns")
    assert "no credential" in machines(server, folder, "revoke", "returns", status=1).stderr


@pytest.mark.soak
def test_credentials_outlast_a_restart_with_a_given_certificate_and_nothing_is_open_without_the_option(tmp_path):
    chain, key, root = company_certificate(tmp_path / "company", f"IP:{SERVER_ADDRESS}")
    with two_hosts() as (server, sorter):
        with listening(server, tmp_path / "data") as folder:
            issued = json.loads(machines(server, folder, "add", "early", "--json").stdout)
            assert SERVER_ADDRESS not in (listed := server.run(tool("ss"), "-Hltn").stdout)
            assert all(line.split()[3].startswith(("127.0.0.1:", "[::1]:")) for line in listed.splitlines())
        options = ["--listen", "0.0.0.0", "--name", SERVER_ADDRESS, "--certificate", chain, "--key", key]
        with listening(server, tmp_path / "data", *options, "--amqp-port", 6000, "--https-port", 6001) as folder:
            url = re.sub(r"^amqp(.*)@[^/]*", rf"amqps\1@{SERVER_ADDRESS}:6000", issued["amqp_url"])
            sorter.run(sys.executable, "-c", CONNECT, url, root)
            curl = [tool("curl"), "--fail", "--cacert", root, "--oauth2-bearer", issued["token"]]
            assert "early" in sorter.run(*curl, f"https://{SERVER_ADDRESS}:6001/api/me").stdout
            later = json.loads(machines(server, folder, "add", "later", "--json").stdout)
            assert (later["console_url"], later["ca_certificate"]) == (f"https://{SERVER_ADDRESS}:6001", None)
