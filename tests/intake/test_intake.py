import itertools
import json
import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from mailprint.intake.folder import Changed, DropFolder
from mailprint.intake.follow import Intake, Waits
from mailprint.intake.requests import Recipe
from mailprint.messages.requests import FirstPass, Lookup
from support.site import MAILPRINT
from support.waiting import eventually


def files_in(folder):
    return {str(file.relative_to(folder)) for file in folder.rglob("[!.]*") if file.is_file()}


def answer(image):
    file = Path(f"{image}.answer.json")
    return file.exists() and json.loads(file.read_text())


def drain(folder, client, kind, sidecar=None):
    recipe, waits = Recipe(kind, {"machine": client.machine}, None, {}), Waits(0, 0, sidecar)
    Intake(DropFolder(folder), client, recipe, waits, lambda *_: None).follow(until_empty=True)


def sightings(client, piece_id):
    return [each.lookup_id for each in client.journey(piece_id).sightings]


@pytest.fixture
def following(site, tmp_path):
    def start(*options):
        command = [*MAILPRINT, "intake", tmp_path, "--settle", "0", "--patience", "600", *options]
        process = stack.enter_context(subprocess.Popen(command, env=os.environ | site.env))
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        yield start


def test_a_folder_is_answered_and_set_aside_and_nothing_else_is_touched(site, client, tmp_path):
    (first, second), inward, outward = site.new_letter(), tmp_path / "in", tmp_path / "out"
    files = {"day/a.JPG": first, "day/a.xml": b"<x><Nr>drop-1</Nr><bin>07</bin></x>", "junk.png": b"junk"}
    untouched = {"notes.txt": b"", "settings.json": b"{}", "a.jpg.part": first}
    for name, content in {**files, **untouched, "../out/a.jpg": second}.items():
        (inward / name).parent.mkdir(parents=True, exist_ok=True)
        (inward / name).write_bytes(content)
    (inward / "link.jpg").symlink_to("a.jpg.part")
    os.utime(inward / "day/a.JPG", (1_700_000_000, 1_700_000_000))
    options = ["--once", "--settle", 0, "--patience", 0]

    site.run("intake", inward, "--as", "first_pass", "--field", "piece_id=Nr", *options, status=1)
    aside = {"done/day/a.JPG", "done/day/a.JPG.xml", "done/day/a.JPG.answer.json"}
    assert files_in(inward) == {*untouched, "link.jpg", *aside, "refused/junk.png", "refused/junk.png.answer.json"}
    assert answer(inward / "refused/junk.png")["reason"] == "bad_image"

    site.run("intake", outward, "--as", "lookup", "--machine", "out-1", *options)
    found = answer(outward / "done/a.jpg")
    assert (found["piece_id"], found["metadata"], found["machine"]) == ("drop-1", {"bin": "07"}, "out-1")
    assert found["first_seen"] == 1_700_000_000_000


def test_it_waits_for_a_whole_file_and_for_its_sidecar(site, following, tmp_path):
    images = {name: site.new_letter()[0] for name in ("cut", "hollow", "bare", "half", "whole")}
    half = len(images["cut"]) // 2
    begun = images | {"cut": images["cut"][:half], "hollow": images["hollow"][:half] + bytes(half)}
    sidecars = {"cut": "{}", "hollow": "{}", "half": '{"bin"', "whole": "{}"}
    for name, content in begun.items():
        (tmp_path / f"{name}.jpg").write_bytes(content)
        if name in sidecars:
            (tmp_path / f"{name}.json").write_text(sidecars[name])
    following("--as", "first_pass")
    eventually(lambda: answer(tmp_path / "done/whole.jpg"))
    assert {file.stem for file in tmp_path.glob("*.jpg")} == images.keys() - {"whole"}
    assert "another `mailprint intake`" in site.run("intake", tmp_path, "--as", "lookup", status=1).stderr

    for name in ("cut", "hollow"):
        (tmp_path / f"{name}.jpg").write_bytes(images[name])
    for name in ("bare", "half"):
        (tmp_path / f"{name}.json").write_text('{"bin": 3}')
    events = [eventually(lambda name=name: answer(tmp_path / f"done/{name}.jpg")) for name in images]
    assert [event["metadata"] for event in events] == [{}, {}, {"bin": 3}, {"bin": 3}, {}]


def test_a_sidecar_that_comes_too_late_never_passes_for_the_next_images(site, following, tmp_path):
    following("--as", "first_pass")
    (tmp_path / "a.jpg").write_bytes(site.new_letter()[0])
    earlier = eventually(lambda: answer(tmp_path / "done/a.jpg"))
    (tmp_path / "a.json").write_text('{"day": 1}')
    eventually((tmp_path / "refused/a.json").exists)

    (tmp_path / "a.jpg").write_bytes(site.new_letter()[0])
    (tmp_path / "a.json").write_text('{"day": 2}')
    eventually(lambda: not (tmp_path / "a.jpg").exists())
    assert eventually(lambda: answer(tmp_path / "done/a.jpg"))["metadata"] == {"day": 2}
    assert [answer(image) for image in tmp_path.glob("done/a~*.jpg")] == [earlier]


class Killed(BaseException):
    pass


@pytest.mark.parametrize("kind", [FirstPass, Lookup])
def test_cut_short_before_any_move_it_loses_and_doubles_nothing(site, client, tmp_path, monkeypatch, kind):
    (first, second), replace = site.new_letter(), Path.replace
    piece_id = client.store(first).piece_id if kind is Lookup else client.new_id()
    image, sidecar = (second, {"machine": "out-2"}) if kind is Lookup else (first, {"piece_id": piece_id, "bin": 1})
    earlier = {"done/a.jpg": b"old image", "done/a.jpg.json": b"old sidecar", "done/a.jpg.answer.json": b"old answer"}
    dropped, answers = {"a.jpg": image, "a.json": json.dumps(sidecar).encode()}, []
    for moves in itertools.count():
        folder, allowed = tmp_path / str(moves), iter(range(moves))
        (folder / "done").mkdir(parents=True)
        for name, content in (earlier | dropped).items():
            (folder / name).write_bytes(content)

        def replace_or_die(*paths, allowed=allowed):
            if next(allowed, None) is None:
                raise Killed
            return replace(*paths)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", replace_or_die)
            try:
                drain(folder, client, kind)
                break
            except Killed:
                pass
        drain(folder, client, kind)
        (older,) = folder.glob("done/a~*.jpg")
        kept = {name.replace(older.name, "old"): (folder / name).read_bytes() for name in files_in(folder)}
        answers.append(json.loads(kept.pop("done/a.jpg.answer.json")))
        assert kept == {"done/a.jpg": image, "done/a.jpg.json": dropped["a.json"]} | {
            name.replace("a.jpg", "old"): content for name, content in earlier.items()
        }
    assert len(answers) == 8  # the answer; four to make way; the sidecar, the image and the answer
    assert {(each["event_id"], each["piece_id"]) for each in answers} == {(answers[0]["event_id"], piece_id)}
    if kind is Lookup:
        assert eventually(lambda: sightings(client, piece_id)) == [answers[0]["lookup_id"]]


@pytest.mark.soak
def test_killed_again_and_again_it_gives_each_letter_one_sighting(site, client, following, tmp_path):
    letters = {client.store(first).piece_id: second for first, second in (site.new_letter() for _ in range(80))}
    for piece_id, image in letters.items():
        (tmp_path / f"{piece_id}.jpg").write_bytes(image)
    kills = 0
    while left := len(list(tmp_path.glob("*.jpg"))):
        process = following("--as", "lookup")
        while len(list(tmp_path.glob("*.jpg"))) == left:
            assert process.poll() is None
        process.kill()
        process.wait()
        kills += 1
    drain(tmp_path, client, Lookup)
    assert kills >= 5 and len(files_in(tmp_path / "done")) == len(files_in(tmp_path)) == 2 * len(letters)
    for piece_id in letters:
        assert sightings(client, piece_id) == [answer(tmp_path / f"done/{piece_id}.jpg")["lookup_id"]]


def test_a_file_that_is_written_anew_meanwhile_stays(tmp_path):
    folder = DropFolder(tmp_path)
    (tmp_path / "a.jpg").write_bytes(b"one")
    (drop,) = folder.look(pytest.fail).drops
    (tmp_path / "a.jpg").write_bytes(b"another")
    with pytest.raises(Changed):
        folder.set_aside(drop, {"status": "stored"})
    assert files_in(tmp_path) == {"a.jpg"}


def test_nothing_is_moved_through_a_link_out_of_the_folder(tmp_path):
    for name in ("in", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "in/done").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "in/a.jpg").write_bytes(b"one")
    folder = DropFolder(tmp_path / "in")
    with pytest.raises(OSError, match="a link leads out"):
        folder.set_aside(*folder.look(pytest.fail).drops, {"status": "stored"})
    assert files_in(tmp_path) == {"in/a.jpg", "in/a.jpg.answer.json"}


def test_without_an_answer_a_file_stays(site, amqp_url, tmp_path):
    (tmp_path / "a.jpg").write_bytes(site.new_letter()[0])
    command = [*MAILPRINT, "intake", tmp_path, "--as", "lookup", "--settle", "0", "--timeout", "0.1"]
    with subprocess.Popen(
        command, env=os.environ | {"MAILPRINT_AMQP_URL": amqp_url}, stderr=subprocess.PIPE
    ) as process:
        warning, is_running = process.stderr.readline(), process.poll() is None
        process.kill()
    assert b"The files wait" in warning and is_running
    assert files_in(tmp_path) == {"a.jpg"}


def test_a_folder_that_is_looked_up_again_adds_no_sighting_and_is_not_stuck_with_its_miss(site, client, tmp_path):
    letters = [site.new_letter() for _ in range(2)]
    for number, (_, second) in enumerate(letters):
        (tmp_path / f"{number}.jpg").write_bytes(second)

    def look_up():
        return [json.loads(line) for line in site.run("lookup", tmp_path, "--json").stdout.splitlines()]

    late, early = client.new_id(), client.store(letters[1][0]).piece_id
    assert [each.get("piece_id") for each in look_up()] == [None, early]
    client.store(letters[0][0], piece_id=late)
    second_time, third_time = look_up(), look_up()
    assert second_time == third_time
    for piece_id, found in zip((late, early), third_time, strict=True):
        assert eventually(lambda piece_id=piece_id: sightings(client, piece_id)) == [found["lookup_id"]]
