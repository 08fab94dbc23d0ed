"""When a machine gets a warning, over spans of time that no real system could be run for."""

from collections import Counter

import numpy as np
import pytest

from mailprint.console import machines
from mailprint.console.standing import Standing
from mailprint.runtime.settings import load_settings
from mailprint.store import activity
from mailprint.store.activity import BUCKET_MS, Bucket
from mailprint.store.connection import Store

HOUR = 360  # buckets


def warned_at(standing, shares, lookups=80, seed=0):
    """Sorts a bucket of lookups at each share. Gives the numbers of those after which there was a warning."""
    rng, warned = np.random.default_rng(seed), []
    for number, share in enumerate(shares):
        matches = int(rng.binomial(lookups, share))
        standing.add(number, Counter({"lookup.match": matches, "lookup.no_match": lookups - matches}))
        warned += [number] * bool(standing.warnings)
    return warned


@pytest.mark.parametrize("share", [0.65, 0.8, 0.97, 1])
@pytest.mark.parametrize("lookups", [1, 80])
def test_a_steady_machine_gets_no_warning_in_a_shift(share, lookups):
    assert [warned_at(Standing(), [share] * 8 * HOUR, lookups, seed) for seed in range(3)] == [[]] * 3


def test_a_warning_lasts_for_as_long_as_the_camera_is_dirty():
    standing = Standing()
    warned = warned_at(standing, [0.96] * HOUR + [0.6] * 7 * HOUR)
    assert warned[0] <= HOUR + 2
    assert warned == list(range(warned[0], 8 * HOUR))
    assert (standing.unidentified.since, round(standing.usually_identified, 2)) == (HOUR, 0.96)
    assert len(warned_at(standing, [0.96] * HOUR)) <= 3


def test_a_camera_that_gets_dirty_slowly_does_not_take_its_usual_share_along():
    warned = warned_at(Standing(), np.linspace(0.97, 0.55, 8 * HOUR))
    assert set(range(6 * HOUR, 8 * HOUR)) <= set(warned)


def test_a_new_machine_that_identifies_nothing_is_warned_of_and_a_short_run_of_strangers_is_not():
    assert warned_at(Standing(), [0], lookups=237) == [0]
    assert warned_at(Standing(), [1] * 50 + [0] + [1] * 50, lookups=15) == []


def test_an_accepted_share_is_the_usual_one_and_a_further_drop_is_warned_of():
    standing = Standing()
    assert warned_at(standing, [0.4] * 20)
    standing.accept()
    assert warned_at(standing, [0.4] * HOUR + [0.1] * 5)[0] >= HOUR


def test_refusals_are_warned_of_until_messages_pass_again():
    standing = Standing()
    standing.add(0, Counter({"piece.rejected": 40, "piece.stored": 2}))
    standing.add(1, Counter({"piece.stored": 50}))
    assert list(standing.warnings) == ["refused"]
    standing.add(2, Counter({"piece.stored": 60}))
    assert not standing.warnings


def test_a_warning_outlasts_its_counts_and_no_count_is_taken_twice(redis_url):
    store, day_ms = Store(load_settings(redis_url=redis_url)), 86_400_000
    buckets = [
        Bucket(n * BUCKET_MS, {("dirty", "lookup.no_match"): 10, ("clean", "lookup.match"): 10}) for n in range(9)
    ]
    for now in (9 * BUCKET_MS, 9 * BUCKET_MS, activity.HISTORY_MS):
        assert machines.current_standings(store, buckets, now)["dirty"].unidentified.results.total == 90
    assert machines.current_standings(store, [], day_ms).keys() == {"dirty", "clean"}
    assert machines.current_standings(store, [], 30 * day_ms).keys() == {"dirty"}
