"""Finding the master of the moment, and writing only what a replica has too."""

import pytest

from mailprint.runtime.errors import UserError
from mailprint.runtime.settings import load_settings
from mailprint.store.connection import Store, StoreDown
from mailprint.store.journeys import journey
from support import clusters
from support.faults import frozen
from support.letters import put


@pytest.fixture
def pair(tmp_path):
    with clusters.replicated_redis(tmp_path) as pair:
        yield pair


def test_a_letter_is_not_stored_until_a_replica_has_it_nor_is_its_repeat(pair):
    store = Store(load_settings(redis_url=pair.urls))
    with frozen(pair.replica.pid):
        store.run(("PING",))
        with pytest.raises(StoreDown, match="no replica"):
            put(Store(load_settings(redis_url=pair.master.url)), "a")
        with pytest.raises(StoreDown, match="no replica"):
            put(store, "a")
    assert put(store, "a")


def test_a_deposed_master_stores_nothing_and_its_successor_is_followed(pair):
    store = Store(load_settings(redis_url=pair.urls))
    put(store, "before")
    pair.promote()
    for cause in ("no replica", "two of the servers are masters"):
        with pytest.raises(StoreDown, match=cause):
            put(store, "after")
    pair.rejoin()
    put(store, "after")
    assert journey(store, "before") and journey(store, "after")


def test_a_master_whose_replica_has_died_goes_on_alone(pair):
    store = Store(load_settings(redis_url=pair.urls))
    put(store, "before")
    pair.replica.kill()
    with pytest.raises(StoreDown):
        put(store, "after")
    assert put(store, "after")


@pytest.mark.parametrize("has_password", [True, False])
def test_a_sentinel_leads_to_its_master(pair, has_password):
    with clusters.sentinel(pair, has_password) as url:
        put(Store(load_settings(redis_url=url)), "a")
        with pytest.raises(UserError, match=r"MAILPRINT_REDIS_MASTER.*: mail"):
            Store(load_settings(redis_url=url, redis_master="other")).now_ms()
    assert journey(Store(load_settings(redis_url=pair.master.url)), "a")
