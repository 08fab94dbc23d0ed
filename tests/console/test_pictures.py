"""Which lookups keep their pictures, and which way up those are shown."""

import numpy as np
import pytest

from mailprint.console.upright import is_upside_down
from mailprint.matcher import recent as keeping
from mailprint.record.ink import Ink
from mailprint.runtime.settings import load_settings
from mailprint.store import answers, keys, recent
from mailprint.store.connection import Store
from mailprint.vision.decode import decode_image
from mailprint.vision.views import read_face
from support.letters import described, image, match


@pytest.fixture
def store(redis_url, monkeypatch):
    monkeypatch.setattr(keeping, "WRITE_EVERY_S", 0)
    return Store(load_settings(redis_url=redis_url))


def saved(store, lookup_ids):
    return [each for each in lookup_ids if store.one(("HGET", keys.RECENT + each, "explanation"))]


def test_with_no_quiet_moment_every_case_keeps_its_picture_and_a_match_is_drawn_only_when_asked_for(store):
    kept, face = keeping.RecentLookups(store), read_face(decode_image(image(0)))
    names = [str(number) for number in range(600)]
    cases = names[::4]
    for name in names:
        outcome = {"status": "no_match", "reason": "unknown", "fitting": 0} if name in cases else {}
        kept.add(answers.unsaved(store, match(name, "any", **outcome)), (), face)
    kept.write_if_due()
    assert saved(store, cases[:100]) == cases[:100]
    while kept.draw_one():
        pass
    kept.write_if_due()
    assert saved(store, names) == cases

    assert recent.explanation(store, "590") is None
    kept.write_if_due()
    assert recent.explanation(store, "590").picture.startswith(b"\x89PNG")


def test_recent_lookups_of_one_machine_are_found_behind_those_of_others(store):
    machines = ["quiet", None, *["busy"] * 150]
    outcome = {"status": "no_match", "reason": "unknown", "fitting": 0}
    events = [answers.unsaved(store, match(str(n), "any", machine=name, **outcome)) for n, name in enumerate(machines)]
    recent.add(store, [recent.Recent(event, time) for time, event in enumerate(events)])
    assert [[each.lookup_id for each in recent.recent_lookups(store, machine=name)] for name in ("quiet", "")] == [
        ["0"],
        ["1"],
    ]


def test_a_lookup_can_be_opened_when_it_is_no_longer_recent(site, client, api):
    first, second = site.new_letter()
    piece_id, lookup_id = client.store(first).piece_id, client.lookup(second).lookup_id
    assert api.get(f"api/lookups/{lookup_id}").json()["picture"]
    Store(load_settings(redis_url=site.endpoints.redis_url)).one(("DEL", keys.RECENT + lookup_id))
    inspection = api.get(f"api/lookups/{lookup_id}").json()
    assert (inspection["answer"]["piece_id"], "picture" in inspection) == (piece_id, False)


def test_simulated_letters_are_told_from_their_turned_selves():
    pictures = [Ink.from_bytes(described(number).ink).picture() for number in range(20)]
    assert [is_upside_down(each) for each in pictures] == [False] * 20
    assert [is_upside_down(np.rot90(each, 2)) for each in pictures] == [True] * 20
    assert not is_upside_down(np.full((400, 800), 255, np.uint8))
