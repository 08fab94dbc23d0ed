"""Simulated letters, and shortcuts that put them in a store without a running service."""

from dataclasses import replace
from functools import cache, partial

from mailprint.replica.replica import Replica
from mailprint.retrieval.fingerprint.index.codes import CODES_VERSION
from mailprint.retrieval.lookup import describe, retrieve
from mailprint.runtime.clock import now_ms
from mailprint.simulate.mail import Mail
from mailprint.simulate.profiles import PROFILES
from mailprint.store import answers, feeds, letters, log
from mailprint.vision.decode import decode_image

MAIL = Mail(letters=500, seed=7, profile=PROFILES["one-of-a-kind"])


@cache
def image(number):
    """No two numbers give letters that look alike."""
    return MAIL.first_pass(number).image


@cache
def described(number):
    return describe(decode_image(image(number)))


def put(store, piece_id, number=0, metadata=None, dpi=200, captured_at=None):
    found, packed = described(number), letters.pack_metadata(metadata)
    identity = letters.identity(image(number), packed)
    head = letters.Head(identity, "feeder", captured_at or now_ms(), now_ms(), found.regions, None, dpi)
    entry = log.letter_entry(piece_id, CODES_VERSION, found.codes, found.features, None, store.retention_ms)
    return letters.put(store, piece_id, head, found.ink, found.features, packed, entry)


def decide(store, cache_dir, query):
    """What a matcher that starts now would decide."""
    replica = Replica(store, cache_dir)
    replica.load()
    fetch = partial(feeds.inks, store)
    return retrieve(decode_image(query), "fingerprint", replica.segments(), fetch)[0]


def match(lookup_id, piece_id, **changes):
    now = now_ms()
    answer = answers.Answer(lookup_id, b"image", now, "gate", now, "fingerprint", "match", [(piece_id, 9.0)], 1, 0.99)
    return replace(answer, **changes)
