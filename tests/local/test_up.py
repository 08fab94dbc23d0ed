import ipaddress
import itertools
import json
import os
import signal
import stat
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from mailprint.client import Client, NoAnswer
from mailprint.local import fetch, machine
from mailprint.local.folder import DataFolder, Remembered
from mailprint.runtime.errors import UserError
from mailprint.simulate.mail import Mail
from mailprint.simulate.profiles import PROFILES
from support.site import MAILPRINT, mailprint
from support.waiting import eventually


def processes_in(folder):
    """Every process that `up` starts works in its folder, and so do their children."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cwd").readlink().is_relative_to(folder):
                found.append(process)
    return found


def listening_addresses(processes):
    sockets = set()
    for descriptor in (each for process in processes for each in process.glob("fd/*")):
        with suppress(OSError):
            sockets.add(str(descriptor.readlink()))
    rows = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()[1:]]
    hosts = {bytes.fromhex(row[1].split(":")[0]) for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets}
    return {
        str(ipaddress.ip_address(b"".join(host[n : n + 4][::-1] for n in range(0, len(host), 4)))) for host in hosts
    }


@pytest.fixture
def up(tmp_path):
    """Starts `mailprint up`, and gives the process once it has announced its endpoints."""
    folder = DataFolder(tmp_path / "my data")

    def start():
        process = stack.enter_context(subprocess.Popen([*MAILPRINT, "up", "--data", folder.path, "--workers", "1"]))
        stack.callback(process.kill)
        eventually(lambda: process.poll() is not None or (folder.path / "endpoints.json").exists(), timeout=400)
        assert process.poll() is None
        return process, folder

    with ExitStack() as stack:
        yield start


def pids(folder):
    return {each["role"]: each["pid"] for each in json.loads((folder.path / "endpoints.json").read_text())["processes"]}


def test_up_is_private_supervises_and_finds_everything_again(up):
    mail = Mail(letters=1, profile=PROFILES["one-of-a-kind"])
    process, folder = up()
    before = folder.endpoints()
    assert pids(folder).keys() == {"rabbitmq", "redis", "ingest", "anchor", "matcher", "history", "webhooks", "console"}
    assert stat.S_IMODE(folder.path.stat().st_mode) == 0o700
    assert stat.S_IMODE((folder.path / "endpoints.json").stat().st_mode) == 0o600
    assert listening_addresses(processes_in(folder.path)) - {"::1"} == {"127.0.0.1"}
    assert "another `mailprint up`" in mailprint("up", "--data", folder.path, status=1).stderr

    victims = {role: pids(folder)[role] for role in ("redis", "ingest")}
    for pid in victims.values():
        os.kill(pid, signal.SIGKILL)
    eventually(lambda: not victims.items() & pids(folder).items())
    with Client(before.amqp_url, timeout=120) as client:
        client.store(mail.first_pass(0).image, piece_id="kept")

    process.terminate()
    assert process.wait(120) == 0
    assert not (folder.path / "endpoints.json").exists()
    eventually(lambda: not processes_in(folder.path))
    secrets = json.loads((folder.path / "state.json").read_text())
    logs = "".join(log.read_text() for log in folder.path.rglob("*.log"))
    assert not any(secrets[name] in logs for name in ("broker_password", "store_password", "console_token"))

    process, _ = up()
    assert folder.endpoints().model_dump(exclude={"processes"}) == before.model_dump(exclude={"processes"})
    with Client(before.amqp_url, timeout=120) as client:
        assert client.lookup(mail.second_pass(0).image).piece_id == "kept"

    process.kill()
    eventually(lambda: not processes_in(folder.path))
    assert folder.endpoints() is None


@pytest.mark.soak
def test_up_outlasts_a_full_disk_and_carries_on_when_there_is_room(tmp_path):
    mail, data = Mail(letters=2, profile=PROFILES["one-of-a-kind"]), tmp_path / "data"
    data.mkdir()
    on_a_small_disk = f'mount -t tmpfs -o size=400m,mode=700 none {data} && exec "$@" up --data {data} --workers 1'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", on_a_small_disk, "sh", *MAILPRINT]
    with subprocess.Popen(command) as process, ExitStack() as stack:
        stack.callback(process.kill)
        folder = DataFolder(Path(f"/proc/{process.pid}/root{data}"))
        url = eventually(folder.endpoints, timeout=400).amqp_url
        with Client(url, timeout=120) as client:
            client.store(mail.first_pass(0).image, piece_id="before")
        with pytest.raises(OSError, match="No space"), (folder.path / "filler").open("wb") as filler:
            filler.writelines(itertools.repeat(bytes(4096)))
        os.kill(pids(folder)["ingest"], signal.SIGKILL)
        with Client(url, timeout=20) as client, pytest.raises(NoAnswer):
            client.store(mail.first_pass(1).image, piece_id="during")
        assert process.poll() is None
        (folder.path / "filler").unlink()
        with Client(url, timeout=180) as client:
            client.store(mail.first_pass(1).image, piece_id="during")
            assert [client.lookup(mail.second_pass(each).image).piece_id for each in (0, 1)] == ["before", "during"]


def test_a_shared_folder_is_refused_and_left_as_it_is(tmp_path):
    tmp_path.chmod(0o1777)
    with pytest.raises(UserError, match="a folder of your own"), DataFolder(tmp_path).claimed():
        pass
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o1777


def test_a_port_that_another_program_has_taken_is_given_up(shared_redis):
    assert Remembered(ports={"redis": shared_redis.port}).port("redis") != shared_redis.port


def test_without_the_local_extra_the_remedy_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(fetch, "find_spec", lambda name: None)
    with pytest.raises(UserError, match=r"\[local\]"):
        fetch.server_prefix()


@pytest.mark.parametrize(
    ("cpu", "memory", "workers"), [("max 100000", "max", 8), ("250000 100000", "max", 3), ("max 100000", 2**32, 2)]
)
def test_the_workers_fit_a_containers_limits(tmp_path, monkeypatch, cpu, memory, workers):
    (tmp_path / "cpu.max").write_text(f"{cpu}\n")
    (tmp_path / "memory.max").write_text(f"{memory}\n")
    monkeypatch.setattr(machine, "CGROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(8))
    monkeypatch.setattr(os, "sysconf", lambda name: 2**20)
    assert machine.default_workers() == workers
