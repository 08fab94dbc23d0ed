"""Two machines with a cable between them: network namespaces that need no root and reach nothing else."""

import os
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from support.tools import tool

SERVER_ADDRESS, SORTER_ADDRESS = "192.0.2.10", "192.0.2.20"


@dataclass(frozen=True)
class Host:
    pid: int

    def command(self, *words):
        return [
            tool("nsenter"),
            "--target",
            str(self.pid),
            "--user",
            "--net",
            "--preserve-credentials",
            *map(str, words),
        ]

    def run(self, *words, env=None, status=0, cwd=None):
        # A proxy of the developer's lies outside.
        own = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        done = subprocess.run(
            self.command(*words), capture_output=True, text=True, env=own | (env or {}), cwd=cwd, timeout=300
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done


@contextmanager
def two_hosts():
    def host(*unshare):
        """It lasts until its `cat` is at the end of its input."""
        holder = subprocess.Popen(
            [*unshare, "sh", "-c", "echo; exec cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert stack.enter_context(holder).stdout.readline(), "this machine allows no user and network namespaces"
        return Host(holder.pid)

    with ExitStack() as stack:
        server, ip = host(tool("unshare"), "--map-root-user", "--net"), tool("ip")
        sorter = host(*server.command(tool("unshare"), "--net"))
        server.run(ip, "link", "add", "name", "lan", "type", "veth", "peer", "name", "lan", "netns", sorter.pid)
        for each, address in ((server, SERVER_ADDRESS), (sorter, SORTER_ADDRESS)):
            each.run(ip, "address", "add", f"{address}/24", "dev", "lan")
            for device in ("lo", "lan"):
                each.run(ip, "link", "set", "dev", device, "up")
        yield server, sorter
