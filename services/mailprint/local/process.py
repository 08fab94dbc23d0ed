"""A child process that can be started again, and never outlives its parent."""

import ctypes
import itertools
import os
import random
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from mailprint.runtime.errors import UserError

LOOPBACK = "127.0.0.1"
LOG_LIMIT_BYTES = 10 * 2**20
PR_SET_PDEATHSIG = 1

# Below the ephemeral ranges, where an outgoing connection could take the port of a server that is restarting.
_PORTS = range(20_000, 32_000)
_candidate_ports = itertools.cycle(random.SystemRandom().sample(_PORTS, len(_PORTS)))
_libc = ctypes.CDLL(None)


def is_free(port: int) -> bool:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        return False
    return True


def free_port() -> int:
    """A free loopback port that this process has not handed out lately."""
    return next(filter(is_free, _candidate_ports))


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def _die_with_parent() -> None:
    _libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


@dataclass
class Process:
    """Start it from a thread that outlives it: Linux ends the child with the thread that started it."""

    role: str
    command: Sequence[str | Path]
    log: Path
    """Takes the output. Its folder is the working directory."""
    env: Mapping[str, str] = field(repr=False)
    port: int
    url: str = field(default="", repr=False)
    """Where clients connect, with credentials; for a service, its metrics."""
    answers: Callable[[], bool] = lambda: True
    """Tells whether the process, once it listens on its port, is ready for work."""
    before_launch: Callable[[], None] = lambda: None
    _child: subprocess.Popen[bytes] = field(init=False, repr=False)

    def launch(self) -> None:
        """Starts the process without waiting for it."""
        self.before_launch()
        if self.log.exists() and self.log.stat().st_size > LOG_LIMIT_BYTES:
            self.log.replace(self.log.with_suffix(".old.log"))
        with self.log.open("ab") as log:
            self._child = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.log.parent,
                env=self.env,
                umask=0o077,
                start_new_session=True,  # Ctrl-C reaches only the parent, which stops its children in order
                preexec_fn=_die_with_parent,
            )

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def running(self) -> bool:
        return hasattr(self, "_child") and self._child.poll() is None

    @property
    def ready(self) -> bool:
        return self.running and is_listening(self.port) and self.answers()

    def wait_until_ready(self, timeout: float = 300) -> None:
        """The default allows for Numba's first compilation on a slow machine."""
        deadline = time.monotonic() + timeout
        while not self.ready:
            if not self.running or time.monotonic() > deadline:
                trouble = f"was not ready in {timeout:.0f} s" if self.running else "stopped while starting"
                last_lines = self.log.read_text(errors="replace").strip().splitlines()[-5:]
                raise UserError("\n  ".join([f"{self.role} {trouble}. The end of {self.log}:", *last_lines]))
            time.sleep(0.05)

    def start(self) -> None:
        self.launch()
        self.wait_until_ready()

    def terminate(self) -> None:
        """Asks the process to finish its work and exit, without waiting for it."""
        if self.running:
            self._child.terminate()

    def wait(self, timeout: float = 30) -> None:
        """Waits for the process to exit, and kills it if it takes too long."""
        if self.running:
            try:
                self._child.wait(timeout)
            except subprocess.TimeoutExpired:
                self.kill()

    def stop(self) -> None:
        self.terminate()
        self.wait()

    def kill(self) -> None:
        if self.running:
            os.killpg(self.pid, signal.SIGKILL)
            self._child.wait()

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def start_together(processes: Sequence[Process]) -> Sequence[Process]:
    for process in processes:
        process.launch()
    for process in processes:
        process.wait_until_ready()
    return processes
