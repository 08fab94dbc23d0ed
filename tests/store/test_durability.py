"""What must outlast a process: a backup, a record of an earlier release, and keys on a Cluster."""

import secrets
import shutil
from contextlib import suppress
from pathlib import Path

import msgpack
import pytest
import redis

from mailprint.anchor.indexer import Indexer
from mailprint.local.servers import redis_server
from mailprint.messages.requests import Update
from mailprint.record.version import FORMAT_VERSION
from mailprint.retrieval.fingerprint.index.codes import CODES_VERSION
from mailprint.runtime.settings import load_settings
from mailprint.store import activity, answers, feeds, index, keys, recent, updates, upkeep
from mailprint.store.connection import Store
from mailprint.store.forget import forget, letters_where, rewrite_files_if_due
from mailprint.store.journeys import journey, sightings_since
from support import clusters
from support.letters import decide, image, match, put
from support.waiting import eventually

SAMPLES = Path(__file__).parent / "samples"
SAMPLE_LETTER = 8


def fill(store):
    index.start_if_empty(store, CODES_VERSION)
    put(store, "sample", SAMPLE_LETTER, {"bin": 1})
    updates.update(store, Update(piece_id="sample", revision=2, metadata={"town": "Zürich"}))
    return answers.save(store, match("seen", "sample"))


def assert_filled(store, cache_dir, query):
    found = journey(store, "sample")
    assert (found.metadata, found.revision, found.machine) == ({"town": "Zürich"}, 2, "feeder")
    assert [(each.lookup_id, each.machine) for each in found.sightings] == [("seen", "gate")]
    decision = decide(store, cache_dir, query)
    assert (decision.status, decision.candidates[0].piece_id) == ("match", "sample")


def rebuild(store, cache_dir):
    index.report_damage(store, index.published(store).body)
    assert index.hold_lease(store, "term", 60_000, take=True)
    assert Indexer(load_settings(cache_dir=cache_dir), store, lambda term: True).step("term")


def test_a_backup_restores_letters_journeys_and_the_index(tmp_path):
    """The steps of docs/reliability.md."""
    folder, backup = tmp_path / "redis", tmp_path / "backup.rdb"
    server = redis_server(folder, secrets.token_hex(), config={"repl-diskless-sync-delay": 0})
    store = Store(load_settings(redis_url=server.url))
    with server:
        fill(store)
        rebuild(store, tmp_path / "old cache")
        clusters.redis_cli(server, "--rdb", backup)
        store.one(("FLUSHALL",))
    (folder / "appendonlydir").rename(folder / "appendonlydir.before-restore")
    shutil.copy(backup, folder / "appendonly.aof")
    for _ in ("the first start", "the next"):
        with server:
            assert_filled(store, tmp_path / "new cache", image(SAMPLE_LETTER))
            assert upkeep.durability_faults(store) == []


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_what_each_format_version_stored_still_opens(store, tmp_path, version):
    """For a new version, this writes its sample and fails once. Commit the file, and never change it."""
    path, key = SAMPLES / f"version-{version}.msgpack", keys.LETTER + "sample"
    if version == FORMAT_VERSION and not path.exists():
        fill(store)
        record, answer = store.run(("HGETALL", key), answers.ask("seen"))
        path.write_bytes(msgpack.packb({"record": record, "answer": answer, "image": image(SAMPLE_LETTER)}))
        pytest.fail(f"wrote {path}")
    sample = msgpack.unpackb(path.read_bytes())
    store.run(
        *(("HSET", key, name, value) for name, value in sample["record"].items()),
        ("PEXPIRE", key, 600_000),
        ("SET", keys.ANSWER + "seen", sample["answer"]),
    )
    rebuild(store, tmp_path)
    assert_filled(store, tmp_path, sample["image"])
    repeated = answers.repeat(store, "seen", b"image", sample["answer"])
    assert (repeated.status, repeated.piece_id, repeated.metadata) == ("match", "sample", {"town": "Zürich"})
    assert store.one(answers.ask("seen")) == sample["answer"]


def test_feeds_of_format_1_are_linked_by_the_rebuild(store, tmp_path):
    put(store, "first"), put(store, "second")
    store.one(("HSET", keys.LETTER + "first", "replaced_by", "second"))
    rebuild(store, tmp_path)
    assert feeds.read_letter(store, "second").ids == ["first", "second"]


def test_a_forgotten_letter_leaves_the_append_only_files_of_master_and_replica(tmp_path):
    def files_with_the_address():
        with suppress(FileNotFoundError):  # a rewrite deletes some
            return sum(b"Mill Lane" in file.read_bytes() for file in tmp_path.glob("*/appendonlydir/*"))

    with clusters.replicated_redis(tmp_path) as pair:
        store = Store(load_settings(redis_url=pair.master.url))
        put(store, "gone", metadata={"address": "Mill Lane"})
        eventually(lambda: files_with_the_address() == 2)
        forget(store, "gone")
        eventually(lambda: rewrite_files_if_due(store, store.now_ms()) or files_with_the_address() == 0)


def test_a_hosted_redis_may_leave_lines_out_of_its_info(store, monkeypatch):
    info = redis.Redis.info
    monkeypatch.setattr(
        redis.Redis, "info", lambda *args: {key: value for key, value in info(*args).items() if "mem" not in key}
    )
    upkeep.require_safe(store)
    assert (upkeep.has_room(store), upkeep.memory(store).limit) == (True, None)
    assert "maxmemory-policy" in upkeep.durability_faults(store)[0]


def test_every_kind_of_key_works_on_a_cluster(tmp_path):
    with clusters.redis_cluster(tmp_path) as nodes:
        store = Store(load_settings(redis_url=clusters.urls(nodes)))
        upkeep.require_safe(store)
        recent.add(store, [recent.Recent(fill(store), 1)])
        activity.report(store, "matcher", "one", {("gate", "lookup.match"): 1})
        assert_filled(store, tmp_path / "cache", image(SAMPLE_LETTER))
        for number in range(60):
            put(store, f"letter-{number}", metadata={"run": 1})
        assert all(len(clusters.redis_cli(node, "keys", keys.LETTER + "*").split()) >= 10 for node in nodes)
        assert len(list(letters_where(store, {"run": "1"}))) == 60
        rebuild(store, tmp_path / "cache")
        assert_filled(store, tmp_path / "cache", image(SAMPLE_LETTER))
        assert (len(recent.recent_lookups(store)), len(list(sightings_since(store, 0)))) == (1, 1)
        assert forget(store, "sample")
        assert (recent.recent_lookups(store), list(sightings_since(store, 0))) == ([], [])


def test_a_redis_that_is_not_durable_is_reported(tmp_path):
    with redis_server(tmp_path, secrets.token_hex(), config={"appendfsync": "everysec"}) as server:
        (fault,) = upkeep.durability_faults(Store(load_settings(redis_url=server.url)))
    assert "appendfsync always" in fault
