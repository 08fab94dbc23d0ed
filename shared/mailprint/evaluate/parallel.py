"""Numbered jobs on every core, in order and with few results held at a time."""

import multiprocessing
import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from typing import Any

from mailprint.runtime.tuning import tune_for_images

_BATCH = 8
_job: Callable[[int], Any]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _start_worker(job: Callable[[int], Any]) -> None:
    global _job
    _job = job
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C and ends the pool
    tune_for_images()


def _run_batch(numbers: range) -> list[Any]:
    return [_job(number) for number in numbers]


def in_parallel[T](
    job: Callable[[int], T], count: int, workers: int | None = None, jobs_to_a_process: int = 100
) -> Iterator[T]:
    """Yields `job(0)` to `job(count - 1)`. The job is pickled once for each worker.

    `jobs_to_a_process` is how many it takes to pay for starting one.
    """
    workers = min(workers or usable_cores(), count // jobs_to_a_process)
    batch = min(_BATCH, jobs_to_a_process)
    if workers <= 1:
        yield from map(job, range(count))
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker, (job,))
    pending: deque[Future[list[T]]] = deque()
    try:
        for start in range(0, count, batch):
            pending.append(pool.submit(_run_batch, range(start, min(start + batch, count))))
            if len(pending) > 3 * workers:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
