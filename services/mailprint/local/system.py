"""Starts the servers and the services in order, keeps them running, and stops them in order."""

import logging
import os
import subprocess
import sys
import time
from collections.abc import Container, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import partial
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NoReturn
from urllib.parse import quote

from mailprint.broker import topology
from mailprint.broker.link import Link
from mailprint.local.folder import DataFolder, Endpoints, Remembered, RunningProcess
from mailprint.local.lan import Lan
from mailprint.local.machine import default_workers
from mailprint.local.process import LOOPBACK, Process, start_together
from mailprint.local.servers import USER, epmd_server, rabbitmq_server, redis_server
from mailprint.runtime.disk import Disk
from mailprint.runtime.errors import UserError
from mailprint.runtime.settings import PREFIX, Settings, load_settings
from mailprint.store.connection import Store
from mailprint.store.upkeep import require_safe

log = logging.getLogger(__name__)
LONGEST_PAUSE_S = 10
FULL_BELOW_BYTES = 2**24
# -P keeps a folder named like one of our libraries, in the working directory, off the path.
PYTHON = (sys.executable, "-P")


def answers_ready(port: int) -> bool:
    connection = HTTPConnection(LOOPBACK, port, timeout=5)  # not urllib, which would go through the user's proxy
    try:
        connection.request("GET", "/readyz")
        return connection.getresponse().status == 200
    except OSError, HTTPException:
        return False
    finally:
        connection.close()


def _check_own_servers(settings: Settings, given: Container[str]) -> None:
    """The services would wait for a server that is down, so a mistyped URL would look like a start that hangs."""
    if "amqp_url" in given:
        with Link(settings.amqp_url.get_secret_value(), ca_file=settings.ca_file) as link:
            topology.declare(link)
    if "redis_url" in given:
        with closing(Store(settings)) as store:
            require_safe(store)


class System:
    """The processes of one data folder. `settings` are MAILPRINT_* variables by their short names, like `retention`."""

    def __init__(self, folder: DataFolder, workers: int, settings: Mapping[str, str], lan: Lan | None = None) -> None:
        if sys.platform != "linux":
            raise UserError("the whole system on one machine needs Linux: elsewhere, use docker-compose.yml")
        self.folder = folder
        self.servers: list[Process] = []
        self.services: list[Process] = []
        self._settings = dict(settings)
        checked = load_settings(**settings)  # a bad one is reported now, and not by every service in its log
        _check_own_servers(checked, settings.keys())
        self._retention_s = checked.retention.total_seconds()
        self._settings |= lan.open_console(folder.path) if lan else {"tls_certificate": ""}
        with folder.remembered() as state:
            self._add_servers(state, lan)
            self._add_services(state, workers)

    def _add_servers(self, state: Remembered, lan: Lan | None) -> None:
        if "redis_url" not in self._settings:
            store = redis_server(self.folder.path / "redis", state.store_password, state.port("redis"))
            self.servers.append(store)
            self._settings["redis_url"] = store.url
        if "amqp_url" not in self._settings:
            self._add_broker(state, lan)

    def _add_broker(self, state: Remembered, lan: Lan | None) -> None:
        home, password, admin_port = self.folder.path / "rabbitmq", state.broker_password, state.port("management")
        epmd, port, node_port = epmd_server(home, state.port("epmd")), state.port("amqp"), state.port("erlang")
        config = lan.open_broker() if lan else {}
        broker = rabbitmq_server(home, password, epmd, port, node_port=node_port, admin_port=admin_port, config=config)
        self.servers += [epmd, broker]
        self._settings |= {
            "amqp_url": broker.url,
            "broker_admin_url": f"http://{USER}:{password}@{LOOPBACK}:{admin_port}",
            "public_amqp_url": lan.amqp_url if lan else "",
        }

    def _add_services(self, state: Remembered, workers: int) -> None:
        self._settings["data"] = str(self.folder.path)
        self._settings.setdefault("console_token", state.console_token)
        self._settings.setdefault("console_port", str(state.port("console page")))
        self._settings |= {"console_host": LOOPBACK, "metrics_host": LOOPBACK, "cache_dir": f"{self.folder.path}/index"}
        for name in ("ca_file", "tls_key", "public_ca_file"):
            if file := self._setting(name):
                self._settings[name] = str(Path(file).absolute())  # the services work in another folder
        if not self._setting("history_url"):
            self._settings["history_url"] = f"sqlite:///{quote(str(self.folder.path))}/history/history.db"
        logs = self.folder.path / "logs"
        logs.mkdir(exist_ok=True)
        for role, count in {
            "anchor": 1,
            "ingest": workers,
            "matcher": workers,
            "history": 1,
            "webhooks": 1,
            "console": 1,
        }.items():
            for name in (f"{role}-{number}" for number in range(1, count + 1)):
                port = state.port(name)
                settings = self._settings | {"metrics_port": str(port)}
                env = os.environ | {PREFIX + setting.upper(): value for setting, value in settings.items()}
                command, url = (*PYTHON, "-m", "mailprint.cli", role), f"http://{LOOPBACK}:{port}/metrics"
                answers = partial(answers_ready, port)
                self.services.append(Process(role, command, logs / f"{name}.log", env, port, url, answers))

    def _setting(self, name: str) -> str:
        """As the services get it. Empty if it is not set."""
        return self._settings.get(name, os.environ.get(PREFIX + name.upper(), ""))

    @property
    def endpoints(self) -> Endpoints:
        servers = [RunningProcess(role=each.role, pid=each.pid) for each in self.servers if each.role != "epmd"]
        services = [RunningProcess(role=each.role, pid=each.pid, metrics_url=each.url) for each in self.services]
        port, token = self._settings["console_port"], quote(self._settings["console_token"])
        address, public_ca_file = f"http://{LOOPBACK}:{port}", self._setting("public_ca_file")
        return Endpoints(
            amqp_url=self._settings["amqp_url"],
            redis_url=self._settings["redis_url"],
            console_url=f"{address}/#token={token}",
            retention=f"{self._retention_s:.0f}s",
            processes=servers + services,
            broker_admin_url=self._setting("broker_admin_url") or None,
            public_amqp_url=self._setting("public_amqp_url") or None,
            public_console_url=self._setting("public_console_url") or address,
            public_ca_file=Path(public_ca_file) if public_ca_file else None,
        )

    def start(self) -> None:
        print("Starting the system. The first start compiles some code, and takes longer.", file=sys.stderr)
        for server in self.servers:
            server.launch()
            if server.role == "epmd":
                server.wait_until_ready()
        # Numba compiles once here, while the servers start, rather than in every service at once.
        warm_up = "from mailprint.retrieval.lookup import warm_up; warm_up()"
        subprocess.run([*PYTHON, "-c", warm_up], stderr=subprocess.DEVNULL, check=False)  # a service reports a failure
        for server in self.servers:
            server.wait_until_ready()
        start_together(self.services)
        self.folder.announce(self.endpoints)

    def supervise(self) -> NoReturn:
        """Starts again whatever dies: at once, unless it has only just been started."""
        restarted: dict[Path, tuple[float, float]] = {}
        is_announced = True
        while True:
            time.sleep(0.2)
            for process in self.servers + self.services:
                last_start, pause = restarted.get(process.log, (0, 0))
                age = time.monotonic() - last_start
                if process.running or age < pause:
                    continue
                pause = min(2 * pause + 1, LONGEST_PAUSE_S) if age < 2 * LONGEST_PAUSE_S else 1
                restarted[process.log], is_announced = (time.monotonic(), pause), False
                self._start_again(process)
            with suppress(OSError):  # on a full disk, until there is room again
                if not is_announced:
                    self.folder.announce(self.endpoints)
                    is_announced = True

    def _start_again(self, process: Process) -> None:
        is_full = Disk.holding(self.folder.path).free < FULL_BELOW_BYTES
        cause = f"the disk that holds {self.folder.path} is full" if is_full else f"see {process.log}"
        log.warning("%s (pid %d) stopped, and is starting again: %s", process.role, process.pid, cause)
        try:
            process.launch()
        except OSError as error:
            log.warning("%s cannot start yet: %s", process.role, error.strerror)

    def stop(self) -> None:
        for service in self.services:
            service.terminate()
        for service in self.services:
            service.wait(timeout=10)
        for server in reversed(self.servers):
            server.stop()


@contextmanager
def running_system(
    data: Path | None, workers: int | None = None, lan: Lan | None = None, /, **settings: str
) -> Iterator[System]:
    """A started system, with a private server for each of `amqp_url` and `redis_url` that `settings` lacks."""
    folder = DataFolder(data)
    if Disk.holding(folder.path).free < FULL_BELOW_BYTES:
        raise UserError(f"the disk that holds {folder.path} is full: free some space, and start again")
    with folder.claimed():
        system = System(folder, workers or default_workers(), settings, lan)
        try:
            system.start()
            yield system
        finally:
            system.stop()


@contextmanager
def temporary_system(workers: int | None = None, **settings: str) -> Iterator[System]:
    """A system that leaves nothing behind, and ignores any servers that the environment names."""
    with TemporaryDirectory(prefix="mailprint-") as folder, running_system(Path(folder), workers, **settings) as system:
        yield system
