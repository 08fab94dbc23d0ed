import csv
import json
from importlib import import_module

import pytest

from mailprint.broker.link import Link
from mailprint.broker.topology import persistent
from mailprint.cli.main import COMMANDS
from mailprint.local.process import free_port
from mailprint.messages.formats import plain
from support.site import mailprint
from support.waiting import eventually


def json_lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_every_listed_command_exists():
    for name in (name for panel in COMMANDS.values() for name in panel):
        assert callable(import_module(f"mailprint.cli.{name.replace('-', '_')}").command)


def test_a_folder_is_sent_and_its_letter_found(site, tmp_path):
    first, second = site.new_letter()
    (tmp_path / "in/tray 1").mkdir(parents=True)
    files = {"tray 1/[b]x.JPG": first, "broken.png": b"junk", "._hidden.jpg": b"junk", "notes.txt": b"junk"}
    for name, content in files.items():
        (tmp_path / "in" / name).write_bytes(content)
    (tmp_path / "later.jpg").write_bytes(second)

    sent = site.run("send", tmp_path / "in", "--prefix", "mon/", "--metadata", "bin=4", "--json", status=1)
    outcomes = [(each["piece_id"], each.get("reason", each["status"])) for each in json_lines(sent)]
    assert outcomes == [("mon/broken", "bad_image"), ("mon/tray 1/[b]x", "stored")]

    row = site.run("lookup", "later.jpg", cwd=tmp_path).stdout.splitlines()[1]
    assert row.startswith("later.jpg  match      mon/tray 1/[b]x  (")
    assert row.endswith("bin=4")


def test_a_spreadsheets_manifest_gives_ids_times_and_metadata(site, client, tmp_path):
    (tmp_path / "a.jpg").write_bytes(site.new_letter()[0])
    rows = "\ufeffMonday\r\nFile;Piece ID;captured_at;postcode\r\na.jpg;0042;2030-03-17 18:46:40+0100;01067\r\n;;;\r\n"
    (tmp_path / "letters.csv").write_text(rows)
    site.run("send", "--manifest", tmp_path / "letters.csv")
    journey = client.journey("0042")
    assert (journey.captured_at, journey.metadata) == (1_900_000_000_000, {"postcode": "01067"})


@pytest.mark.parametrize(
    ("second_row", "complaint"),
    [("b.jpg,other,01/02/2030", "line 3: captured_at"), ("b.jpg,unsent,", "would both be stored as 'unsent'")],
)
def test_nothing_is_sent_from_a_manifest_with_a_bad_row(site, client, tmp_path, second_row, complaint):
    for name in "ab":
        (tmp_path / f"{name}.jpg").write_bytes(site.new_letter()[0])
    (tmp_path / "letters.csv").write_text(f"file,piece_id,captured_at\na.jpg,unsent,\n{second_row}\n")
    assert complaint in site.run("send", "--manifest", tmp_path / "letters.csv", status=1).stderr
    assert client.journey("unsent") is None


def test_a_sighting_is_in_the_journey_and_the_export_as_text(site):
    first, second = site.new_letter()
    with site.client(machine="=cmd\x1b[2J") as client:
        piece_id = client.store(first).piece_id
        answer = client.lookup(second)
    shown = site.run("journey", piece_id).stdout
    assert "\x1b" not in shown
    assert r"=cmd\x1b[2J" in next(line for line in shown.splitlines() if "sighting" in line)
    rows = {
        row["event_id"]: row for row in csv.DictReader(site.run("export", "--since", "1h", "--csv").stdout.split("\n"))
    }
    assert rows[answer.event_id]["machine"] == r"'=cmd\x1b[2J"
    assert site.run("export", "--since", "2999-01-01T00:00Z").stdout == ""


def test_a_full_subscription_drops_its_oldest_is_reported_and_stops_nothing(site, client):
    site.run("subscriptions", "create", "small", "piece.updated", "--max-events", 2)
    for revision in range(1, 6):
        client.update("crowded", revision, closed=True)
    with Link(site.endpoints.amqp_url) as link:
        eventually(lambda: link.depth("tracker.small") == (2, 0))
    assert "subscription small is full" in site.run("status", status=1).stdout
    assert "--discard" in site.run("subscriptions", "delete", "small", status=1).stderr
    events = json_lines(site.run("watch", "--subscription", "small", "--count", 2))
    assert [event["revision"] for event in events] == [4, 5]
    site.run("subscriptions", "delete", "small")
    assert "will not fill at this rate" in site.run("status").stdout


def test_a_subscription_holds_as_many_large_events_as_small_ones(site):
    site.run("subscriptions", "create", "large", "piece.rejected", "--max-events", 5000)
    with Link(site.endpoints.amqp_url) as link:
        for _ in range(4500):
            link.publish("", "tracker.large", bytes(16_000), persistent())
            link.pump()
        link.wait(lambda: not link.unconfirmed, timeout=120)
        assert link.depth("tracker.large") == (4500, 0)
    assert "subscription large is full or nearly" in site.run("status", status=1).stdout
    site.run("subscriptions", "delete", "large", "--discard")


def test_status_names_the_servers_that_are_down_without_their_passwords():
    env = {
        f"MAILPRINT_{name}_URL": f"{name.lower()}://user:hunter2@127.0.0.1:{free_port()}" for name in ("AMQP", "REDIS")
    }
    report = mailprint("status", env=env, status=1).stdout
    assert all(text in report for text in ("not well", "RabbitMQ at", "Redis"))
    assert "hunter2" not in report


@pytest.mark.parametrize(
    ("arguments", "env", "remedy"),
    [
        (["journey", "a"], {}, "start one with `mailprint up`"),
        (["export", "--since", "01/02/2030"], {}, "a time with its offset"),
        (["up"], {"MAILPRINT_RETENTION": "soon"}, "MAILPRINT_RETENTION"),
        (["up"], {"MAILPRINT_AMQP_URL": f"amqp://127.0.0.1:{free_port()}"}, "RabbitMQ at 127.0.0.1"),
        (["console"], {}, "MAILPRINT_CONSOLE_TOKEN"),
    ],
)
def test_a_users_error_is_one_line_with_its_remedy(arguments, env, remedy):
    (line,) = mailprint(*arguments, env=env, status=1).stderr.splitlines()
    assert remedy in line


def test_control_characters_are_spelled_out_and_other_scripts_kept():
    assert plain("上海\n\u202eKöln") == r"上海\n\u202eKöln"
