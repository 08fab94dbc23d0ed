"""Prints the AsyncAPI description of the messages, from their types. `make asyncapi` saves it."""

import json
from importlib.metadata import version
from typing import Any, get_args

from pydantic.json_schema import models_json_schema

from mailprint.broker.topology import EVENTS, IMAGES, QUESTIONS
from mailprint.messages import questions
from mailprint.messages.events import AnyEvent, statuses_of
from mailprint.messages.fields import CONTENT_TYPE, Message
from mailprint.messages.requests import REQUESTS

ABOUT = """Bodies are msgpack maps with string keys. Unknown fields are ignored, and nil means absent.
Publish persistently, with `mandatory` and confirms, and send again until answered. Every message gets its event at
least once. With `reply_to`, the event also goes to that queue, with the request's `correlation_id`.
With the content type application/json a body is JSON, its `image` is base64, and the reply is JSON too.
A question needs `reply_to`. Its reply has `answer`, as the OpenAPI file describes it, or `reason` and `detail`."""


def _channel(exchange: str, kind: str, routing_key: str, messages: list[type[Message]]) -> dict[str, Any]:
    return {
        "address": routing_key,
        "messages": {each.__name__: {"$ref": f"#/components/messages/{each.__name__}"} for each in messages},
        "bindings": {"amqp": {"is": "routingKey", "exchange": {"name": exchange, "type": kind, "durable": True}}},
    }


def document() -> dict[str, Any]:
    events = get_args(AnyEvent)
    messages = [*REQUESTS.values(), *questions.QUESTIONS.values(), *events]
    _, schemas = models_json_schema(
        [(each, "validation") for each in messages], ref_template="#/components/schemas/{model}"
    )
    channels: dict[str, Any] = {route: _channel(IMAGES, "direct", route, [kind]) for route, kind in REQUESTS.items()}
    channels |= {route: _channel(QUESTIONS, "direct", route, [kind]) for route, kind in questions.QUESTIONS.items()}
    for subject in dict.fromkeys(event.subject for event in events):
        kinds = [event for event in events if event.subject == subject]
        statuses = [status for kind in kinds for status in statuses_of(kind)]
        channel = _channel(EVENTS, "topic", f"{subject}.{{status}}", kinds)
        channels[f"{subject}_events"] = channel | {"parameters": {"status": {"enum": statuses}}}
    for event in events:  # a default in Python, but always there in the message
        required = schemas["$defs"][event.__name__]["required"]
        required += {"status"} - set(required)
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "Mailprint", "version": version("mailprint"), "description": ABOUT},
        "defaultContentType": CONTENT_TYPE,
        "channels": channels,
        "operations": {
            name: {
                "action": "send" if name.endswith("_events") else "receive",
                "channel": {"$ref": f"#/channels/{name}"},
                "bindings": {"amqp": {"deliveryMode": 2}},
            }
            for name in channels
        },
        "components": {
            "messages": {
                each.__name__: {"summary": each.__doc__, "payload": {"$ref": f"#/components/schemas/{each.__name__}"}}
                for each in messages
            },
            "schemas": schemas["$defs"],
        },
    }


if __name__ == "__main__":
    print(json.dumps(document(), indent=2))
