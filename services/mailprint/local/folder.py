"""The data folder of `mailprint up`: its lock, its passwords and ports, and the list of what is running."""

import fcntl
import json
import logging
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from mailprint.local.process import free_port, is_free
from mailprint.runtime.errors import UserError

log = logging.getLogger(__name__)


class RunningProcess(BaseModel):
    role: str
    pid: int
    metrics_url: str | None = None


class Endpoints(BaseModel):
    amqp_url: str
    redis_url: str
    console_url: str
    retention: str
    processes: list[RunningProcess]
    broker_admin_url: str | None = None
    public_amqp_url: str | None = None
    public_console_url: str | None = None
    public_ca_file: Path | None = None

    @property
    def settings(self) -> dict[str, object]:
        """Those that a command needs to work on this system."""
        return self.model_dump(exclude={"console_url", "processes"})


class Remembered(BaseModel):
    """What sorters and bookmarks rely on, and so must be the same at the next start."""

    broker_password: str = Field(default_factory=secrets.token_hex)
    store_password: str = Field(default_factory=secrets.token_hex)
    console_token: str = Field(default_factory=secrets.token_hex)
    ports: dict[str, int] = {}

    def port(self, name: str) -> int:
        if name in self.ports and not is_free(self.ports[name]):
            log.warning("Another program has port %d, so %s moves to a new one", self.ports.pop(name), name)
        while name not in self.ports:
            if (port := free_port()) not in self.ports.values():
                self.ports[name] = port
        return self.ports[name]


def write_private(path: Path, text: str) -> None:
    """Replaces the file atomically, with one that only its owner can read."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    draft.touch(0o600)
    with draft.open("w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


class DataFolder:
    def __init__(self, path: Path | None = None) -> None:
        default = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "mailprint"
        self.path = (path or default).expanduser().absolute()
        self._lock = self.path / "up.lock"
        self._state = self.path / "state.json"
        self._endpoints = self.path / "endpoints.json"
        self._targets = self.path / "prometheus-targets.json"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Makes the folder private and keeps a second `up` out of it."""
        self.path.mkdir(parents=True, exist_ok=True)
        status = self.path.stat()
        if status.st_uid != os.geteuid() or status.st_mode & stat.S_ISVTX:
            raise UserError(f"{self.path} is shared or belongs to another user: give --data a folder of your own")
        self.path.chmod(0o700)
        with self._lock.open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UserError(f"another `mailprint up` is using {self.path}") from None
            self._withdraw()  # what a killed predecessor left
            try:
                yield
            finally:
                self._withdraw()

    @contextmanager
    def remembered(self) -> Iterator[Remembered]:
        """The passwords and ports of the last start, saved again with whatever is added to them."""
        try:
            state = Remembered.model_validate_json(self._state.read_bytes() if self._state.exists() else "{}")
        except ValidationError:
            raise UserError(f"{self._state} is damaged: restore it, or give --data a new folder") from None
        yield state
        write_private(self._state, state.model_dump_json(indent=2))

    def announce(self, endpoints: Endpoints) -> None:
        targets = [
            {"targets": [process.metrics_url.split("/")[2]], "labels": {"service": process.role}}
            for process in endpoints.processes
            if process.metrics_url
        ]
        write_private(self._targets, json.dumps(targets))
        write_private(self._endpoints, endpoints.model_dump_json(indent=2, exclude_none=True))

    def endpoints(self) -> Endpoints | None:
        """Those of the `up` that is running in this folder, if one is."""
        try:
            endpoints = Endpoints.model_validate_json(self._endpoints.read_bytes())
            with self._lock.open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return endpoints
        except FileNotFoundError:
            pass
        return None

    def _withdraw(self) -> None:
        self._endpoints.unlink(missing_ok=True)
        self._targets.unlink(missing_ok=True)
