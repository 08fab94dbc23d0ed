"""Durable RabbitMQ and Redis servers that listen on loopback and keep everything in one folder."""

import json
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import redis

from mailprint.broker.limits import work_queue_policy
from mailprint.local.fetch import server_prefix
from mailprint.local.folder import write_private
from mailprint.local.machine import memory_bytes
from mailprint.local.process import LOOPBACK, Process, free_port
from mailprint.local.repair import cut_zero_tails
from mailprint.runtime.disk import Disk

USER = "mailprint"
LEAST_QUEUE_BYTES = 2**24
QUEUES_IN_FREE_SPACE = 12
"""There are four large ones, and each takes up to twice its size on disk."""


def redis_server(folder: Path, password: str, port: int = 0, config: Mapping[str, object] | None = None) -> Process:
    """A Redis whose every reply is on disk. `config` adds to the lines of redis.conf or replaces them."""
    port = port or free_port()
    lines = {
        "bind": LOOPBACK,
        "port": port,
        "requirepass": password,
        "appendonly": "yes",
        "appendfsync": "always",
        "save": '""',
        "maxmemory": memory_bytes() // 2,
        "maxmemory-policy": "noeviction",
        **(config or {}),
    }
    write_private(folder / "redis.conf", "".join(f"{name} {value}\n" for name, value in lines.items()))
    url = f"redis://:{password}@{LOOPBACK}:{port}/0"

    def has_loaded_its_data() -> bool:
        try:
            with redis.Redis.from_url(url) as client:
                return bool(client.ping())
        except redis.ConnectionError, redis.TimeoutError:
            return False

    command = (server_prefix() / "bin/redis-server", "redis.conf")
    return Process(
        "redis", command, folder / "redis.log", {}, port, url, has_loaded_its_data, partial(cut_zero_tails, folder)
    )


def epmd_server(folder: Path, port: int = 0) -> Process:
    """Erlang's name server. RabbitMQ would start one by itself, as a daemon that nobody stops."""
    port = port or free_port()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    env = {"ERL_EPMD_ADDRESS": LOOPBACK, "ERL_EPMD_PORT": str(port)}
    return Process("epmd", [server_prefix() / "bin/epmd"], folder / "epmd.log", env, port)


def _definitions(password: str, queue_bytes: int) -> dict[str, object]:
    return {
        "vhosts": [{"name": "/"}],
        "users": [{"name": USER, "password": password, "tags": ["administrator"]}],
        "permissions": [{"user": USER, "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"}],
        "policies": [work_queue_policy(queue_bytes)],
    }


def rabbitmq_server(
    folder: Path,
    password: str,
    epmd: Process,
    port: int = 0,
    *,
    node: str = "rabbit",
    node_port: int = 0,
    admin_port: int = 0,
    config: Mapping[str, object] | None = None,
    queue_bytes: int = 0,
) -> Process:
    """The node `<node>@localhost`. Nodes that share `epmd` and `password` can form a cluster.

    `config` adds to the lines of rabbitmq.conf or replaces them. By default the work queues share the free disk space.
    With an `admin_port`, it serves the management API there.
    """
    port, prefix, folder = port or free_port(), server_prefix(), folder.absolute()
    disk = Disk.holding(folder)
    queue_bytes = queue_bytes or max((disk.free - disk.reserve) // QUEUES_IN_FREE_SPACE, LEAST_QUEUE_BYTES)
    write_private(folder / "definitions.json", json.dumps(_definitions(password, queue_bytes)))
    lines = {
        "listeners.tcp.1": f"{LOOPBACK}:{port}",
        "definitions.import_backend": "local_filesystem",
        "definitions.local.path": "definitions.json",
        "disk_free_limit.absolute": disk.reserve,
        "log.console": "true",
        "log.console.level": "warning",
        "log.file": "false",
        "raft.wal_max_size_bytes": 64 * 2**20,  # a quorum queue wants three times this in memory
    }
    if admin_port:
        lines |= {
            "management.tcp.ip": LOOPBACK,
            "management.tcp.port": admin_port,
            "management_agent.disable_metrics_collector": "true",
        }
    lines |= config or {}
    write_private(folder / "rabbitmq.conf", "".join(f"{name} = {value}\n" for name, value in lines.items()))
    write_private(folder / "enabled_plugins", "[rabbitmq_management].\n" if admin_port else "[].\n")
    write_private(folder / ".erlang.cookie", password)
    env = {
        **epmd.env,
        "PATH": os.pathsep.join([str(prefix / "bin"), os.environ.get("PATH", os.defpath)]),
        "HOME": str(folder),
        "LANG": "C.UTF-8",
        "ERL_AFLAGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
        "ERL_CRASH_DUMP_SECONDS": "0",  # a dump would hold letters
        "RABBITMQ_NODENAME": f"{node}@localhost",
        "RABBITMQ_DIST_PORT": str(node_port or free_port()),
        "RABBITMQ_SCHEDULER_BIND_TYPE": "u",  # the cores are shared with the services
        "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
        "RABBITMQ_CONF_ENV_FILE": str(folder / "rabbitmq-env.conf"),
        "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "enabled_plugins"),
        "RABBITMQ_MNESIA_BASE": str(folder / "data"),
        "RABBITMQ_LOG_BASE": str(folder),
        "RUNNING_UNDER_SYSTEMD": "true",  # makes the start script exec the Erlang VM, so that the VM is our child
    }
    url = f"amqp://{USER}:{password}@{LOOPBACK}:{port}/%2F"
    return Process("rabbitmq", [prefix / "lib/rabbitmq/sbin/rabbitmq-server"], folder / "rabbitmq.log", env, port, url)
