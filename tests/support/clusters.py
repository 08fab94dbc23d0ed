"""Servers in the shapes that production has: clustered, and behind TLS."""

import secrets
import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

import redis

from mailprint.local.fetch import server_prefix
from mailprint.local.process import LOOPBACK, free_port
from mailprint.local.servers import rabbitmq_server, redis_server
from support.deployment import start_together
from support.waiting import eventually


@contextmanager
def killed_afterwards(processes):
    try:
        yield start_together(processes)
    finally:
        for process in processes:
            process.kill()


def redis_cli(server, *arguments):
    command = (server_prefix() / "bin/redis-cli", "-h", LOOPBACK, "-p", str(server.port), *map(str, arguments))
    environment = {"REDISCLI_AUTH": urlsplit(server.url).password}
    return subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout


def rabbitmqctl(server, *arguments):
    command = (server_prefix() / "lib/rabbitmq/sbin/rabbitmqctl", *arguments)
    subprocess.run(command, env=server.env, check=True, capture_output=True)


@contextmanager
def redis_cluster(folder):
    """Three masters."""
    password, bus_ports = secrets.token_hex(), [free_port() for _ in range(3)]
    configs = ({"cluster-enabled": "yes", "cluster-port": port} for port in bus_ports)
    nodes = [redis_server(folder / f"redis-{n}", password, config=config) for n, config in enumerate(configs)]
    with killed_afterwards(nodes):
        redis_cli(nodes[0], "--cluster", "create", *(f"{LOOPBACK}:{node.port}" for node in nodes), "--cluster-yes")
        for node in nodes:
            with redis.Redis.from_url(node.url) as client:
                eventually(lambda client=client: client.cluster("info")["cluster_state"] == "ok")
        yield nodes


@contextmanager
def rabbitmq_cluster(folder, epmd):
    password, names = secrets.token_hex(), [f"node{secrets.token_hex(3)}" for _ in range(3)]
    config = {f"cluster_formation.classic_config.nodes.{n}": f"{name}@localhost" for n, name in enumerate(names, 1)}
    config["cluster_formation.peer_discovery_backend"] = "classic_config"
    nodes = [rabbitmq_server(folder / name, password, epmd, node=name, config=config) for name in names]
    with killed_afterwards(nodes):
        rabbitmqctl(nodes[0], "await_online_nodes", "3")
        yield nodes


def urls(nodes):
    return ",".join(node.url for node in nodes)


def certificate(folder):
    """The files of a self-signed certificate for `localhost`, and of its key."""
    folder.mkdir(parents=True, exist_ok=True)
    files = folder / "certificate.pem", folder / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    command = (server_prefix() / "bin/openssl", *request.split(), "-out", files[0], "-keyout", files[1])
    subprocess.run(command, check=True, capture_output=True)
    return files


def _secure_url(server, port):
    return server.url.replace("://", "s://").replace(f"{LOOPBACK}:{server.port}", f"localhost:{port}")


@contextmanager
def redis_over_tls(folder, files):
    """Yields the rediss:// URL."""
    port = free_port()
    config = {"tls-port": port, "tls-cert-file": files[0], "tls-key-file": files[1], "tls-auth-clients": "no"}
    with killed_afterwards([redis_server(folder / "redis", secrets.token_hex(), config=config)]) as (server,):
        yield _secure_url(server, port)


@contextmanager
def rabbitmq_over_tls(folder, epmd, files):
    """Yields the amqps:// URL."""
    port, name = free_port(), f"tls{secrets.token_hex(3)}"
    config = {
        "listeners.ssl.1": f"{LOOPBACK}:{port}",
        "ssl_options.certfile": files[0],
        "ssl_options.keyfile": files[1],
    }
    server = rabbitmq_server(folder / "rabbitmq", secrets.token_hex(), epmd, node=name, config=config)
    with killed_afterwards([server]):
        yield _secure_url(server, port)
