"""A real upgrade: the services of a release store letters and answer lookups, and today's take over."""

import io
import subprocess
import tarfile
from pathlib import Path

import pytest

from mailprint.local.process import start_together
from mailprint.retrieval.fingerprint.index.codes import CODES_VERSION
from mailprint.simulate.mail import Mail
from mailprint.store import index
from mailprint.store.journeys import journey
from support.deployment import MAILPRINT
from support.waiting import eventually

RELEASES = {"0.1.0": "c5ee0d7"}
ROLES = ("anchor", "ingest", "matcher")
MAIL = Mail(letters=60, seed=5, mailings=1)


def python_of(commit, folder):
    """Its folders come first on the path, and each of its packages hides today's."""
    repository = Path(__file__).parents[2]
    archive = subprocess.run(
        ["git", "archive", commit, "shared", "services"], cwd=repository, capture_output=True, check=True
    )
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return "env", f"PYTHONPATH={folder}/shared:{folder}/services", MAILPRINT[0]


def command_of(commit, folder):
    python = python_of(commit, folder)
    subprocess.run([*python, "-c", "from mailprint.retrieval.lookup import warm_up; warm_up()"], check=True)
    return *python, *MAILPRINT[1:]


@pytest.mark.soak
@pytest.mark.parametrize("release", RELEASES)
def test_what_a_release_stored_is_still_matched_and_answered(empty, tmp_path, release):
    command, sorter, store = command_of(RELEASES[release], tmp_path), empty.sorter, empty.store
    released = start_together([empty.service(role, command) for role in ROLES])
    for number in range(MAIL.letters):
        letter = {
            "piece_id": MAIL.piece_id(number),
            "image": MAIL.first_pass(number).image,
            "metadata": {"bin": number},
        }
        assert sorter.ask("first_pass", **letter)["status"] == "stored"
    delivered, *others = [photo for photo in map(MAIL.second_pass, range(MAIL.letters)) if len(photo.truth) == 1]
    sorter.ask("update", piece_id=delivered.truth[0], revision=1, closed=True)
    before = [sorter.look(photo.image, lookup_id=photo.lookup_id) for photo in (delivered, others[0])]
    assert [answer["status"] for answer in before] == ["no_match", "match"]
    eventually(lambda: index.index_state(store).letters == MAIL.letters)
    assert index.published(store).manifest.codes_version < CODES_VERSION
    for service in released:
        service.stop()

    empty.start(*ROLES)
    repeats = [sorter.look(photo.image, lookup_id=photo.lookup_id) for photo in (delivered, others[0])]
    assert [repeat.items() >= first.items() for repeat, first in zip(repeats, before, strict=True)] == [True, True]
    assert [sorter.look(photo.image).get("piece_id") for photo in others] == [photo.truth[0] for photo in others]
    assert [sorter.look(MAIL.stranger(number).image)["status"] for number in range(30)] == ["no_match"] * 30
    assert sorter.look(delivered.image)["why"] == "closed"
    assert len(journey(store, others[0].truth[0]).sightings) == 2


@pytest.mark.soak
@pytest.mark.parametrize("release", RELEASES)
def test_lookups_go_on_while_an_upgrade_rebuilds_the_index(empty, tmp_path, release):
    command, sorter, store = command_of(RELEASES[release], tmp_path), empty.sorter, empty.store
    old_anchor, old_ingest, old_matcher = start_together([empty.service(role, command) for role in ROLES])
    known = [empty.stored_letter() for _ in range(20)]

    def stores_one_more_and_finds_all():
        known.append(empty.stored_letter())
        return [sorter.look(each["image"]).get("piece_id") for each in known] == [each["piece_id"] for each in known]

    eventually(lambda: index.index_state(store).letters == len(known))
    old_anchor.stop()
    new_matcher = empty.service("matcher", cache_dir=tmp_path / "new cache")
    new_matcher.launch()
    assert stores_one_more_and_finds_all()
    empty.service("anchor", cache_dir=tmp_path / "new cache").launch()
    while index.published(store).manifest.codes_version < CODES_VERSION:
        assert stores_one_more_and_finds_all()
    new_matcher.wait_until_ready()
    old_matcher.stop()
    assert stores_one_more_and_finds_all()
    empty.start("ingest")
    old_ingest.stop()
    assert stores_one_more_and_finds_all()


RELEASED_CLIENT = """
import sys
from pathlib import Path
from mailprint.client import Client

assert not hasattr(Client, "find")
with Client(sys.argv[1], console_url=sys.argv[2]) as client, client.subscribe() as events:
    stored = client.store(Path("first").read_bytes(), metadata={"bin": 12})
    client.update(stored.piece_id, revision=1, metadata={"bin": 40})
    assert client.lookup(Path("second").read_bytes()).metadata == {"bin": 40}
    assert len(client.journey(stored.piece_id).sightings) == 1
    client.update(stored.piece_id, revision=2, closed=True)
    assert client.lookup(Path("second").read_bytes()).reason in ("unknown", "ingest_behind")
    assert [event.status for event, _ in zip(events, range(4))] == ["stored", "updated", "match", "updated"]
"""


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_client_works_with_todays_services(site, tmp_path, release):
    for name, image in zip(["first", "second"], site.new_letter(), strict=True):
        (tmp_path / name).write_bytes(image)
    urls = site.endpoints.amqp_url, site.endpoints.console_url
    subprocess.run(
        [*python_of(RELEASES[release], tmp_path), "-c", RELEASED_CLIENT, *urls], cwd=tmp_path, check=True, timeout=120
    )
