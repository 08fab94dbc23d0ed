"""What people said of lookups. The matcher's own answer stays as it was saved."""

from collections.abc import Sequence

import msgpack

from mailprint.messages.events import Corrected, event_id
from mailprint.messages.requests import Correction, Refusal
from mailprint.runtime.clock import now_ms
from mailprint.store import answers, keys
from mailprint.store.connection import Script, Store, expiring
from mailprint.store.letters import pack_versioned, unpack_versioned

MOST_OF_A_LOOKUP = 100
_APPEND = Script("""
if redis.call('LLEN', KEYS[1]) ~= tonumber(ARGV[1]) then return 0 end
redis.call('RPUSH', KEYS[1], ARGV[2])
return redis.call('PEXPIRE', KEYS[1], ARGV[3])
""")


def read(store: Store, lookup_ids: Sequence[str]) -> dict[str, list[Corrected]]:
    """For those of the lookups that have any, the earliest first."""
    found = store.run(*(("LRANGE", keys.CORRECTIONS + lookup_id, 0, -1) for lookup_id in lookup_ids))
    return {
        lookup_id: [Corrected.model_validate(msgpack.unpackb(*unpack_versioned(each))) for each in packed]
        for lookup_id, packed in zip(lookup_ids, found, strict=True)
        if packed
    }


def correct(store: Store, request: Correction) -> Corrected:
    lookup_id = request.corrects
    answer = next((each for each in answers.read(store, [lookup_id]) if each.image_digest), None)
    if not answer:
        raise Refusal("conflict", "no answer to this lookup is kept: it was never recorded, has expired or was erased")
    with store.replicated():
        if request.piece_id and not answers.point(store, request.piece_id, lookup_id).head:
            raise Refusal("conflict", "no letter with this piece_id is stored", keep=False)
        while True:
            earlier = read(store, [lookup_id]).get(lookup_id, [])
            if repeated := next((each for each in earlier if each.correction_id == request.correction_id), None):
                if repeated.piece_id != request.piece_id:
                    raise Refusal("conflict", "this correction_id was already used to name another letter")
                return repeated
            if len(earlier) >= MOST_OF_A_LOOKUP:
                raise Refusal("too_large", f"a lookup can be corrected {MOST_OF_A_LOOKUP} times")
            event = _event(request, answer, earlier)
            store.one(expiring(store.retention_ms, "RPUSH", answers.feed_key(event.at), lookup_id))
            packed = pack_versioned(event.to_bytes())
            if store.one(_APPEND([keys.CORRECTIONS + lookup_id], len(earlier), packed, store.retention_ms)):
                return event


def _event(request: Correction, answer: answers.Answer, earlier: list[Corrected]) -> Corrected:
    return Corrected(
        event_id=event_id("corrected", request.corrects, request.correction_id, request.piece_id),
        previous_piece_id=earlier[-1].piece_id if earlier else answer.named[0] if answer.status == "match" else None,
        at=now_ms(),
        number=len(earlier) + 1,
        machine=answer.machine,
        captured_at=answer.captured_at,
        **request.to_map(),
    )
