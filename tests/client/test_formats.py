import json

import msgpack

from mailprint.messages.events import LookupRejected, PieceStored
from mailprint.messages.formats import cloud_event, json_line


def test_whatever_metadata_holds_becomes_valid_json():
    metadata = {"raw": b"\xff\x00", "at": msgpack.Timestamp(2, 5_000_000), "weights": [float("nan"), 1.5]}
    assert json.loads(json_line(metadata)) == {"raw": "/wA=", "at": 2005, "weights": [None, 1.5]}


def test_a_cloud_event_carries_the_events_id_subject_and_time():
    stored = PieceStored(event_id="e1", piece_id="a", captured_at=1_900_000_000_001, regions=3)
    assert cloud_event(stored) == {
        "specversion": "1.0",
        "id": "e1",
        "source": "/mailprint",
        "type": "mailprint.piece.stored",
        "subject": "a",
        "time": "2030-03-17T17:46:40.001Z",
        "datacontenttype": "application/json",
        "data": stored.to_map(),
    }
    assert not {"subject", "time"} & cloud_event(LookupRejected(event_id="e", reason="bad_image", detail="")).keys()
