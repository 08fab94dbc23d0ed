"""The broker of docker-compose.yml: its own start script, configuration and users, on a real RabbitMQ."""

import json
import os
import shutil
from pathlib import Path

import pytest
from pika import BasicProperties

from mailprint.broker import topology
from mailprint.broker.link import BrokerDown, Link
from mailprint.client import Client
from mailprint.local.process import LOOPBACK, free_port
from mailprint.local.servers import rabbitmq_server
from mailprint.local.system import temporary_system
from mailprint.simulate.mail import Mail
from support.site import mailprint

DEPLOY = Path(__file__).parents[2] / "deploy/rabbitmq"
PASSWORDS = {"mailprint": "service-1", "sorter": "sorter-2", "tracker": "tracker-3", "guest": "guest"}
PORTS = {name: free_port() for name in ("5672", "5671", "15672")}
"""What stands in for each of the container's."""


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    mailprint("certificate", folder, "--name", LOOPBACK)
    return folder


@pytest.fixture(scope="module")
def system(tmp_path_factory, epmd, tls):
    lines = (DEPLOY / "rabbitmq.conf").read_text().replace("/var/lib/mailprint-tls", str(tls)).splitlines()
    config = dict(line.split(" = ") for line in lines if line and not line.startswith("#"))
    config |= {name: f"{LOOPBACK}:{PORTS[config[name]]}" for name in config if name.startswith("listeners.")}
    config |= {"management.tcp.ip": LOOPBACK, "management.tcp.port": PORTS[config["management.tcp.port"]]}
    folder = tmp_path_factory.mktemp("users")
    broker = rabbitmq_server(folder, "not-a-password", epmd, PORTS["5672"], node="users", config=config)
    shutil.copy(DEPLOY / "enabled_plugins", folder)
    broker.env |= {
        "PATH": f"{broker.command[0].parent}{os.pathsep}{broker.env['PATH']}",
        "BROKER_SERVICE_PASSWORD": PASSWORDS["mailprint"],
        "BROKER_SORTER_PASSWORD": PASSWORDS["sorter"],
        "BROKER_TRACKER_PASSWORD": PASSWORDS["tracker"],
        "BROKER_ADMIN_PASSWORD": "admin-4",
    }
    broker.command = ["sh", DEPLOY / "start.sh"]
    settings = {
        "amqp_url": url_of("mailprint"),
        "broker_admin_url": f"http://mailprint-admin:admin-4@{LOOPBACK}:{PORTS['15672']}",
        "public_amqp_url": f"amqps://{LOOPBACK}:{PORTS['5671']}/%2F",
    }
    with broker, temporary_system(workers=1, **settings) as system:
        mailprint("subscriptions", "create", "parcels", "--data", system.folder.path)
        yield system


def url_of(user):
    return f"amqp://{user}:{PASSWORDS[user]}@{LOOPBACK}:{PORTS['5672']}/%2F"


@pytest.fixture
def urls(system):
    return {user: url_of(user) for user in PASSWORDS}


def test_a_sorter_is_answered_and_a_tracker_told(urls):
    mail, tracker = Mail(letters=1), Client(urls["tracker"])
    with Client(urls["sorter"]) as sorter, tracker.subscribe(name="parcels") as kept, tracker.subscribe() as live:
        stored = sorter.store(mail.first_pass(0).image)
        assert next(iter(kept)) == next(iter(live)) == stored
        assert sorter.lookup(mail.second_pass(0).image, method="graph").status == "ranked"


def test_a_machine_gets_a_user_of_its_own_and_connects_over_tls(system, tls):
    issued = json.loads(mailprint("machines", "add", "inward-1", "--json", "--data", system.folder.path).stdout)
    assert issued["amqp_url"].startswith("amqps://")
    with Client(issued["amqp_url"], ca_file=tls / "ca.pem") as sorter:
        assert sorter.update("any", closed=True).machine == "inward-1"
    mailprint("machines", "revoke", "inward-1", "--data", system.folder.path)
    with pytest.raises(BrokerDown, match="ACCESS_REFUSED"):
        Link(issued["amqp_url"], ca_file=tls / "ca.pem")


def publish(exchange, key):
    def act(link):
        link.publish(exchange, key, b"", BasicProperties())
        link.wait(lambda: not link.unconfirmed)

    return act


def listen_to(exchange, key):
    def act(link):
        link.call(
            link.channel.queue_bind, link.call(link.channel.queue_declare, "", exclusive=True).queue, exchange, key
        )

    return act


FORBIDDEN_TO_BOTH = {
    "publish an event": publish(topology.EVENTS, "lookup.match"),
    "publish straight to a queue": publish("", "tracker.parcels"),
    "listen to images": listen_to(topology.IMAGES, "first_pass"),
    "read images": lambda link: link.consume(topology.FIRST_PASSES, 1),
    "read dead letters": lambda link: link.consume(topology.DEAD_LETTERS, 1),
    "delete a subscription": lambda link: link.call(link.channel.queue_delete, "tracker.parcels"),
    "declare a lasting queue": lambda link: link.call(link.channel.queue_declare, "mine", durable=True),
}
FORBIDDEN = {
    "sorter": FORBIDDEN_TO_BOTH
    | {
        "listen to events": listen_to(topology.EVENTS, "#"),
        "read events": lambda link: link.consume("tracker.parcels", 1),
    },
    "tracker": FORBIDDEN_TO_BOTH | {"publish an image": publish(topology.IMAGES, "lookup")},
}


@pytest.mark.parametrize(("user", "deed"), [(user, deed) for user, deeds in FORBIDDEN.items() for deed in deeds])
def test_nothing_else_is_allowed(urls, user, deed):
    with Link(urls[user]) as link, pytest.raises(BrokerDown) as refusal:
        FORBIDDEN[user][deed](link)
    assert refusal.value.code == 403


def test_there_is_no_guest(urls):
    with pytest.raises(BrokerDown, match="ACCESS_REFUSED"):
        Link(urls["guest"])
