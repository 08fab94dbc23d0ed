import re
from datetime import timedelta
from pathlib import Path

import pytest

from mailprint.runtime.errors import UserError
from mailprint.runtime.settings import Settings, load_settings


@pytest.mark.parametrize(("text", "seconds"), [("90s", 90), ("1.5h", 5400), ("3d", 259_200), ("72 hours", 259_200)])
def test_a_retention_is_a_number_and_a_unit(monkeypatch, text, seconds):
    monkeypatch.setenv("MAILPRINT_RETENTION", text)
    assert load_settings().retention == timedelta(seconds=seconds)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("RETENTION", "72"),
        ("RETENTION", "0s"),
        ("RETENTION", "9999d"),
        ("DEFAULT_DPI", "high"),
        ("METRICS_PORT", "70000"),
        ("LOG_LEVEL", "loud"),
        ("CA_FILE", "/no/such/file"),
        ("AMQP_URL", "http://user:hunter2@host"),
        ("AMQP_URL", "amqp://user:hunter2/x@host"),
        ("REDIS_URL", "redis://:12/hunter2@host"),
        ("REDIS_URL", "redis://:12#hunter2@host"),
    ],
)
def test_a_bad_setting_is_named_and_no_secret_is_quoted(monkeypatch, name, value):
    monkeypatch.setenv(f"MAILPRINT_{name}", value)
    with pytest.raises(UserError, match=f"MAILPRINT_{name}") as caught:
        load_settings()
    assert "hunter2" not in str(caught.value)


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[2] / "docs/settings.md").read_text()
    assert set(re.findall(r"`MAILPRINT_(\w+)`", manual)) >= {name.upper() for name in Settings.model_fields}
