"""Which letters were put into each tray. A letter's record says whether it is still there."""

from mailprint.store import keys
from mailprint.store.connection import LUA_NOW, Script, Store

MOST_IN_A_TRAY = 20_000
_ADD = Script(f"""{LUA_NOW}
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
redis.call('ZADD', KEYS[1], 'GT', now + ARGV[2], ARGV[1])
redis.call('PEXPIREAT', KEYS[1], redis.call('ZRANGE', KEYS[1], -1, -1, 'WITHSCORES')[2])
""")


def add(store: Store, tray: str, piece_id: str) -> None:
    with store.replicated(keys.TRAY + tray):
        store.one(_ADD([keys.TRAY + tray], piece_id, store.retention_ms))


def ever_in(store: Store, tray: str) -> list[str]:
    """Within the retention. None of them if they are too many to go through."""
    found = store.one(("ZRANGE", keys.TRAY + tray, 0, MOST_IN_A_TRAY))
    return [name.decode() for name in found] if len(found) <= MOST_IN_A_TRAY else []
