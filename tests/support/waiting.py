import time


def eventually(probe, timeout=60):
    """The first true value of `probe()`. The timeout only ends a test that would otherwise hang."""
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        assert time.monotonic() < deadline, f"still {value!r} after {timeout} s"
        time.sleep(0.05)
    return value
