import json
import subprocess
import sys

import pytest

from mailprint.bench.filler import Filler, filler_id
from mailprint.bench.index import measure_index
from mailprint.record.ink import Ink
from mailprint.retrieval.fingerprint.pages import identify_pages
from mailprint.runtime.settings import load_settings
from mailprint.simulate.mail import Mail
from mailprint.store import feeds
from mailprint.store.connection import Store
from mailprint.vision.decode import Scan


def test_filler_is_stored_and_indexed_as_letters_are_and_each_is_distinct(redis_url):
    store = Store(load_settings(redis_url=redis_url))
    (segment,) = Filler(Mail(1), 300).stored(store)
    inks = feeds.inks(store, list(map(filler_id, range(300))))
    assert len(set(inks.values())) == len(segment) == 300
    for piece_id in map(filler_id, range(5)):
        scan = Scan(Ink.from_bytes(inks[piece_id]).picture() // 2 + 100, 200)
        decision, _ = identify_pages(scan, [segment], lambda *_: inks, 1)
        assert decision.candidates[0].piece_id == piece_id
    store.close()


@pytest.mark.soak
def test_the_index_alone_is_measured_at_two_sizes():
    report = measure_index(Mail(40, one_mailing=0.5), 40, 30_000, lambda items, *_: items)
    assert [(each.filler, each.shortlisted.share > 0.9) for each in report.sizes] == [(17_156, True), (30_000, True)]


@pytest.mark.soak
def test_the_command_measures_every_phase(tmp_path):
    options = "--letters 100 --lookups 40 --filler 2000 --mixed 16 --retention 5s --workers 1 --profile one-of-a-kind"
    options += " --rebuild"
    subprocess.run(
        [sys.executable, "-m", "mailprint.cli", "bench", *options.split(), "--json", tmp_path / "b.json"], check=True
    )
    report = json.loads((tmp_path / "b.json").read_text())
    assert report["identified"]["share"] > 0.9
    assert {"decode", "fingerprint", "fetch"} <= set(report["lookup_stages_ms"])
    assert report["drained_a_second"] > 0
    assert report["rebuilt_a_second_and_core"] > 0
    assert 1000 < report["index_bytes_a_letter"] < report["redis_bytes_a_letter"]
    assert report["mixed"]["graph_lookups"] > 0
    assert report["mixed"]["found"] > 0
    assert 2080 < report["mixed"]["memory"][-1]["indexed_letters"] < 2100 + 16 * 17
