"""A real PostgreSQL, from conda-forge."""

import os
import secrets
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from mailprint.local.fetch import MARKER
from mailprint.local.process import LOOPBACK, free_port

PACKAGE = "postgresql=18"


class Postgres:
    """It refuses to run as root, so then it runs as nobody, who cannot reach root's own folders."""

    def __init__(self, folder):
        self._prefix = Path(gettempdir()) / f"mailprint-postgresql-18-{os.geteuid()}"
        if not (self._prefix / MARKER).exists():
            subprocess.run(
                [sys.executable, "-m", "mailprint.local.fetch", self._prefix, PACKAGE], check=False, umask=0o022
            )
        self._folder, self._port, self._password = folder, free_port(), secrets.token_hex()
        self._user = {"user": "nobody"} if os.geteuid() == 0 else {}
        (folder / "password").write_text(self._password)
        if self._user:
            subprocess.run(["chown", "-R", "nobody", folder], check=True)
        self._run("initdb", "-D", "data", "-U", "mailprint", "--pwfile", "password", "-A", "scram-sha-256", "--no-sync")

    def _run(self, program, *arguments):
        command = [self._prefix / "bin" / program, *arguments]
        subprocess.run(command, cwd=self._folder, check=True, stdout=subprocess.DEVNULL, **self._user)

    def start(self):
        self._run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", f"-h {LOOPBACK} -p {self._port} -k ''")

    def stop(self):
        self._run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    def new_database(self):
        """Gives its URL."""
        name, server = (
            f"test_{secrets.token_hex(4)}",
            f"postgresql://mailprint:{self._password}@{LOOPBACK}:{self._port}",
        )
        self._run("psql", f"{server}/postgres", "-c", f"CREATE DATABASE {name}")
        return f"{server}/{name}"


@contextmanager
def running_postgres():
    with TemporaryDirectory(prefix="mailprint-postgres-") as folder:
        server = Postgres(Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.stop()
