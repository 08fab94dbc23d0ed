import json
import subprocess
import sys

import numpy as np
import pytest

from mailprint.bench.filler import Filler
from mailprint.evaluate.archive import describe_letter
from mailprint.evaluate.corpus import Simulated
from mailprint.retrieval.fingerprint.index.codes import unpack
from mailprint.runtime.settings import load_settings
from mailprint.simulate.mail import Mail
from mailprint.store import letters
from mailprint.store.connection import Store


@pytest.fixture(scope="module")
def templates():
    return [describe_letter(Simulated(Mail(4, one_mailing=1), 0), number) for number in range(4)]


def test_filler_shares_a_mailings_print_but_not_its_addresses(templates):
    real, made = (unpack(codes)[1][:, :2] for codes in (templates[0].codes, Filler(templates).codes(0)))
    changed_bits = np.bitwise_count(real ^ made).sum(axis=1)
    assert (changed_bits < 16).sum() >= 10
    assert (changed_bits > 30).sum() >= 10
    assert Filler(templates).codes(0) != Filler(templates).codes(4)


def test_filler_is_stored_as_letters_are(templates, redis_url):
    store = Store(load_settings(redis_url=redis_url))
    assert sum(map(len, Filler(templates).write(store, 30))) == 30
    assert letters.read_record(store, "filler-0000029").ink == templates[1].ink
    store.close()


@pytest.mark.soak
def test_the_command_measures_every_phase(tmp_path):
    options = "--letters 100 --lookups 40 --filler 2000 --mixed 16 --retention 5s --workers 1 --profile one-of-a-kind"
    subprocess.run(
        [sys.executable, "-m", "mailprint.cli", "bench", *options.split(), "--json", tmp_path / "b.json"], check=True
    )
    report = json.loads((tmp_path / "b.json").read_text())
    assert report["identified"]["share"] > 0.9
    assert {"decode", "fingerprint", "fetch"} <= set(report["lookup_stages_ms"])
    assert 1000 < report["index_bytes_a_letter"] < report["redis_bytes_a_letter"]
    assert report["mixed"]["graph_lookups"] > 0
    assert report["mixed"]["found"] > 0
    assert 2100 < report["mixed"]["memory"][-1]["indexed_letters"] < 2100 + 16 * 17
