import json
import time
from pathlib import PurePath

import pytest

from mailprint.intake.patterns import NamePattern
from mailprint.intake.requests import Recipe
from mailprint.intake.sidecars import read_sidecar
from mailprint.messages.requests import FirstPass, Lookup
from mailprint.runtime.errors import UserError

WRITTEN = 1_900_000_000_000


def request(name="000001.jpg", sidecar=None, image=b"a", kind=FirstPass, pattern=None, written=WRITTEN, **renamed):
    recipe = Recipe(kind, {"machine": "default"}, pattern and NamePattern(pattern), renamed)
    return recipe.request(PurePath(name), image, sidecar or {}, written)


def test_an_id_follows_from_the_file_and_not_from_its_name_alone():
    assert request().piece_id.startswith("000001-")
    assert request().piece_id == request(written=WRITTEN + 1).piece_id != request(image=b"b").piece_id
    assert request(kind=Lookup).lookup_id == request("copy.jpg", kind=Lookup, written=WRITTEN + 1).lookup_id
    assert request(kind=Lookup).lookup_id != request(kind=Lookup, sidecar={"machine": "other"}).lookup_id
    assert len(request("\udcff\n" * 100 + ".jpg").piece_id) <= 128


def test_the_time_is_the_files_unless_one_is_given_or_the_files_is_nonsense():
    assert request().captured_at == WRITTEN
    assert request(sidecar={"Captured At": str(WRITTEN + 5)}).captured_at == WRITTEN + 5
    assert request(written=0).captured_at is None


def test_a_name_gives_fields_and_metadata_and_a_sidecar_comes_first(monkeypatch):
    pattern, name = "{machine}/{captured_at:%Y%m%d_%H%M%S}_*_{job}_{piece_id}", "x/in-1/20300317_194640_f_007_a_b.c.tif"
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EET-2")
        time.tzset()
        found = request(name, pattern=pattern)
    time.tzset()
    assert (found.machine, found.captured_at, found.piece_id) == ("in-1", WRITTEN, "a_b.c")
    assert found.metadata == {"job": "007"}
    assert request(name, {"ItemId": 7, "tray": ""}, pattern=pattern, piece_id="item id").piece_id == "7"
    assert request(name, pattern=pattern, piece_id="item id").piece_id == "a_b.c"
    for other in ("a.jpg", "in-1/20301317_194640_f_007_a.jpg"):
        with pytest.raises(ValueError, match="the file's name"):
            request(other, pattern=pattern)


@pytest.mark.parametrize("pattern", ["{", "{}", "{a}{a}", "{a:%H%M}", "{a:%Y%m%d%b}", "{a:%Y%m%d%d}", "{a:%Y%m%d%}"])
def test_a_bad_pattern_is_refused_at_once(pattern):
    with pytest.raises(UserError, match="--pattern"):
        NamePattern(pattern)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_sidecar_reads_the_same_however_it_was_saved(encoding):
    xml = '<item xmlns="urn:a" PieceID="0042">\r\n<dpi>300</dpi><to><town>Köln</town><zip>01067</zip></to>'
    xml += "<mark>a</mark><mark>b</mark><tray/></item>"
    fields = {"piece_id": "0042", "dpi": 300, "to.town": "Köln", "to.zip": "01067", "metadata": {"mark": ["a", "b"]}}
    for suffix, text in ((".XML", xml), (".json", json.dumps(fields, ensure_ascii=False))):
        found = request(sidecar=read_sidecar(suffix, text.encode(encoding)))
        assert (found.piece_id, found.dpi, found.tray) == ("0042", 300, None)
        assert found.metadata == {"to.town": "Köln", "to.zip": "01067", "mark": ["a", "b"]}


@pytest.mark.parametrize(
    ("suffix", "data", "cause"),
    [
        (".json", b'{"a": ', "no whole JSON"),
        (".json", b"[]", "one JSON object"),
        (".json", b"[" * 100_000, "no whole JSON"),
        (".json", b" " * 2**21, "over the limit"),
        (".json", b'{"dpi": "fine"}', "dpi"),
        (".json", b'{"captured_at": "2030-01-01 10:00"}', "offset"),
        (".json", b'{"piece_id": "a", "PieceId": "b"}', "given twice"),
        (".json", b'{"a": 100000000000000000000000}', "metadata"),
        (".xml", b"<a>" * 5000 + b"</a>" * 5000, "no whole XML"),
        (".xml", b'<?xml version="1.0" encoding="none"?><a/>', "no whole XML"),
        (".xml", b'<!DOCTYPE a [<!ENTITY e SYSTEM "other.txt">]><a>&e;</a>', "no whole XML"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_sidecar_is_refused_with_its_cause(suffix, data, cause):
    with pytest.raises(ValueError, match=cause):
        request(sidecar=read_sidecar(suffix, data))
