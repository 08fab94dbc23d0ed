"""Real servers for the tests: one RabbitMQ and one Redis for the run, empty for each test."""

import os
import secrets
from urllib.parse import urlsplit

import httpx
import pytest
import redis
from hypothesis import settings
from playwright.sync_api import sync_playwright

from mailprint.local.process import LOOPBACK, free_port
from mailprint.local.servers import USER, epmd_server, rabbitmq_server, redis_server
from mailprint.local.system import temporary_system
from support.postgres import running_postgres
from support.site import Site
from support.tools import tool

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def away_from_the_developers_system(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("MAILPRINT_")]:
            patch.delenv(name)
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data-home")))
        yield


@pytest.fixture(scope="session")
def epmd(tmp_path_factory):
    with epmd_server(tmp_path_factory.mktemp("epmd")) as server:
        yield server


@pytest.fixture(scope="session")
def management_port():
    return free_port()


@pytest.fixture(scope="session")
def shared_rabbitmq(tmp_path_factory, epmd, management_port):
    """A test that kills it must start it again."""
    config = {"management_agent.disable_metrics_collector": "false"}
    folder, password = tmp_path_factory.mktemp("rabbitmq"), secrets.token_hex()
    server = rabbitmq_server(folder, password, epmd, node="shared", admin_port=management_port, config=config)
    server.start()
    yield server
    server.kill()


@pytest.fixture(scope="session")
def management(shared_rabbitmq, management_port):
    """An HTTP client of the shared broker's management API."""
    auth = (USER, urlsplit(shared_rabbitmq.url).password)
    with httpx.Client(base_url=f"http://{LOOPBACK}:{management_port}/api", auth=auth, timeout=60) as client:
        yield client


@pytest.fixture(scope="session")
def shared_redis(tmp_path_factory):
    """A test that kills it must start it again."""
    with redis_server(tmp_path_factory.mktemp("redis"), secrets.token_hex()) as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    """A test that stops it must start it again."""
    with running_postgres() as server:
        yield server


@pytest.fixture
def vhost(management):
    name = f"test-{secrets.token_hex(4)}"
    management.put(f"/vhosts/{name}").raise_for_status()
    yield name
    management.delete(f"/vhosts/{name}").raise_for_status()


@pytest.fixture
def amqp_url(shared_rabbitmq, vhost):
    """A broker with nothing declared."""
    return shared_rabbitmq.url.replace("%2F", vhost)


@pytest.fixture
def redis_url(shared_redis):
    """An empty Redis."""
    with redis.Redis.from_url(shared_redis.url) as client:
        client.flushall()
    return shared_redis.url


@pytest.fixture(scope="session")
def site(shared_rabbitmq, management, management_port):
    """The whole system, with a Redis of its own, for tests that use it as its users do and break nothing."""
    management.put("/vhosts/site").raise_for_status()
    admin_url = f"http://{USER}:{urlsplit(shared_rabbitmq.url).password}@{LOOPBACK}:{management_port}"
    amqp_url = shared_rabbitmq.url.replace("%2F", "site")
    with temporary_system(workers=1, amqp_url=amqp_url, broker_admin_url=admin_url) as system:
        yield Site(system)


@pytest.fixture
def client(site):
    with site.client(machine="sorter-1") as client:
        yield client


@pytest.fixture(scope="module")
def browser():
    """For a module only: while Playwright runs, its event loop is the main thread's."""
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    path = tool("chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=flags) as browser:
        yield browser
