"""A helper process of a service. It reports through its parent, and ends with it."""

import os
import subprocess
import sys
import threading
from multiprocessing import Pipe
from multiprocessing.connection import Connection

from mailprint.runtime import metrics

FROZEN_AFTER_S = 60
_PULSE_S = 1


class Child:
    """Runs `mailprint ARGUMENTS FD`, which is to call `follow_parent(FD)`."""

    def __init__(self, *arguments: str, niceness: int) -> None:
        self._pipe, theirs = Pipe()
        with theirs:
            command = [sys.executable, "-P", "-m", "mailprint.cli", *arguments, str(theirs.fileno())]
            self._process = subprocess.Popen(command, pass_fds=[theirs.fileno()])
        os.setpriority(os.PRIO_PROCESS, self._process.pid, max(os.nice(0), niceness))

    def wait(self) -> int:
        """Passes on its metrics until it exits or is found frozen, and gives its exit status."""
        with self._pipe:
            metrics.receive_from_child(self._pipe, FROZEN_AFTER_S)
        self._process.kill()
        return self._process.wait()

    def terminate(self) -> None:
        self._process.terminate()


def follow_parent(descriptor: int) -> None:
    parent = Connection(descriptor)

    def pulse_until_it_ends() -> None:
        while not parent.poll(_PULSE_S):  # the parent never writes
            metrics.pulse()
        os._exit(1)

    metrics.send_to_parent(parent)
    threading.Thread(target=pulse_until_it_ends, daemon=True).start()
