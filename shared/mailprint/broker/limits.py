"""The policy that bounds the work queues. Unlike a queue's arguments, a policy can be changed while the queue lives."""

import re
from typing import Any

from mailprint.broker.topology import ROUTE_OF


def work_queue_policy(bytes_a_queue: int) -> dict[str, Any]:
    """As RabbitMQ's definitions give it. A full queue refuses a message, and its sender tries again."""
    return {
        "vhost": "/",
        "name": "mailprint-work",
        "pattern": f"^({'|'.join(map(re.escape, ROUTE_OF))})$",
        "apply-to": "queues",
        "definition": {"max-length-bytes": bytes_a_queue, "overflow": "reject-publish"},
    }
