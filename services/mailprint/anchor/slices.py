"""How large a segment may grow. Each is a slice of time, so that expiry drops it whole and there are few."""

SLICES = 8
"""Of the retention, and of a large store."""
SMALLEST_SEGMENT = 1000
LARGE_SEGMENT = 250_000
"""So many letters may be in one, however few the others are."""


def largest_segment(stored_letters: int) -> int:
    return max(LARGE_SEGMENT, stored_letters // SLICES)


def longest_segment_ms(retention_ms: int) -> int:
    """From its first letter to its last."""
    return retention_ms // SLICES
