"""Fetches RabbitMQ and Redis from conda-forge, once for each user."""

import asyncio
import fcntl
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from mailprint.runtime.errors import UserError

PACKAGES = ("rabbitmq-server=4.2.5", "redis-server=8.8.0")
MARKER = "mailprint-complete"


def server_prefix() -> Path:
    """The folder that holds both servers, which are installed there first if need be."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "mailprint"
    prefix = cache / "_".join(PACKAGES).replace("-server=", "-")
    if (prefix / MARKER).exists():
        return prefix
    if find_spec("rattler") is None:
        raise UserError(
            "a private RabbitMQ and Redis need the `local` extra: run `pip install py-rattler` (or install "
            "Mailprint with `pip install '.[local]'`), or set MAILPRINT_AMQP_URL and MAILPRINT_REDIS_URL"
        )
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "fetch.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / MARKER).exists():
            print(f"Fetching RabbitMQ and Redis (about 130 MiB, once) into {prefix}", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            # The installer can abort the interpreter at exit, so it gets its own and only the marker counts.
            subprocess.run([sys.executable, "-m", __name__, prefix, *PACKAGES], stdout=2, check=False)
    if not (prefix / MARKER).exists():
        raise UserError(
            "could not fetch RabbitMQ and Redis from conda-forge: check the network and try again, "
            "or set MAILPRINT_AMQP_URL and MAILPRINT_REDIS_URL to servers of your own"
        )
    return prefix


async def install(prefix: Path, packages: list[str]) -> None:
    import rattler

    records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=True)
    (prefix / MARKER).touch()


if __name__ == "__main__":
    try:
        asyncio.run(install(Path(sys.argv[1]), sys.argv[2:]))
    except Exception as error:  # rattler's errors share no base class
        sys.exit(str(error))
