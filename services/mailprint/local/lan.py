"""What `mailprint up --listen` opens to other machines: AMQP and HTTP, both over TLS."""

import errno
import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mailprint.local.certificates import Pair, TlsFolder
from mailprint.local.servers import USER
from mailprint.runtime.addresses import host_and_port, listen_on
from mailprint.runtime.errors import UserError

AMQPS_PORT, HTTPS_PORT = 5671, 8443


@dataclass(frozen=True)
class Lan:
    address: str
    names: Sequence[str]
    """What machines call this one. They are told the first."""
    amqp_port: int = AMQPS_PORT
    https_port: int = HTTPS_PORT
    given: Pair | None = None

    def __post_init__(self) -> None:
        try:
            ipaddress.ip_address(self.address)
        except ValueError:
            raise UserError("--listen takes an IP address of this machine; a host name goes with --name") from None
        if self.amqp_port == self.https_port:
            raise UserError("--amqp-port and --https-port must differ")

    def open_console(self, folder: Path) -> dict[str, str]:
        """Writes the certificate into the data folder, and gives the settings for HTTPS."""
        self._require_free(self.https_port, "--https-port")
        tls = TlsFolder(folder / "tls")
        tls.provide(self.names, self.given)
        return {
            "tls_certificate": str(tls.server.certificate),
            "tls_key": str(tls.server.key),
            "tls_host": self.address,
            "tls_port": str(self.https_port),
            "public_console_url": f"https://{host_and_port(self.names[0], self.https_port)}",
            "public_ca_file": str(tls.ca_file),
        }

    def open_broker(self) -> dict[str, object]:
        """The lines for rabbitmq.conf."""
        self._require_free(self.amqp_port, "--amqp-port")
        tls = TlsFolder(Path("../tls"))  # from the broker's own folder, since its syntax cannot hold every path
        return {
            "listeners.ssl.1": f"{self.address}:{self.amqp_port}",
            "ssl_options.certfile": tls.server.certificate,
            "ssl_options.keyfile": tls.server.key,
            f"loopback_users.{USER}": "true",
        }

    @property
    def amqp_url(self) -> str:
        return f"amqps://{host_and_port(self.names[0], self.amqp_port)}/%2F"

    def _require_free(self, port: int, option: str) -> None:
        """Machines and firewalls rely on these ports, so they never move by themselves."""
        try:
            listen_on(self.address, port).close()
        except OSError as error:
            is_port = error.errno in (errno.EADDRINUSE, errno.EACCES)
            remedy = f"choose another port with {option}" if is_port else "give --listen an address of this machine"
            raise UserError(f"cannot listen on {host_and_port(self.address, port)}: {remedy}") from None
