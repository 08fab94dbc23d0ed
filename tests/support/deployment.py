"""The services as real processes, on servers that a test chooses."""

import itertools
import os
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection

from prometheus_client.parser import text_string_to_metric_families

from mailprint.local.process import LOOPBACK, Process, free_port, start_together
from mailprint.local.system import answers_ready
from mailprint.runtime.settings import load_settings
from mailprint.store.connection import Store
from support.letters import image
from support.sorter import Sorter

MAILPRINT = (sys.executable, "-m", "mailprint.cli")


class Deployment:
    def __init__(self, folder, **settings):
        self.folder, self.services = folder, []
        self.given = {"cache_dir": folder / "cache", **settings}
        self.settings = load_settings(**self.given)
        self.store = Store(self.settings)
        self.sorter = Sorter(settings["amqp_url"], self.settings.ca_file)
        self._numbers = itertools.count(10)  # the first ten are for tests that name an image themselves

    def environment(self, **changes):
        return os.environ | {f"MAILPRINT_{name.upper()}": str(value) for name, value in (self.given | changes).items()}

    def service(self, role, command=MAILPRINT, **changes):
        """Not yet started."""
        port = free_port()
        log, environment = self.folder / f"{role}-{port}.log", self.environment(metrics_port=port, **changes)
        self.services.append(Process(role, (*command, role), log, environment, port, "", partial(answers_ready, port)))
        return self.services[-1]

    def start(self, *roles):
        return start_together([self.service(role) for role in roles])

    def __getitem__(self, role):
        return next(service for service in self.services if service.role == role)

    def command(self, *arguments, **changes):
        command = (*MAILPRINT, *map(str, arguments))
        return subprocess.run(command, env=self.environment(**changes), capture_output=True, text=True, timeout=120)

    def new_letter(self):
        """A first pass, not yet sent, that looks like no other."""
        number = next(self._numbers)
        return {"piece_id": f"letter-{number}", "image": image(number)}

    def stored_letter(self, **fields):
        letter = self.new_letter() | fields
        assert self.sorter.ask("first_pass", **letter)["status"] == "stored"
        return letter

    def logs(self):
        return "".join(service.log.read_text() for service in self.services if service.log.exists())


@contextmanager
def deployed(folder, **settings):
    deployment = Deployment(folder, **settings)
    try:
        yield deployment
    finally:
        for service in deployment.services:
            service.kill()
        deployment.sorter.close()
        deployment.store.close()
        print(deployment.logs()[-20_000:])


def get(service, path):
    connection = HTTPConnection(LOOPBACK, service.port, timeout=10)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def metric(service, name, **labels):
    """The sum of the series that have these labels."""
    samples = (
        sample for family in text_string_to_metric_families(get(service, "/metrics")[1]) for sample in family.samples
    )
    return sum(sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items())
