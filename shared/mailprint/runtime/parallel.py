"""Jobs on every core, in order and with few results held at a time."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, wait
from itertools import batched
from typing import Any

from mailprint.runtime.tuning import tune_for_images

_BATCH = 8
_job: Callable[[Any], Any]


def usable_cores() -> int:
    return os.process_cpu_count() or 1


def _end_with_the_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _start_worker(job: Callable[[Any], Any]) -> None:
    global _job
    _job = job
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C and ends the pool
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    tune_for_images()


def _run_batch(items: tuple[Any, ...]) -> list[Any]:
    return [_job(item) for item in items]


def map_in_parallel[Item, Result](
    job: Callable[[Item], Result],
    items: Iterable[Item],
    workers: int,
    batch: int = 1,
    while_waiting: Callable[[], None] = lambda: None,
) -> Iterator[Result]:
    """The job is pickled once for each worker. `while_waiting` is called every second, and may raise."""
    if workers <= 1:
        yield from map(job, items)
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker, (job,))
    pending: deque[Future[list[Result]]] = deque()

    def next_results() -> list[Result]:
        while not wait([pending[0]], timeout=1).done:
            while_waiting()
        return pending.popleft().result()

    try:
        for some in batched(items, batch, strict=False):
            pending.append(pool.submit(_run_batch, some))
            if len(pending) > 3 * workers:
                yield from next_results()
        while pending:
            yield from next_results()
    except BaseException:
        pool.kill_workers()
        raise
    pool.shutdown()


def in_parallel[Result](
    job: Callable[[int], Result], count: int, workers: int | None = None, jobs_to_a_process: int = 100
) -> Iterator[Result]:
    """Yields `job(0)` to `job(count - 1)`. `jobs_to_a_process` is how many it takes to pay for starting one."""
    workers = min(workers or usable_cores(), count // jobs_to_a_process)
    return map_in_parallel(job, range(count), workers, min(_BATCH, jobs_to_a_process))
