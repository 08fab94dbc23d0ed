"""Servers in the shapes that production has: clustered, and behind TLS."""

import secrets
import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

import redis

from mailprint.local.fetch import server_prefix
from mailprint.local.folder import write_private
from mailprint.local.process import LOOPBACK, Process, free_port, start_together
from mailprint.local.servers import rabbitmq_server, redis_server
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


def replication(server):
    with redis.Redis.from_url(server.url) as client:
        return client.info("replication")


def _of_a_replica(password):
    return {"masterauth": password, "repl-diskless-sync-delay": 0}


@contextmanager
def redis_cluster(folder, replicas=0):
    """Three masters, each with so many replicas."""
    password = secrets.token_hex()
    config = {"cluster-enabled": "yes", "cluster-node-timeout": 3000, "cluster-slot-stats-enabled": "yes"}
    config |= _of_a_replica(password)
    nodes = [
        redis_server(folder / f"redis-{number}", password, config=config | {"cluster-port": free_port()})
        for number in range(3 * (1 + replicas))
    ]
    with killed_afterwards(nodes):
        addresses = (f"{LOOPBACK}:{node.port}" for node in nodes)
        redis_cli(nodes[0], "--cluster", "create", *addresses, "--cluster-replicas", replicas, "--cluster-yes")
        for node in nodes:
            with redis.Redis.from_url(node.url) as client:
                eventually(lambda client=client: client.cluster("info")["cluster_state"] == "ok")
            eventually(lambda node=node: replication(node).get("master_link_status", "up") == "up")
        yield nodes


class Pair:
    """A Redis and its replica."""

    def __init__(self, folder):
        self.folder, self.password = folder, secrets.token_hex()
        self.master = self._server(free_port())
        self.replica = self._server(free_port(), replicaof=f"{LOOPBACK} {self.master.port}")
        self.urls = urls([self.master, self.replica])

    def _server(self, port, **config):
        return redis_server(self.folder / str(port), self.password, port, _of_a_replica(self.password) | config)

    def wait_for_replica(self):
        eventually(lambda: replication(self.master).get("slave0", {}).get("state") == "online")
        eventually(lambda: replication(self.replica)["master_link_status"] == "up")

    def promote(self):
        """As an operator would. The former master is left as it is."""
        redis_cli(self.replica, "replicaof", "no", "one")
        self.master, self.replica = self.replica, self.master

    def rejoin(self):
        self.replica.kill()
        self.replica = self._server(self.replica.port, replicaof=f"{LOOPBACK} {self.master.port}")
        self.replica.start()
        self.wait_for_replica()


@contextmanager
def replicated_redis(folder):
    pair = Pair(folder)
    try:
        start_together([pair.master, pair.replica])
        pair.wait_for_replica()
        yield pair
    finally:
        pair.master.kill()
        pair.replica.kill()


@contextmanager
def sentinel(pair, has_password=True):
    """Yields its URL, with the password of the pair."""
    port, folder = free_port(), pair.folder / "sentinel"
    lines = [
        f"bind {LOOPBACK}",
        f"port {port}",
        f"sentinel monitor mail {LOOPBACK} {pair.master.port} 1",
        f"sentinel auth-pass mail {pair.password}",
        "sentinel down-after-milliseconds mail 2000",
        *[f"requirepass {pair.password}"] * has_password,
    ]
    write_private(folder / "sentinel.conf", "\n".join(lines))
    command = (server_prefix() / "bin/redis-server", "sentinel.conf", "--sentinel")
    with killed_afterwards([Process("sentinel", command, folder / "log", {}, port)]):
        with redis.Redis(LOOPBACK, port, password=pair.password if has_password else None, protocol=2) as client:
            eventually(lambda: [each for each in client.sentinel_slaves("mail") if each["master-link-status"] == "ok"])
        yield f"redis://:{pair.password}@{LOOPBACK}:{port}/0"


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
