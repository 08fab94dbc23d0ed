"""A running system, and the command line as a user runs it."""

import os
import subprocess
import sys
from dataclasses import replace
from itertools import count

from mailprint.client import Client
from mailprint.simulate.mail import Mail
from mailprint.simulate.profiles import PROFILES

MAILPRINT = [sys.executable, "-m", "mailprint.cli"]


def mailprint(*arguments, env=None, status=0, cwd=None):
    """The finished command, which must have exited with `status` and without a traceback."""
    command = [*MAILPRINT, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}), cwd=cwd, timeout=300)
    assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stdout + done.stderr
    return done


class Site:
    """A system that many tests share. Each takes letters of its own from `new_letter`."""

    def __init__(self, system):
        self.system, self.endpoints = system, system.endpoints
        self.env = {"MAILPRINT_DATA": str(system.folder.path)}
        self._mail = Mail(letters=1000, seed=7, profile=replace(PROFILES["one-of-a-kind"], mix={"business": 1}))
        self._numbers = count()

    def new_letter(self):
        """The images of both passes."""
        number = next(self._numbers)
        return self._mail.first_pass(number).image, self._mail.second_pass(number, conditions=()).image

    def client(self, **options):
        return Client(self.endpoints.amqp_url, console_url=self.endpoints.console_url, **options)

    def run(self, *arguments, **options):
        return mailprint(*arguments, env=self.env, **options)
