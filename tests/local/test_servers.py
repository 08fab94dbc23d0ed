import os
import sys
from pathlib import Path

import pika
import pytest
import redis

from mailprint.local.process import Process, free_port
from mailprint.local.servers import redis_server
from mailprint.runtime.errors import UserError


def test_the_brokers_pid_is_the_erlang_vm(shared_rabbitmq, amqp_url):
    with pika.Connection(pika.URLParameters(amqp_url)) as connection:
        assert connection.is_open
    assert Path(f"/proc/{shared_rabbitmq.pid}/exe").resolve().name == "beam.smp"


def test_redis_keeps_a_write_through_a_kill(tmp_path):
    with redis_server(tmp_path / "a folder's name", "secret") as server:
        redis.Redis.from_url(server.url).set("letter", "kept")
        server.kill()
        server.start()
        assert redis.Redis.from_url(server.url).get("letter") == b"kept"


@pytest.mark.parametrize("torn", [b"", b"*3\r\n$3\r\nSET\r\n$1\r"])
def test_redis_starts_after_a_power_cut_has_left_zeros_in_its_file(tmp_path, torn):
    with redis_server(tmp_path, "secret") as server:
        redis.Redis.from_url(server.url).set("letter", b"kept\0\0")
        server.kill()
        with next(tmp_path.glob("appendonlydir/*.incr.aof")).open("ab") as file:
            file.write(torn + bytes(3_000_000))
        server.start()
        assert redis.Redis.from_url(server.url).get("letter") == b"kept\0\0"


def test_a_process_that_fails_to_start_is_reported_with_its_last_words(tmp_path):
    command = [sys.executable, "-c", "raise SystemExit('no such setting')"]
    with pytest.raises(UserError, match=r"(?s)matcher stopped while starting.*no such setting"):
        Process("matcher", command, tmp_path / "matcher.log", os.environ, free_port()).start()
