"""The MAILPRINT_* environment variables."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, FilePath, SecretStr, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from mailprint.runtime.errors import UserError

PREFIX = "MAILPRINT_"
SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86400}
SCHEMES = {
    "amqp_url": ("amqp", "amqps"),
    "redis_url": ("redis", "rediss"),
    "broker_admin_url": ("http", "https"),
    "public_amqp_url": ("amqp", "amqps"),
    "public_console_url": ("http", "https"),
}


def parse_duration(text: Any) -> timedelta:
    """Reads `90s`, `15m`, `72h` or `3d`. A bare number is refused: 72 meant as hours must not become seconds."""
    if isinstance(text, timedelta):
        return text
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) *(s|m|h|d|seconds?|minutes?|hours?|days?)", str(text).strip().lower())
    if not found:
        raise ValueError("give a number and a unit, such as 90s, 15m, 72h or 3d")
    return timedelta(seconds=float(found[1]) * SECONDS_IN[found[2][0]])


def _check_url(url: str, schemes: tuple[str, ...]) -> None:
    try:
        parts = urlsplit(url.strip())
        password_spills = "@" in parts.path + parts.query + parts.fragment
        valid = parts.scheme in schemes and bool(parts.hostname) and parts.port != 0 and not password_spills
    except ValueError:  # its message would quote a part of the URL
        valid = False
    if not valid:
        forms = " or ".join(f"{scheme}://user:password@host:port" for scheme in schemes)
        raise ValueError(f"expected {forms}, with any special character of the password percent-encoded")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True, hide_input_in_errors=True)

    amqp_url: SecretStr = SecretStr("amqp://localhost")
    redis_url: SecretStr = SecretStr("redis://localhost")
    redis_master: str | None = None
    ca_file: FilePath | None = None
    data: Path | None = None
    compose: bool = False
    retention: Annotated[timedelta, BeforeValidator(parse_duration), Field(ge=timedelta(seconds=1))] = timedelta(days=3)
    history: Annotated[timedelta, BeforeValidator(parse_duration), Field(ge=timedelta(seconds=1))] | None = None
    history_url: SecretStr | None = None
    default_dpi: float = Field(default=200, ge=25, le=10_000)
    cache_dir: Path = Field(default_factory=lambda: Path.home() / ".cache" / "mailprint" / "index")
    graph_anchors: int = Field(default=9, ge=1, le=64)
    graph_shortlist_ratio: float = Field(default=0.3, gt=0, le=1)
    graph_shortlist_cap: int = Field(default=6000, ge=100)
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"
    metrics_host: str = "127.0.0.1"
    metrics_port: int = Field(default=0, ge=0, le=65535)
    console_host: str = "127.0.0.1"
    console_port: int = Field(default=8080, ge=0, le=65535)
    console_token: SecretStr | None = None
    tls_certificate: FilePath | None = None
    tls_key: FilePath | None = None
    tls_host: str = "127.0.0.1"
    tls_port: int = Field(default=8443, ge=1, le=65535)
    broker_admin_url: SecretStr | None = None
    public_amqp_url: str | None = None
    public_console_url: str | None = None
    public_ca_file: FilePath | None = None

    @field_validator(*SCHEMES)
    @classmethod
    def _check_urls(cls, urls: SecretStr | str | None, field: ValidationInfo) -> SecretStr | str | None:
        if urls is not None:
            for url in (urls if isinstance(urls, str) else urls.get_secret_value()).split(","):
                _check_url(url, SCHEMES[str(field.field_name)])
        return urls

    @field_validator("retention")
    @classmethod
    def _check_retention(cls, retention: timedelta) -> timedelta:
        if retention > timedelta(days=3650):  # RabbitMQ refuses a message that lives longer
            raise ValueError("at most 3650d")
        return retention

    @property
    def retention_ms(self) -> int:
        return self.retention // timedelta(milliseconds=1)

    @property
    def history_ms(self) -> int:
        return (self.history or self.retention) // timedelta(milliseconds=1)


def load_settings(**overrides: Any) -> Settings:
    """Reads the environment. A bad value raises an error that names its variable and does not quote it."""
    try:
        return Settings(**overrides)
    except ValidationError as error:
        faults = (
            f"{PREFIX}{str(fault['loc'][0]).upper()}: {fault['msg'].removeprefix('Value error, ')}"
            for fault in error.errors()
        )
        raise UserError("; ".join(faults)) from None
