"""A million letters, a stream that outlasts the retention, and the traffic of a Cluster."""

import secrets
import time
from collections import Counter
from itertools import batched
from pathlib import Path

import pytest
import redis
from redis.crc import key_slot

from mailprint.bench.filler import Filler
from mailprint.local.servers import redis_server
from mailprint.simulate.mail import Mail
from mailprint.store import keys, upkeep
from mailprint.store.index import index_state
from support.clusters import redis_cluster
from support.deployment import deployed, metric
from support.letters import image, put
from support.waiting import eventually

pytestmark = pytest.mark.soak
MILLION = 1_000_000


def private_bytes(process):
    fields = dict(line.split(":") for line in Path(f"/proc/{process.pid}/status").read_text().splitlines())
    return int(fields["RssAnon"].split()[0]) * 1024


def test_a_million_letters_stay_in_a_handful_of_segments_that_matchers_share(tmp_path, amqp_url):
    server = redis_server(tmp_path / "redis", secrets.token_hex(), config={"appendonly": "no"})
    with server, deployed(tmp_path, amqp_url=amqp_url, redis_url=server.url) as system:
        settings = system.settings.model_copy(update={"cache_dir": tmp_path / "filling"})
        Filler(Mail(1), MILLION).fill(settings, system.store, lambda items, *_: items)
        _, _, running = system.start("anchor", "ingest", "matcher")
        known = [system.stored_letter() for _ in range(10)]
        state = eventually(lambda: (state := index_state(system.store)) and state.unsealed == 0 and state, 300)
        assert (state.letters, state.segments <= 9) == (MILLION + len(known), True)
        eventually(lambda: metric(running, "mailprint_replica_tail_letters") == 0)
        running.stop()

        for folder in ("cache", "empty cache"):
            matcher, started = system.service("matcher", cache_dir=tmp_path / folder), time.monotonic()
            matcher.start()
            print(f"ready in {time.monotonic() - started:.1f} s on the {folder}; {private_bytes(matcher):,} B; {state}")
            for letter in known:
                assert system.sorter.look(letter["image"])["piece_id"] == letter["piece_id"]
            assert private_bytes(matcher) < state.size_bytes / 3
            matcher.stop()
            assert sum(file.stat().st_size for file in (tmp_path / folder).iterdir()) < 1.1 * state.size_bytes


def test_memory_levels_off_under_a_stream_and_returns_when_it_ends(single_servers):
    with single_servers(retention="10s") as system:
        system.start("anchor", "matcher")
        store, used = system.store, []
        for second in range(60):
            next_second = time.monotonic() + 1
            for number in range(100):
                put(store, f"{second}-{number}")
            system.sorter.look(image(1))
            used.append(upkeep.memory(store).used)
            time.sleep(max(next_second - time.monotonic(), 0))
        print([round(each / 1e6, 1) for each in used])
        assert sum(used[45:]) < 1.15 * sum(used[20:35])
        eventually(lambda: (state := index_state(store)) and (state.letters, state.unsealed) == (0, 0))
        eventually(lambda: not list(system.settings.cache_dir.glob("*.segment")))
        for prefix in (keys.LETTER, keys.ANSWER, keys.CHUNK, keys.RECENT):
            eventually(lambda prefix=prefix: not list(store.scan(prefix)))
        eventually(lambda: store.one(("XLEN", keys.LOG)) == 1)


def use_by_slot(nodes, *figures):
    totals = Counter()
    for node in nodes:
        with redis.Redis.from_url(node.url, protocol=3) as client:
            for slot, use in client.execute_command("CLUSTER", "SLOT-STATS", "SLOTSRANGE", 0, 16383):
                totals[slot] += sum(use[figure] for figure in figures)
    return totals


def test_on_a_cluster_no_key_but_the_log_has_much_of_the_traffic(tmp_path, amqp_url):
    letters = [{"piece_id": str(number), "image": image(number)} for number in range(400)]
    with redis_cluster(tmp_path) as nodes, deployed(tmp_path, amqp_url=amqp_url, redis_url=nodes[0].url) as system:
        system.start("anchor", "ingest", "matcher", "matcher")
        for batch in batched(letters, 20, strict=True):
            lookups = [{"lookup_id": secrets.token_hex(), "image": each["image"]} for each in batch * 2]
            for route, messages in (("first_pass", batch), ("lookup", lookups)):
                system.sorter.send(route, *messages)
                system.sorter.answers_to(messages)
        busy, traffic = use_by_slot(nodes, b"cpu-usec"), use_by_slot(nodes, b"network-bytes-in", b"network-bytes-out")
    log = key_slot(keys.LOG.encode())
    print(f"µs for a letter and two lookups: {busy.total() // len(letters)}; on the log {busy[log] // len(letters)}")
    print("on the busiest slots", [each // len(letters) for _, each in busy.most_common(3)])
    del traffic[log]
    assert max(traffic.values()) < 0.1 * traffic.total()
