import json
import logging
import sys

from mailprint.runtime import metrics
from mailprint.runtime.logs import JsonFormatter
from mailprint.runtime.names import FirstNames


def test_a_line_is_json_and_quotes_no_exception_text():
    address = "12 Mill Lane"
    try:
        raise ValueError(address)
    except ValueError:
        record = logging.makeLogRecord(
            {"msg": "failed", "levelname": "ERROR", "id": 'a\n"b', "exc_info": sys.exc_info()}
        )
    text = JsonFormatter("ingest").format(record)
    assert json.loads(text).items() >= {"message": "failed", "id": 'a\n"b', "error": "ValueError"}.items()
    assert "\n" not in text
    assert address not in text


def test_machine_labels_are_bounded(monkeypatch):
    monkeypatch.setattr(metrics, "_machines", FirstNames(metrics.MAX_MACHINES))
    labels = {metrics.machine_label(f"sorter-{number}") for number in range(1000)}
    assert len(labels) == metrics.MAX_MACHINES + 1
    assert metrics.machine_label("sorter-0") == "sorter-0"
