"""The files that TLS needs: made with an authority of Mailprint's own, or copied from those that the user gives."""

import ipaddress
import re
import secrets
import ssl
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from mailprint.local.folder import write_private
from mailprint.runtime.errors import UserError

AUTHORITY_LIFE = timedelta(days=20 * 365)
SERVER_LIFE = timedelta(days=825)
"""The longest that Apple's systems accept."""
SLOW_CLOCK = timedelta(days=2)
GROUP_READS = 0o640
"""Under Compose the broker runs as another user, and is given the group."""
_HOST_NAME = re.compile(r"(?!.{254})([A-Za-z0-9_-]{1,63}\.)*[A-Za-z][A-Za-z0-9_-]{0,62}")


@dataclass(frozen=True)
class Pair:
    certificate: Path
    key: Path


def given_pair(certificate: Path | None, key: Path | None) -> Pair | None:
    if bool(certificate) != bool(key):
        raise UserError("give both --certificate and --key, or neither")
    return Pair(certificate, key) if certificate and key else None


class TlsFolder:
    def __init__(self, path: Path) -> None:
        self.server = Pair(path / "server.pem", path / "server.key")
        self.ca_file = path / "ca.pem"
        """What clients must trust. Empty for a certificate that was given."""
        self._authority = path / "authority.key"
        """Its key and its certificate in one file, so that neither can be there without the other."""

    def provide(self, names: Sequence[str], given: Pair | None) -> None:
        """Writes a certificate for these host names and addresses. The authority stays the same from call to call."""
        subjects = [_general_name(name) for name in names]
        if given:
            _check(given, names)
            certificate, key, trusted = given.certificate.read_text("latin-1"), given.key.read_text("latin-1"), ""
        else:
            signer, authority = self._own_authority()
            own_key = ec.generate_private_key(ec.SECP256R1())
            certificate = _pem(_server_certificate(own_key, subjects, signer, authority))
            key, trusted = _key_pem(own_key), _pem(authority)
        for path, text in ((self.server.certificate, certificate), (self.server.key, key), (self.ca_file, trusted)):
            write_private(path, text)
            path.chmod(GROUP_READS)

    def _own_authority(self) -> tuple[ec.EllipticCurvePrivateKey, x509.Certificate]:
        if not self._authority.exists():
            new_key = ec.generate_private_key(ec.SECP256R1())
            write_private(self._authority, _key_pem(new_key) + _pem(_authority_certificate(new_key)))
        with suppress(ValueError):
            both = self._authority.read_bytes()
            if isinstance(key := serialization.load_pem_private_key(both, None), ec.EllipticCurvePrivateKey):
                return key, x509.load_pem_x509_certificate(both)
        raise UserError(f"{self._authority} is damaged: restore it, or delete it and give each machine the new ca.pem")


def _general_name(name: str) -> x509.GeneralName:
    with suppress(ValueError):
        if not (address := ipaddress.ip_address(name)).is_unspecified:
            return x509.IPAddress(address)
    if not _HOST_NAME.fullmatch(name):
        raise UserError(f"machines cannot connect to {name!r}: give this machine's host name or address with --name")
    return x509.DNSName(name)


def _pem(certificate: x509.Certificate) -> str:
    return certificate.public_bytes(serialization.Encoding.PEM).decode()


def _key_pem(key: ec.EllipticCurvePrivateKey) -> str:
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return key.private_bytes(*form).decode()


def _named(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _draft(subject: x509.Name, key: ec.EllipticCurvePrivateKey, is_authority: bool) -> x509.CertificateBuilder:
    start, life = datetime.now(UTC) - SLOW_CLOCK, AUTHORITY_LIFE if is_authority else SERVER_LIFE
    usage = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=is_authority,
        crl_sign=is_authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(start + life)
        .add_extension(x509.BasicConstraints(is_authority, 0 if is_authority else None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _authority_certificate(key: ec.EllipticCurvePrivateKey) -> x509.Certificate:
    name = _named(f"Mailprint authority {secrets.token_hex(4)}")  # a client may trust those of several centres
    return _draft(name, key, is_authority=True).issuer_name(name).sign(key, hashes.SHA256())


def _server_certificate(
    key: ec.EllipticCurvePrivateKey,
    subjects: list[x509.GeneralName],
    signer: ec.EllipticCurvePrivateKey,
    authority: x509.Certificate,
) -> x509.Certificate:
    return (
        _draft(_named("Mailprint"), key, is_authority=False)
        .issuer_name(authority.subject)
        .add_extension(x509.SubjectAlternativeName(subjects), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
        .sign(signer, hashes.SHA256())
    )


def _check(given: Pair, names: Sequence[str]) -> None:
    """Finds now what each machine would find later: another key, another name, or a date that has passed."""
    server, client = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        server.load_cert_chain(given.certificate, given.key, password="")
        client.load_verify_locations(given.certificate)
    except ssl.SSLError:
        pair = f"{given.certificate} and {given.key}"
        raise UserError(f"{pair} must be a certificate and its own key, both PEM and with no passphrase") from None
    client.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    for name in names:
        try:
            _shake_hands(client, server, name)
        except ssl.SSLError as error:
            cause = getattr(error, "verify_message", error.reason).rstrip(".")
            remedy = "Give a current one, and with --name a name that it holds"
            raise UserError(f"machines would refuse {given.certificate}: {cause}. {remedy}") from None


def _shake_hands(client: ssl.SSLContext, server: ssl.SSLContext, name: str) -> None:
    """In memory, and as far as the client's verdict."""
    down, up = ssl.MemoryBIO(), ssl.MemoryBIO()
    asking, answering = client.wrap_bio(down, up, server_hostname=name), server.wrap_bio(up, down, server_side=True)
    for side in (asking, answering, asking):
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()
