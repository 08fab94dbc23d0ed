"""The machines' standings, as they are kept in Redis."""

from contextlib import closing

from mailprint.console.machines import HourOfCounts, accept_machine, current_standings
from mailprint.runtime.clock import now_ms
from mailprint.runtime.settings import load_settings
from mailprint.store import activity
from mailprint.store.connection import Store


def test_accepting_one_machine_loses_nothing_that_others_send_just_afterwards(redis_url):
    with closing(Store(load_settings(redis_url=redis_url))) as store:
        activity.report(store, "matcher", "one", {("blind", "lookup.no_match"): 45})
        assert accept_machine(store, "blind")
        activity.report(store, "matcher", "one", {("garbled", "lookup.rejected"): 40})
        for later_ms in (0, 120_000, 120_000):  # before the counts have settled, as they do, and afterwards
            found = current_standings(store, HourOfCounts(store).read(), now_ms() + later_ms)
            assert {name: list(each.warnings) for name, each in found.items()} == {"blind": [], "garbled": ["refused"]}
