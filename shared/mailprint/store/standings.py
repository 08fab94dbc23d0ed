"""What the console has learned of each machine. It outlasts the hour for which counts are kept."""

from mailprint.store import keys
from mailprint.store.connection import Script, Store

KEPT_MS = 90 * 86_400_000
_REPLACE = Script("""
if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])
return 1
""")


def read(store: Store) -> bytes:
    return bytes(store.one(("GET", keys.STANDINGS)) or b"")


def replace(store: Store, old: bytes, new: bytes) -> bool:
    """False if another process has replaced `old` meanwhile."""
    return bool(store.one(_REPLACE([keys.STANDINGS], old, new, KEPT_MS)))
