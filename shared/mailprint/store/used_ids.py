"""Remembers for a while that an id was used, so that a late update does not stick to the id's next letter.

Only a digest of the id is kept, with the time at which its letter expires.
"""

from mailprint.messages.events import digest
from mailprint.store import keys
from mailprint.store.connection import LUA_NOW, Command, Script

_AT_LEAST_MS = 3_600_000
_NOTE = Script(f"""{LUA_NOW}
if tonumber(redis.call('GET', KEYS[1]) or 0) <= now then
  redis.call('SET', KEYS[1], string.format('%d', now + ARGV[1]), 'PX', ARGV[1] + ARGV[2])
end
""")
_EXPIRED_AT = Script(f"""{LUA_NOW}
local expiry = redis.call('GET', KEYS[1])
return expiry and tonumber(expiry) <= now and expiry
""")


def _key(piece_id: str) -> str:
    return keys.USED + digest(piece_id.encode())[:8].hex()


def note(piece_id: str, retention_ms: int) -> Command:
    return _NOTE([_key(piece_id)], retention_ms, max(retention_ms, _AT_LEAST_MS))


def ask_expiry(piece_id: str) -> Command:
    """When the id's last letter expired. Nothing if it has not, or if that is too long ago."""
    return _EXPIRED_AT([_key(piece_id)])
