import json
import os
import shlex
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect

from mailprint.evaluate.archive import Archive, describe_letter
from mailprint.evaluate.corpus import Files, Sample
from mailprint.evaluate.needs import measure_needs
from mailprint.evaluate.own_image import OwnImageTrial, Standing
from mailprint.retrieval.fingerprint.decide import Candidate, Decision
from mailprint.runtime.errors import UserError
from mailprint.runtime.parallel import in_parallel
from mailprint.runtime.settings import load_settings
from mailprint.simulate.camera import photograph
from mailprint.simulate.designs import envelope
from mailprint.simulate.mail import Mail
from mailprint.simulate.profiles import Profile
from mailprint.store import keys
from mailprint.store.connection import Store
from support import letters
from support.letters import MAIL

ODD = "tray 2/=1+1 <b>\"é'\\x"
TRUTH = {
    "000001": {"000003"},
    "000002": {"000001"},
    "000003": {"000001"},
    "000004": {"000004", "000005"},
    "000005": set(),
    "000006": set(),
    ODD: {ODD},
}


def to_house(number, seed):
    return photograph(
        envelope("bulk", 2).addressed(["The Occupier", f"Mill Lane {number}", "12345 Harwick"]), (), seed
    ).image


def write(folder, images):
    for name, image in images.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(image)
    return folder


def again(number, *conditions):
    return MAIL.second_pass(number, conditions).image


def figures_of(run, folder, first, second, *options):
    folders = write(folder / "first", first), write(folder / "second", second)
    output = run("evaluate", *folders, "--report", folder / "r.html", *options).output
    return json.loads((folder / "r.json").read_text()), output


@pytest.fixture(scope="module")
def pilot(run, tmp_path_factory):
    """Two machines that both count from 000001, with what else lies about in such folders."""
    folder = tmp_path_factory.mktemp("pilot")
    first = {f"00000{number + 1}.jpg": letters.image(number) for number in range(3)}
    first |= {"000004.jpg": to_house(38, 1), "000005.jpg": to_house(38, 2), "000006.jpg": to_house(17, 3)}
    first |= {f"{ODD}.JPG": letters.image(3), "000001.xml": b"<a/>", "Thumbs.db": b"", "._000001.jpg": b"junk"}
    second = {"000001.jpg": again(2), "000002.jpg": again(0, "flipped"), "000003.tif": again(0, "bilevel")}
    second |= {"000004.jpg": to_house(38, 4), "000005.jpg": to_house(52, 5), "000006.jpg": again(9)}
    second |= {f"{ODD}.jpeg": again(3, "turned_left"), "cut short.jpg": again(1)[:5000]}
    return folder, *figures_of(run, folder, first, second)


def test_folders_that_share_their_numbers_are_not_scored_by_them(pilot):
    _, figures, output = pilot
    assert (figures["methods"], figures["camera_faults"]) == ({}, [])
    assert "not paired by name: the folders share 7 names, but 1 of 4 matches" in output
    assert "1 x .xml" in output
    assert "1 x .db" in output


def test_a_pilot_gives_its_figures_with_no_labels(pilot):
    figures = pilot[1]["pilot"]
    counts = {name: (each["count"], each["total"]) for name, each in figures.items() if "share" in each}
    assert counts == {
        **{"matched": (4, 8), "ambiguous": (1, 8), "no_match": (2, 8), "rejected": (1, 8)},
        **{"twins": (2, 7), "nothing_of_their_own": (0, 7), "wrong_when_left_out": (0, 5)},
    }
    assert figures["why_not"] == {"differs": 1, "never_seen": 1}
    assert figures["claimed_twice"] == {"000001": ["000002", "000003"]}
    assert {each["lookup"]: set(each["letters"]) for each in figures["answers"]} == TRUTH | {"cut short": set()}


def test_names_that_the_matches_bear_out_are_scored(run, tmp_path):
    first = {f"{number}.jpg": letters.image(number) for number in range(3)}
    second = {"0.jpg": again(0), "1.jpg": again(1), "9.jpg": again(9)}
    figures, output = figures_of(run, tmp_path, first, second, "--gallery", 0, "--left-out", 2)
    overall = figures["methods"]["fingerprint"]["overall"]
    assert (overall["identified"]["count"], overall["strangers_matched"]["total"]) == (2, 1)
    assert figures["methods"]["graph"]["overall"]["lookups"] == figures["pilot"]["twins"]["total"] == 2
    assert "paired by name, since 2 of 2" in output
    assert "data:image" not in (tmp_path / "r.html").read_text()


def test_copies_huge_files_and_names_that_are_not_text_are_survived_and_told(run, tmp_path):
    write(tmp_path / "second", {"huge.tif": b""})
    os.truncate(tmp_path / "second" / "huge.tif", 10**10)
    Image.new("L", (4200, 4000), 230).save(tmp_path / "second" / "blank.bmp")
    (tmp_path / "second" / "elsewhere").symlink_to(tmp_path)
    name = os.fsdecode(b"caf\xe9.jpg")
    figures, output = figures_of(run, tmp_path, {name: letters.image(0), "e.png": b""}, {"a.jpg": letters.image(0)})
    assert [(each["lookup"], each["letters"], each["detail"]) for each in figures["pilot"]["answers"]] == [
        ("a", ["caf\\udce9"], None),
        ("blank", [], "too_little_ink"),
        ("huge", [], "the file has over 500 MB"),
    ]
    for words in ("copies of a first pass's file: 1", "too large for a live system's messages: 1", "link to a folder"):
        assert words in output


@pytest.mark.parametrize(
    ("second", "complaint"),
    [("empty", "no images in"), ("raw", r"only 1 x \.raw"), ("first", "separate folders"), (".", "separate folders")],
)
def test_folders_that_cannot_be_evaluated_are_refused(run, tmp_path, second, complaint):
    write(tmp_path, {"first/a.jpg": letters.image(0), "raw/a.raw": b"", "empty/.keep": b""})
    with pytest.raises(UserError, match=complaint):
        run("evaluate", tmp_path / "first", tmp_path / second, "--report", tmp_path / "r.html")


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    files = Files([Sample(str(number), letters.image(number)) for number in range(8)], [])
    archive = Archive(tmp_path_factory.mktemp("archive"))
    archive.fill(describe_letter(files, number) for number in range(files.letters))
    yield files, archive
    archive.close()


def test_an_archive_that_is_in_use_can_be_handed_to_workers(stored):
    files, archive = stored
    trial = OwnImageTrial(files, archive, archive.numbers())
    assert list(in_parallel(trial, 2, workers=2, jobs_to_a_process=1)) == [Standing("0"), Standing("1")]


def test_a_letter_is_left_out_only_for_its_own_lookup(stored):
    files, archive = stored
    with archive.leaving_out("0"):
        assert (archive.identify(files.letter(0).scan()).why, archive.identify(files.letter(1).scan()).status) == (
            "never_seen",
            "match",
        )
    assert archive.identify(files.letter(0).scan()).status == "match"


@pytest.mark.parametrize(
    ("among_all", "fitting", "left_out", "expected"),
    [
        ("match", "0", "match", Standing("0", taken_for="7")),
        ("ambiguous", "07", "match", Standing("0", twins=("7",))),
        ("ambiguous", "07", "no_match", Standing("0", has_nothing_of_its_own=True)),
        ("no_match", "", "no_match", Standing("0", has_nothing_of_its_own=True)),
    ],
)
def test_a_match_when_left_out_is_wrong_unless_with_a_twin(stored, monkeypatch, among_all, fitting, left_out, expected):
    """The decisions are given, since any mail that the fingerprint gets wrong is there to be mended."""
    candidates = tuple(Candidate(name, 1, fits=True) for name in fitting)
    decisions = iter([Decision(among_all, candidates), Decision(left_out, (Candidate("7", 1),))])
    monkeypatch.setattr(Archive, "identify", lambda *_: next(decisions))
    assert OwnImageTrial(*stored, [0])(0) == expected


def test_a_letter_that_bears_only_what_its_mailing_does_has_nothing_of_its_own(run, tmp_path):
    mail = Mail(12, 3, Profile(mix={"bare_reply": 1}), mailings=1)
    first = {f"{number}.jpg": mail.first_pass(number).image for number in range(mail.letters)}
    figures, _ = figures_of(run, tmp_path, first | {"own.jpg": letters.image(0)}, {"a.jpg": again(0)}, "--gallery", 0)
    bare = {each["letter"] for each in figures["pilot"]["letters"] if each["has_nothing_of_its_own"]}
    assert len(bare) == figures["pilot"]["nothing_of_their_own"]["count"] > 0
    assert "own" not in bare


def test_the_memory_that_is_foretold_is_what_redis_takes(stored, redis_url):
    needs, store = measure_needs(*stored, []), Store(load_settings(redis_url=redis_url))
    for number in range(8):
        letters.put(store, str(number), number)
    taken = store.run(*(("MEMORY", "USAGE", keys.LETTER + str(number)) for number in range(8)))
    store.close()
    assert needs.redis_bytes - needs.index_bytes == pytest.approx(sum(taken) / 8, rel=0.1)


@pytest.fixture
def page(pilot, browser):
    """Fails the test if the report asks for anything beyond itself, breaks its own policy or throws."""
    faults, report = [], (pilot[0] / "r.html").as_uri()
    with browser.new_page() as page:
        page.on("request", lambda each: each.url == report or faults.append(each.url))
        page.on("console", lambda each: each.type == "error" and faults.append(each.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(report)
        yield page
    assert faults == []


def test_pairs_judged_by_keyboard_become_a_labelled_run(page, run, tmp_path, monkeypatch):
    place = page.get_by_role("status")
    page.keyboard.press("y")  # out of sight, so it only brings the review into view
    expect(place).to_contain_text("Pair 1 of")
    page.keyboard.press("s")
    expect(place).to_contain_text("nothing to save")
    page.keyboard.press("n")
    page.keyboard.press("ArrowLeft")
    expect(place).to_contain_text("You said: another letter")

    judged = set()
    while "last pair" not in place.inner_text():
        lookup, letter = (
            Path(text.partition(": ")[2]).with_suffix("").as_posix()
            for text in page.locator("#review figcaption:visible").all_inner_texts()
        )
        denied = lookup == ODD  # a person's word stands, even against the truth
        page.keyboard.press("u" if lookup == "000001" else "Y" if letter in TRUTH[lookup] and not denied else "n")
        judged.add(lookup)
    assert judged >= TRUTH.keys() - {"000006"}

    page.reload()
    expect(page.locator("#tally")).to_contain_text("Matches among them: 3, of which you rejected 1")
    page.locator("#review").scroll_into_view_if_needed()
    with page.expect_download() as download:
        page.get_by_role("button", name="Save").press("Enter")
    download.value.save_as(tmp_path / download.value.suggested_filename)

    monkeypatch.chdir(tmp_path)
    run(*shlex.split(page.locator("pre").inner_text())[1:])
    overall = json.loads((tmp_path / "labelled.json").read_text())["methods"]["fingerprint"]["overall"]
    assert overall["lookups"] == len(judged) - 1
    assert [overall[name]["count"] for name in ("identified", "wrong", "twins_flagged")] == [2, 1, 1]
