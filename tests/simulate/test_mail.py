import codecs
import io
import json
import re
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageFont

from mailprint.simulate.camera import CONDITIONS, expose, photograph
from mailprint.simulate.canvas import seeded
from mailprint.simulate.decency import is_offensive
from mailprint.simulate.designs import envelope
from mailprint.simulate.lettering import Typeface, printed
from mailprint.simulate.mail import Mail
from mailprint.simulate.profiles import EVERY_KIND, PROFILES
from mailprint.simulate.words import word

ADDRESS = ["The Occupier", "38 Mill Lane", "12345 Harwick"]


def opened(photo):
    return Image.open(io.BytesIO(photo.image))


def test_a_letter_is_the_same_whatever_was_drawn_before_it():
    warmed = Mail(50, seed=3)
    for number in range(10):
        warmed.first_pass(number)
    assert warmed.first_pass(31) == Mail(50, seed=3).first_pass(31)
    assert warmed.lookup(4) == Mail(50, seed=3).lookup(4)
    assert warmed.first_pass(31).image != Mail(50, seed=4).first_pass(31).image


def test_a_round_holds_the_profiles_mix_and_only_twins_share_an_address():
    mail = Mail(100, seed=1)
    letters = [mail.first_pass(number) for number in range(100)]
    assert Counter(letter.kind for letter in letters) == PROFILES["standard"].mix
    assert len({letter.address for letter in letters}) == 99
    twins = [number for number, letter in enumerate(letters) if letter.kind == "duplicate"]
    assert mail.second_pass(twins[0]).truth == tuple(map(mail.piece_id, twins))


def test_strangers_live_between_the_stored_houses_of_a_street(monkeypatch):
    monkeypatch.setattr("mailprint.simulate.mail.photograph", lambda letter, *_: replace(blank, image=letter.address))
    blank = photograph(envelope().addressed(ADDRESS))
    mail = Mail(40, profile=replace(PROFILES["standard"], mix={"every_house": 10}), mailings=1)
    stored = {mail.first_pass(number).image for number in range(40)}
    strangers = {mail.stranger(number).image for number in range(600)}
    same_street = {
        lines for lines in strangers if re.sub(r"\d", "", lines[1]) in {re.sub(r"\d", "", each[1]) for each in stored}
    }
    assert len({(name, town) for name, _, town in stored | strangers}) == 1
    assert not stored & strangers
    assert len({re.search(r"\d+", street)[0] for _, street, _ in stored | same_street}) == 50


def test_one_mailing_takes_its_share():
    mail = Mail(1000, one_mailing=0.5)
    letters = [mail.first_pass(number) for number in range(240, 260)]
    assert Counter(letter.category for letter in letters)["bulk-4"] == 10


@pytest.mark.parametrize("name", PROFILES)
def test_every_profile_draws_files_that_carry_their_resolution(name):
    mail = Mail(20, profile=PROFILES[name])
    for photo in (mail.first_pass(0), mail.lookup(0), mail.lookup(1), mail.stranger(0)):
        assert round(opened(photo).info["dpi"][0]) == photo.dpi


@pytest.mark.parametrize("condition", CONDITIONS)
def test_every_condition_changes_the_image(condition):
    letter = envelope("bulk", 1).addressed(ADDRESS)
    assert photograph(letter, [condition]).image != photograph(letter).image


@pytest.mark.parametrize("seed", range(10))
def test_labels_and_tears_spare_what_tells_the_letter_apart(seed):
    letter = envelope("random", seed).letter(0)
    covered = expose(letter, ["label", "partial"], seed, PROFILES["standard"]).covered
    assert not any(covered[entry.place.area].any() for entry in letter.entries if entry.field.tells)
    assert 0 < covered.mean() <= 0.5


@pytest.mark.parametrize("kind", sorted(set(EVERY_KIND) - {"duplicate"}))
def test_the_letters_of_a_mailing_differ_where_they_are_said_to(kind):
    for seed in range(25 if kind == "random" else 3):
        one, other = (envelope(kind, seed).letter(number, placed_as=0) for number in (0, 1))
        difference = one.sheet(seeded(0)) != other.sheet(seeded(0))
        assert any(difference[place.area].any() for place in one.own + other.own)


@pytest.mark.parametrize("script", ["latin", "cyrillic"])
def test_no_word_is_offensive(script):
    rng = seeded("words")
    assert not any(is_offensive(word(rng, script)) for _ in range(5000))
    assert [is_offensive(text) for text in ("Harwick", codecs.decode("Fuvgraq", "rot13"))] == [False, True]


def test_a_hidden_address_of_a_mailing_has_no_right_match():
    assert Mail(10, profile=PROFILES["mailings"]).second_pass(3, ("hidden",)).truth == ()


def test_a_misspelt_condition_is_refused():
    with pytest.raises(ValueError, match="fliped"):
        photograph(envelope().addressed(ADDRESS), ["fliped"])


def test_chinese_characters_differ_without_a_font_that_has_them():
    assert not np.array_equal(printed(["上"], Typeface()), printed(["海"], Typeface()))


def test_a_font_file_is_used(tmp_path):
    (tmp_path / "font.otf").write_bytes(ImageFont.load_default(10).font_bytes)
    from_file = printed(ADDRESS, Typeface(str(tmp_path / "font.otf")))
    assert from_file.mean() == pytest.approx(printed(ADDRESS, Typeface("<pillow>")).mean(), rel=0.05)
    assert not np.array_equal(from_file, printed(ADDRESS, Typeface()))


def test_the_command_writes_manifests_and_never_overwrites(tmp_path):
    command = [sys.executable, "-m", "mailprint.cli", "simulate", tmp_path, "--letters", "4", "--lookups", "3"]
    subprocess.run(command, check=True)
    rows = [json.loads(line) for line in (tmp_path / "second.jsonl").read_text().splitlines()]
    assert [(tmp_path / row["file"]).read_bytes() for row in rows] == [Mail(4).lookup(n).image for n in range(3)]
    assert "is not empty" in subprocess.run(command, capture_output=True, text=True).stderr
