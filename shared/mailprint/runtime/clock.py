"""Times are epoch milliseconds throughout."""

import time


def now_ms() -> int:
    return time.time_ns() // 1_000_000
