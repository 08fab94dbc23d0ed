"""The life of a service's process: logs, signals, health and metrics."""

import logging
import secrets
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import ThreadingHTTPServer
from typing import Any

from prometheus_client import Gauge, MetricsHandler, disable_created_metrics

from mailprint.runtime.errors import UserError
from mailprint.runtime.logs import configure_logs
from mailprint.runtime.settings import Settings

READY = Gauge("mailprint_ready", "1 while the service is connected and doing its work.")
log = logging.getLogger(__name__)


class Life:
    """Create it in the main thread: SIGTERM and SIGINT then set `stopping`."""

    def __init__(self, role: str, settings: Settings) -> None:
        configure_logs(role, settings.log_level)
        self.role = role
        self.name = secrets.token_hex(6)
        self.ready = False
        self.stalled_after_s = 300
        self.stopping = threading.Event()
        self._last_beat = time.monotonic()
        for number in (signal.SIGTERM, signal.SIGINT):
            # From another thread, since the interrupted one may hold the event's lock.
            signal.signal(number, lambda *_: threading.Thread(target=self.stopping.set).start())

    def beat(self) -> None:
        self._last_beat = time.monotonic()

    @property
    def healthy(self) -> bool:
        """An outage of a server is no reason to restart a service; a loop that has stopped turning is."""
        return time.monotonic() - self._last_beat < self.stalled_after_s


@contextmanager
def running(role: str, settings: Settings) -> Iterator[Life]:
    """Serves /metrics, /healthz and /readyz while the block runs."""
    life = Life(role, settings)
    disable_created_metrics()  # type: ignore[no-untyped-call]
    READY.set_function(lambda: life.ready)

    class Handler(MetricsHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            checks = {"/healthz": life.healthy, "/readyz": life.ready}
            if path == "/metrics":
                super().do_GET()
            elif checks.get(path):
                self.send_response(HTTPStatus.OK)
                self.end_headers()
                self.wfile.write(b"ok\n")
            else:
                self.send_error(HTTPStatus.SERVICE_UNAVAILABLE if path in checks else HTTPStatus.NOT_FOUND)

        def log_message(self, format: str, *args: Any) -> None:
            """Scrapes and probes are not worth a line."""

    try:
        server = ThreadingHTTPServer((settings.metrics_host, settings.metrics_port), Handler)
    except OSError as error:
        raise UserError(f"cannot listen on MAILPRINT_METRICS_HOST and MAILPRINT_METRICS_PORT: {error}") from None
    threading.Thread(target=server.serve_forever, args=(0.2,), daemon=True).start()
    log.info("started", extra={"metrics_port": server.server_port})
    try:
        yield life
    finally:
        life.ready = False
        server.shutdown()
        server.server_close()
    log.info("stopped")
