from mailprint.console.health import seconds_until_full, survey
from mailprint.console.traffic import summarise
from mailprint.runtime.settings import load_settings
from mailprint.store.activity import BUCKET_MS, Bucket
from mailprint.store.connection import Store

HOUR_MS = 3_600_000


def test_rates_and_shares_show_the_machine_whose_camera_got_dirty():
    buckets = []
    for start in range(0, HOUR_MS + 1, BUCKET_MS):
        missed = 40 if start >= HOUR_MS - 290_000 else 1
        counts = {("dirty", "lookup.match"): 100 - missed, ("dirty", "lookup.no_match"): missed}
        counts |= {("inward", "lookup.match"): 50, ("inward", "lookup.no_match"): 50, ("inward", "piece.stored"): 20}
        buckets.append(Bucket(start, counts))
    traffic = summarise(buckets, HOUR_MS + BUCKET_MS - 1)
    dirty, inward = traffic.machines.values()
    assert (dirty.identified, dirty.identified_before, dirty.is_falling) == (0.6, 0.99, True)
    assert (inward.identified, inward.is_falling) == (0.5, False)
    assert round(traffic.total.lookups_per_s, 2) == 20
    assert round(traffic.sustained_stored_per_s, 2) == 2


def test_the_store_fills_only_if_a_retention_of_letters_does_not_fit():
    state = {"used": 10**8, "limit": 10**9, "letters": 10_000, "per_s": 10}
    assert seconds_until_full(**state, retention_s=20_000) == 9000
    assert seconds_until_full(**state, retention_s=5000) is None
    assert seconds_until_full(**state | {"used": 10**9}, retention_s=5000) == 0


def test_servers_without_services_are_reported_with_remedies(amqp_url, redis_url):
    settings = load_settings(amqp_url=amqp_url, redis_url=redis_url)
    problems = survey(settings, Store(settings)).problems
    remedies = " ".join(problem.remedy for problem in problems)
    assert all(f"`mailprint {role}`" in remedies for role in ("ingest", "anchor", "matcher"))
    assert any("lacks mailprint.first_pass" in problem.what for problem in problems)
