"""The anchor service's indexer and a matcher's replica, stepped by hand on a real Redis."""

import time
from dataclasses import replace

import pytest

from mailprint.anchor import indexer, rebuild, slices
from mailprint.anchor.audit import Audit
from mailprint.anchor.indexer import Indexer, Interrupted, erasures_done_before
from mailprint.messages.requests import Update
from mailprint.replica.letters import from_records
from mailprint.replica.replica import Replica
from mailprint.retrieval.fingerprint.index.codes import CODES_VERSION
from mailprint.retrieval.fingerprint.index.holders import CLOSED, ERASED
from mailprint.retrieval.segment import Segment
from mailprint.runtime.settings import load_settings
from mailprint.store import activity, index, keys, log, updates
from mailprint.store.connection import Store
from mailprint.store.forget import forget
from support.letters import described, put
from support.waiting import eventually


class Site:
    def __init__(self, redis_url, folder, **settings):
        self.folder = folder
        self.settings = load_settings(redis_url=redis_url, cache_dir=folder / "anchor", **settings)
        self.store = Store(self.settings)
        self.indexer = Indexer(self.settings, self.store, lambda term: True)
        index.start_if_empty(self.store, CODES_VERSION)
        assert index.hold_lease(self.store, "first", 600_000, take=True)

    def add(self, *names):
        for name in names:
            put(self.store, name)

    def settle(self, term="first"):
        """Steps until two in a row publish nothing: the first of them may have found damage."""
        while self.indexer.step(term) or self.indexer.step(term):
            pass

    def replica(self, folder="cache"):
        replica = Replica(self.store, self.folder / folder)
        replica.load()
        return replica

    def chunks(self):
        return [keys.CHUNK + key for batch in self.store.scan(keys.CHUNK) for key in batch]


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    monkeypatch.setattr(indexer, "SEAL_AT_LETTERS", 1)
    monkeypatch.setattr(indexer, "LOG_GRACE_MS", -1000)
    monkeypatch.setattr(indexer, "SMALLEST_SEGMENT", 2)


@pytest.fixture
def site(redis_url, tmp_path):
    return Site(redis_url, tmp_path)


def held(replica):
    replica.catch_up()
    return sorted(segment.piece_id(row) for segment in replica.segments() for row in range(len(segment)))


def test_a_letter_is_in_the_replica_at_once_without_an_anchor_service(site):
    replica = site.replica()
    site.add("a", "b", "a")
    assert held(replica) == ["a", "b"]


def test_sealing_keeps_the_log_the_segments_and_the_cache_small(site):
    names = [f"{number:03}" for number in range(60)]
    for start in range(0, 60, 2):
        site.add(*names[start : start + 2])
        site.settle()
        replica = site.replica()
    state = index.index_state(site.store)
    assert (held(replica), replica.tail_letters, state.letters) == (names, 0, 60)
    assert state.segments == len(site.chunks()) == len(list(site.folder.glob("cache/*.segment"))) <= 3
    assert site.store.one(("XLEN", keys.LOG)) == 1
    assert all(segment.features.is_embedded(replica.generation.model.anchors) for segment in replica.segments())


def test_a_matcher_that_was_away_while_the_log_was_trimmed_notices_and_reloads(site):
    replica = site.replica()
    site.add("a")
    site.settle()
    site.add("b")
    assert held(replica) == ["a", "b"]


def test_a_matcher_notices_when_redis_has_gone_back_to_an_earlier_state(site):
    replica = site.replica()
    site.add("lost")
    replica.catch_up()
    site.store.one(("XDEL", keys.LOG, str(replica.position)))
    site.add("written in its place")
    assert held(replica) == ["written in its place"]


DAMAGE = {
    "manifest lost": lambda site: ("DEL", keys.MANIFEST),
    "manifest garbled": lambda site: ("HSET", keys.MANIFEST, "body", b"\x01junk"),
    "log lost": lambda site: ("DEL", keys.LOG),
    "both lost": lambda site: ("DEL", keys.LOG, keys.MANIFEST),
    "chunk lost": lambda site: ("DEL", site.chunks()[0]),
    "chunk garbled": lambda site: ("SETRANGE", site.chunks()[0], 900, "junk"),
    "older codes": lambda site: (
        "HSET",
        keys.MANIFEST,
        "body",
        replace(index.published(site.store).manifest, codes_version=CODES_VERSION - 1).to_bytes(),
    ),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_lost_or_damaged_index_answers_nothing_until_it_is_rebuilt_from_the_records(site, damage):
    site.add("a", "b")
    site.settle()
    site.add("unsealed")
    site.store.one(DAMAGE[damage](site))
    with pytest.raises((index.IndexLost, log.LogGap)):
        site.replica()
    site.settle()
    assert held(site.replica()) == ["a", "b", "unsealed"]
    assert len(site.chunks()) == index.index_state(site.store).segments


def test_what_the_log_lost_is_found_in_the_records_and_indexed(site):
    site.add("sealed")
    site.settle()
    sealed = site.store.one(("XREVRANGE", keys.LOG, "+", "-"))[0][0]
    site.add("lost")
    updates.update(site.store, Update(piece_id="sealed", revision=1, closed=True))
    for entry, _ in site.store.one(("XRANGE", keys.LOG, b"(" + sealed, "+")):
        site.store.one(("XDEL", keys.LOG, entry))
    site.add("waiting")
    assert (held(site.replica()), closed(site.replica())) == (["sealed", "waiting"], [])
    audit = Audit(site.store)
    for _ in range(2):
        audit.step(site.indexer.latest("first"))
        site.settle()
    assert (held(site.replica()), closed(site.replica())) == (["lost", "sealed", "waiting"], ["sealed"])


def test_a_cache_that_cannot_be_written_costs_only_memory_and_is_reported(site):
    site.add("a")
    site.settle()
    (site.folder / "cache").touch()
    replica = site.replica()
    replica.load()
    assert held(replica) == ["a"]
    assert "cannot be kept" in activity.complaints(site.store)[0][0]


def test_a_damaged_record_does_not_stop_a_rebuild(site):
    site.add("a", "b")
    site.store.run(("HSET", keys.LETTER + "a", "ink", b"\x01junk"), ("DEL", keys.MANIFEST))
    site.settle()
    assert held(site.replica()) == ["b"]


def test_a_letter_logged_by_another_release_gets_its_codes_from_its_record(site):
    put(site.store, "a")
    log.append(site.store, log.letter_entry("a", CODES_VERSION + 1, b"?", b"?", None, 60_000))
    (segment,) = site.replica().segments()
    assert b"".join(segment.parts()) == b"".join(Segment.build(from_records(site.store, ["a"])).parts())


def test_matchers_share_one_file_and_replace_it_when_it_is_damaged(site):
    site.add("a")
    site.settle()
    site.replica()
    (file,) = site.folder.glob("cache/*.segment")
    good, inode = file.read_bytes(), file.stat().st_ino
    site.replica()
    assert file.stat().st_ino == inode
    for damaged in (good[:-100], good[:-100] + bytes(reversed(range(100)))):
        file.write_bytes(damaged)
        assert held(site.replica()) == ["a"]
        assert file.read_bytes() == good


def test_a_matcher_does_not_read_a_file_that_was_checked_before(site, monkeypatch):
    site.add("a")
    site.settle()
    site.replica()
    monkeypatch.delattr("zlib.crc32")
    assert held(site.replica()) == ["a"]


def test_a_deposed_leader_publishes_nothing_and_its_uploads_are_swept(site, monkeypatch):
    upload = index.upload

    def upload_while_the_lease_lapses(*arguments):
        site.store.one(("DEL", keys.LEADER))
        assert index.hold_lease(site.store, "second", 600_000, take=True)
        return upload(*arguments)

    site.add("a")
    before = index.published(site.store)
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(index, "upload", upload_while_the_lease_lapses)
        site.indexer.step("first")
    orphans = site.chunks()
    index.sweep(site.store, "first")
    assert (index.published(site.store), site.chunks()) == (before, orphans)
    assert not index.hold_lease(site.store, "first", 1000, take=False)
    site.settle("second")
    assert held(site.replica()) == ["a"]
    assert not set(orphans) & set(site.chunks())


def test_a_forgotten_letter_leaves_the_index_the_log_and_the_cache(site):
    site.add("sealed-secret", *"abcdefghijkl")
    site.settle()
    site.replica()
    site.add("unsealed-secret")
    for name in ("sealed-secret", "unsealed-secret", "overtaken-secret"):
        forget(site.store, name)
    site.settle()
    found = described(0)
    log.append(
        site.store, log.letter_entry("overtaken-secret", CODES_VERSION, found.codes, found.features, None, 99_000)
    )
    site.settle()
    assert held(site.replica()) == list("abcdefghijkl")
    kept = [file.read_bytes() for file in site.folder.glob("*/*.segment")]
    kept += site.store.run(*(("GET", chunk) for chunk in site.chunks()))
    assert b"secret" not in b"".join(kept) + repr(site.store.one(("XRANGE", keys.LOG, "-", "+"))).encode()


def test_erasures_from_a_large_segment_are_honoured_at_once_and_share_one_rewrite(site, monkeypatch):
    site.add(*map(str, range(1000)))
    site.settle()
    before = index.published(site.store).manifest.segments
    monkeypatch.setattr(indexer, "REST_MS_A_THOUSAND_LETTERS", 600_000)
    for name in "12":
        forget(site.store, name)
        site.settle()
    (segment,) = site.replica().segments()
    assert [segment.piece_id(row) for row in (segment.states == ERASED).nonzero()[0]] == ["1", "2"]
    assert index.published(site.store).manifest.segments == before
    assert erasures_done_before(site.indexer.latest("first")) == before[0].sealed_at

    monkeypatch.setattr(indexer, "REST_MS_A_THOUSAND_LETTERS", 0)
    site.settle()
    assert set(map(str, range(1000))) - set(held(site.replica())) == {"1", "2"}
    assert erasures_done_before(site.indexer.latest("first")) > before[0].sealed_at


def stored_hours_apart(site, *groups):
    for hours, names in enumerate(groups):
        site.store.retention_ms = (10 + 10 * hours) * 3_600_000
        site.add(*names)
        site.store.retention_ms = site.settings.retention_ms
        site.settle()


def test_no_segment_spans_more_than_a_slice_of_the_retention(site):
    stored_hours_apart(site, "a", "b", "c")
    assert list(map(len, site.replica().segments())) == [1, 1, 1]


@pytest.mark.parametrize("has_a_matcher", [False, True])
def test_a_rebuild_hands_over_the_newest_letters_first_unless_a_matcher_has_them_all(site, monkeypatch, has_a_matcher):
    stored_hours_apart(site, "ab", "cd", "ef")
    monkeypatch.setattr(activity, "live_services", lambda _: {"matcher": 1} if has_a_matcher else {})
    publish, published = index.publish, []

    def publish_and_look(*arguments):
        done, replica = publish(*arguments), site.replica()
        published.append(("".join(held(replica)), replica.generation.manifest.is_partial))
        return done

    monkeypatch.setattr(index, "publish", publish_and_look)
    site.store.one(("DEL", keys.MANIFEST))
    site.indexer.step("first")
    assert published == [("ef", True), ("cdef", True), ("abcdef", False)][2 * has_a_matcher :]


def test_a_rebuild_on_several_processes_finds_every_letter_and_its_state(site, monkeypatch):
    site.add(*"abcdefg")
    updates.update(site.store, Update(piece_id="c", revision=1, closed=True))
    monkeypatch.setattr(rebuild, "LETTERS_TO_A_PROCESS", 1)
    monkeypatch.setattr(rebuild, "usable_cores", lambda: 2)
    monkeypatch.setattr(slices, "LARGE_SEGMENT", 5)
    site.store.one(("DEL", keys.MANIFEST))
    site.indexer.step("first")
    assert (held(site.replica()), closed(site.replica())) == (list("abcdefg"), ["c"])
    assert list(map(len, site.replica().segments())) == [2, 5]


def test_expired_letters_leave_redis_and_every_index(redis_url, tmp_path):
    described(0)
    site = Site(redis_url, tmp_path, retention="1s")
    site.add("brief")
    site.store.retention_ms = 60_000
    site.add("lasting")
    site.store.retention_ms = 1000
    site.settle()
    time.sleep(1)
    eventually(lambda: site.settle() or held(site.replica()) == ["lasting"])
    assert list(site.store.scan(keys.LETTER)) == [["lasting"]]


def closed(replica):
    replica.catch_up()
    return sorted(
        segment.piece_id(row) for segment in replica.segments() for row in (segment.states == CLOSED).nonzero()[0]
    )


def test_every_matcher_knows_which_letters_are_closed(site):
    def close(piece_id, revision, closed):
        updates.update(site.store, Update(piece_id=piece_id, revision=revision, closed=closed))

    follower, away = site.replica(), site.replica("other cache")
    close("early", 1, True)
    site.add(*"abcdefghij", "early")
    close("a", 1, True)
    assert "a" in closed(follower)
    site.settle()
    assert closed(away) == ["a", "early"]

    site.add("k")
    close("a", 2, False), close("b", 1, True), close("b", 1, True), close("k", 1, True)
    updates.join(site.store, "d", "c")
    assert closed(follower) == ["b", "c", "early", "k"]
    site.settle()
    assert closed(follower) == closed(away) == closed(site.replica("new cache")) == ["b", "c", "early", "k"]

    index.report_damage(site.store, index.published(site.store).body)
    site.settle()
    assert closed(site.replica()) == ["b", "c", "early", "k"]
    assert (
        len([key for batch in site.store.scan(keys.STATES) for key in batch]) == index.index_state(site.store).segments
    )
