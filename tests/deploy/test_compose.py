import json
import os
import re
import stat
import subprocess
from pathlib import Path

import pytest

from mailprint.local.servers import redis_server
from mailprint.runtime.settings import load_settings
from mailprint.store import upkeep
from mailprint.store.connection import Store
from support.site import mailprint
from support.tools import tool

ROOT = Path(__file__).parents[2]
TLS_VOLUME = "/var/lib/mailprint-tls"


def compose_config(env_file):
    command = [tool("docker-compose"), "--env-file", env_file, "config", "--format", "json"]
    return subprocess.run(command, cwd=ROOT, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True)


@pytest.fixture
def env_file(tmp_path):
    subprocess.run(["sh", ROOT / "deploy/make-env.sh"], cwd=tmp_path, check=True)
    return tmp_path / ".env"


def test_the_passwords_are_random_private_and_never_replaced(env_file):
    written = env_file.read_text()
    assert len({line.partition("=")[2] for line in written.splitlines()}) == 8
    assert stat.S_IMODE(env_file.stat().st_mode) == 0o600
    *kept, dropped = written.splitlines()
    env_file.write_text("\n".join(kept))
    subprocess.run(["sh", ROOT / "deploy/make-env.sh"], cwd=env_file.parent, check=True)
    *same, added = env_file.read_text().splitlines()
    assert same == kept and added.partition("=")[0] == dropped.partition("=")[0]


def test_no_password_has_a_default(env_file):
    lines = env_file.read_text().splitlines()
    for missing in lines:
        env_file.write_text("\n".join(line for line in lines if line != missing))
        assert missing.partition("=")[0] in compose_config(env_file).stderr


def test_the_compose_file_is_valid_and_keeps_its_promises(env_file):
    done = compose_config(env_file)
    assert done.returncode == 0, done.stderr
    services = json.loads(done.stdout)["services"]
    assert {name for name, service in services.items() if "ports" in service} == {"rabbitmq", "console", "grafana"}
    for service in services.values():
        assert service is services["certificate"] or service["healthcheck"]["test"]
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        assert all(Path(each["source"]).exists() for each in service.get("volumes", []) if each["type"] == "bind")
        if build := service.get("build"):
            assert "\nUSER 10001\n" in Path(build["context"], build["dockerfile"]).read_text()
            settings = {
                name.removeprefix("MAILPRINT_").lower(): __file__ if value.startswith(TLS_VOLUME) else value
                for name, value in service["environment"].items()
                if value
            }
            load_settings(**settings)
        else:
            assert service["user"] not in ("root", "0")


def test_only_tls_is_opened_to_other_machines_with_the_certificate_that_is_made_first(env_file, tmp_path):
    env_file.write_text(f"{env_file.read_text()}LISTEN_ADDRESS=192.0.2.10\n")
    services = json.loads(compose_config(env_file).stdout)["services"]
    ports = {(name, port["host_ip"], port["target"]) for name in services for port in services[name].get("ports", [])}
    assert {(name, port) for name, host, port in ports if host != "127.0.0.1"} == {
        ("rabbitmq", 5671),
        ("console", 8443),
    }

    maker, console = services["certificate"], services["console"]["environment"]
    mailprint(*(word.replace(TLS_VOLUME, f"{tmp_path}/tls") for word in maker["command"]), env=maker["environment"])
    used = re.findall(rf"{TLS_VOLUME}/([\w.]+)", f"{console}{(ROOT / 'deploy/rabbitmq/rabbitmq.conf').read_text()}")
    readable = {file.name for file in (tmp_path / "tls").iterdir() if file.stat().st_mode & stat.S_IRGRP}
    assert set(used) == readable == {"server.pem", "server.key", "ca.pem"}
    assert (maker["command"][-1], console["MAILPRINT_PUBLIC_CONSOLE_URL"]) == ("192.0.2.10", "https://192.0.2.10:8443")


def test_the_shipped_redis_configuration_is_durable(tmp_path):
    undone = {"appendonly": "no", "appendfsync": "no", "maxmemory-policy": "allkeys-lru"}
    with redis_server(tmp_path, "secret", config=undone | {"include": f'"{ROOT}/deploy/redis.conf"'}) as server:
        store = Store(load_settings(redis_url=server.url))
        upkeep.require_safe(store)
        assert upkeep.durability_faults(store) == []
