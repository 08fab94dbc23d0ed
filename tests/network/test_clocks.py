import json

from mailprint.runtime.clock import now_ms
from support.waiting import eventually

MINUTE_MS = 60_000


def test_a_time_far_in_the_future_is_flagged_and_told_to_the_operator(site, client, api):
    def warnings():
        return [each for each in api().get("overview").json()["problems"] if "clock of hasty" in json.dumps(each)]

    (first, second), ahead = site.new_letter(), {"machine": "hasty", "captured_at": now_ms() + 60 * MINUTE_MS}
    stored, answer = client.store(first, **ahead), client.lookup(second, **ahead)
    assert (answer.status, answer.machine, answer.captured_at) == ("match", "hasty", ahead["captured_at"])
    repeat = client.lookup(second, lookup_id=answer.lookup_id, **ahead)
    updated = client.update(stored.piece_id, tray="1", **ahead)
    assert [event.wrong_clock for event in (stored, answer, repeat, updated)] == [True] * 4
    assert eventually(warnings)

    for offset in (5 * MINUTE_MS, -3000 * MINUTE_MS):
        fine = {"machine": "hasty", "captured_at": now_ms() + offset}
        events = client.lookup(second, **fine), client.update(stored.piece_id, tray="2", **fine)
        assert not any("wrong_clock" in event.to_map() for event in events)
    eventually(lambda: not warnings())
