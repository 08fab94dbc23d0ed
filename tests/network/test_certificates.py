import socket

import pytest

from mailprint.local.certificates import Pair, TlsFolder
from mailprint.local.lan import Lan
from mailprint.runtime.errors import UserError
from support.certificates import company_certificate
from support.site import mailprint


def test_the_authority_stays_while_the_servers_certificate_is_made_anew(tmp_path):
    tls = TlsFolder(tmp_path)
    tls.provide(["192.0.2.10"], None)
    before = tls.ca_file.read_text(), tls.server.certificate.read_text()
    tls.provide(["mail.example", "2001:db8::1"], None)
    assert tls.ca_file.read_text() == before[0] and tls.server.certificate.read_text() != before[1]
    assert "PRIVATE" not in before[0]
    (tmp_path / "authority.key").write_text("")
    with pytest.raises(UserError, match="is damaged"):
        tls.provide(["mail.example"], None)


def test_a_given_certificate_is_checked_as_a_machine_would(tmp_path):
    tls, (chain, key, _) = TlsFolder(tmp_path / "tls"), company_certificate(tmp_path / "new", "DNS:*.post.example")
    dates = "-not_before 20200101000000Z -not_after 20200102000000Z"
    old_chain, old_key, _ = company_certificate(tmp_path / "old", "DNS:a.post.example", dates)
    for name, pair, cause in [
        ("192.0.2.10", Pair(chain, key), "mismatch"),
        ("a.post.example", Pair(chain, old_key), "its own key"),
        ("a.post.example", Pair(key, chain), "its own key"),
        ("a.post.example", Pair(old_chain, old_key), "expired"),
    ]:
        with pytest.raises(UserError, match=cause):
            tls.provide([name], pair)
    tls.provide(["a.post.example"], Pair(chain, key))
    assert (tls.server.certificate.read_text(), tls.ca_file.read_text()) == (chain.read_text(), "")


@pytest.mark.parametrize("name", ["0.0.0.0", "::", "", "a b", "a/b", "köln", "192.0.2"])
def test_a_name_that_nothing_can_connect_to_is_refused(tmp_path, name):
    with pytest.raises(UserError, match="--name"):
        TlsFolder(tmp_path).provide([name], None)


def test_a_port_that_is_taken_is_named_and_not_changed(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UserError, match="--https-port"):
        Lan("127.0.0.1", ["localhost"], https_port=taken.getsockname()[1]).open_console(tmp_path)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--listen", "localhost"], "an IP address"),
        (["--name", "mail.example"], "give --listen"),
        (["--listen", "127.0.0.1", "--key", __file__], "or neither"),
    ],
)
def test_options_that_do_not_fit_start_nothing(tmp_path, options, complaint):
    assert complaint in mailprint("up", "--data", tmp_path, *options, status=1).stderr
    assert not any(tmp_path.iterdir())
