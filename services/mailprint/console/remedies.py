"""What to do, in the commands that suit the way the system was started."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mailprint.runtime.settings import Settings

Server = Literal["redis", "rabbitmq"]


class Remedies:
    """For services that are each started by a command of their own, on servers that the environment names."""

    def command(self, arguments: str) -> str:
        return f"mailprint {arguments}"

    def sending_mail(self) -> list[str]:
        return ["mailprint simulate mail", self.command("send mail/first"), self.command("lookup mail/second")]

    def start_server(self, server: Server) -> str:
        name, setting = ("Redis", "REDIS") if server == "redis" else ("RabbitMQ", "AMQP")
        return f"Start {name}, or check MAILPRINT_{setting}_URL. The services then carry on by themselves."

    def start_service(self, role: str) -> str:
        return f"Run `mailprint {role}`, or read its log."

    def read_log(self, role: str) -> str:
        return f"Read the log of `mailprint {role}`."

    def add_workers(self, role: str) -> str:
        return f"If it lasts, run one more `mailprint {role}`."

    def make_room(self) -> str:
        return "Raise Redis's maxmemory, or shorten MAILPRINT_RETENTION."


@dataclass(frozen=True)
class UnderUp(Remedies):
    folder: Path

    def command(self, arguments: str) -> str:
        return f"mailprint {arguments} --data {shlex.quote(str(self.folder))}"

    def start_server(self, server: Server) -> str:
        if not (self.folder / server).is_dir():
            return super().start_server(server)
        return self._restart(self.folder / server / f"{server}.log")

    def start_service(self, role: str) -> str:
        return self._restart(self._log(role))

    def read_log(self, role: str) -> str:
        return f"Read {self._log(role)}."

    def add_workers(self, role: str) -> str:
        return f"If it lasts, start `{self.command('up')}` again with more `--workers`, or on a larger machine."

    def make_room(self) -> str:
        if not (self.folder / "redis").is_dir():
            return super().make_room()
        return f"Start `{self.command('up')}` again with a shorter MAILPRINT_RETENTION, or with more memory."

    def _log(self, role: str) -> Path:
        return self.folder / "logs" / f"{role}-1.log"

    def _restart(self, log: Path) -> str:
        return f"If this lasts a minute, read {log}, then stop `{self.command('up')}` and start it again."


class UnderCompose(Remedies):
    def command(self, arguments: str) -> str:
        return f"docker compose exec console mailprint {arguments}"

    def sending_mail(self) -> list[str]:
        steps = "simulate /tmp/mail", "send /tmp/mail/first", "lookup /tmp/mail/second"
        return [self.command(step) for step in steps]

    def start_server(self, server: Server) -> str:
        return self.start_service(server)

    def start_service(self, role: str) -> str:
        return f"Read `docker compose logs {role}`, then run `docker compose restart {role}`."

    def read_log(self, role: str) -> str:
        return f"Read `docker compose logs {role}`."

    def add_workers(self, role: str) -> str:
        return f"If it lasts, raise {role.upper()}S in .env and run `docker compose up --detach`."

    def make_room(self) -> str:
        return "In .env, raise STORE_MEMORY or shorten MAILPRINT_RETENTION, and run `docker compose up --detach`."


def remedies_for(settings: Settings) -> Remedies:
    return UnderCompose() if settings.compose else UnderUp(settings.data) if settings.data else Remedies()
