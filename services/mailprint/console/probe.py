"""Asks a server that may hang, without making the caller wait for it."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait

from mailprint.runtime.errors import UserError

FRESH_S = 1
_PATIENCE_AFTER_A_FAILURE_S = 0.5


class Probe[T]:
    """One question is open at a time, and all callers share its answer. It may be used by several threads."""

    def __init__(self, server: str, ask: Callable[[], T], patience_s: float) -> None:
        self._server, self._ask, self._patience_s = server, ask, patience_s
        self._lock = threading.Lock()
        self._answer: Future[T] | None = None
        self._asked_at = 0.0
        self._last_failure: BaseException | None = None

    def start(self) -> Callable[[], T]:
        """Gives a function that waits a little for the answer, and raises a UserError if there is none."""
        with self._lock:
            if not self._answer or (self._answer.done() and time.monotonic() - self._asked_at > FRESH_S):
                self._last_failure = self._answer.exception() if self._answer else None
                self._answer, self._asked_at = Future(), time.monotonic()
                threading.Thread(target=self._fill, args=[self._answer], daemon=True).start()
            answer, asked_at, failure = self._answer, self._asked_at, self._last_failure

        def result() -> T:
            patience_s = _PATIENCE_AFTER_A_FAILURE_S if failure else self._patience_s
            if wait([answer], max(asked_at + patience_s - time.monotonic(), 0)).done:
                return answer.result()
            raise failure or UserError(f"{self._server}: no answer in {time.monotonic() - asked_at:.0f} s")

        return result

    def _fill(self, answer: Future[T]) -> None:
        try:
            answer.set_result(self._ask())
        except Exception as error:
            answer.set_exception(error)
