"""A Redis master dies under load, and a replica takes over."""

from contextlib import ExitStack

import pytest

from support import clusters
from support.deployment import deployed
from support.faults import work_in_flight

pytestmark = pytest.mark.soak


@pytest.mark.parametrize("by", ["an operator", "Sentinel", "a Cluster"])
def test_nothing_is_lost_when_a_replica_is_promoted(tmp_path, amqp_url, by):
    with ExitStack() as stack:
        if by == "a Cluster":
            nodes = stack.enter_context(clusters.redis_cluster(tmp_path, replicas=1))
            master, url = nodes[0], clusters.urls(nodes[:2])
        else:
            pair = stack.enter_context(clusters.replicated_redis(tmp_path))
            master, url = pair.master, stack.enter_context(clusters.sentinel(pair)) if by == "Sentinel" else pair.urls
        system = stack.enter_context(deployed(tmp_path, amqp_url=amqp_url, redis_url=url))
        system.start("anchor", "ingest", "matcher")
        earlier = [system.stored_letter() for _ in range(20)]
        with work_in_flight(system, 200):
            master.kill()
            if by == "an operator":
                pair.promote()
        assert [system.sorter.look(each["image"]).get("piece_id") for each in earlier] == [
            each["piece_id"] for each in earlier
        ]
