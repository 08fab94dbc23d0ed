import secrets
from contextlib import contextmanager

import pytest

from mailprint.local.servers import redis_server
from support.deployment import deployed


@pytest.fixture(scope="session")
def single_servers(tmp_path_factory, shared_rabbitmq, management):
    """Gives a deployment on a virtual host and a Redis of its own, for fixtures that outlast one test."""

    @contextmanager
    def deploy(**settings):
        folder, vhost = tmp_path_factory.mktemp("system"), f"system-{secrets.token_hex(4)}"
        management.put(f"/vhosts/{vhost}").raise_for_status()
        amqp_url = shared_rabbitmq.url.replace("%2F", vhost)
        with (
            redis_server(folder / "redis", secrets.token_hex()) as redis,
            deployed(folder, amqp_url=amqp_url, redis_url=redis.url, **settings) as system,
        ):
            system.redis = redis
            yield system
        management.delete(f"/vhosts/{vhost}").raise_for_status()

    return deploy


@pytest.fixture
def empty(single_servers):
    """No service runs yet."""
    with single_servers() as system:
        yield system
