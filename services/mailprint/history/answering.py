"""Answers the questions that the client, the console and the commands ask."""

import logging
from dataclasses import replace
from typing import Any

import msgpack
from pydantic import ValidationError
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import SQLAlchemyError

from mailprint.broker.link import Delivery, Link
from mailprint.broker.topology import QUESTIONS, persistent, reply_queue
from mailprint.history.report import make_report
from mailprint.history.search import find_letter, find_letters, list_cases
from mailprint.messages import questions
from mailprint.messages.body import is_json, read_json
from mailprint.messages.formats import json_line, jsonable
from mailprint.messages.journey import Journey
from mailprint.messages.requests import Refusal, describe_faults
from mailprint.runtime.service import Life
from mailprint.store.connection import Store, StoreDown
from mailprint.store.journeys import journey
from mailprint.store.letters import forgotten_among

_LARGEST_QUESTION = 2**16
_QUEUE = {"x-message-ttl": 30_000, "x-max-length-bytes": 2**26}  # nobody waits for longer
log = logging.getLogger(__name__)


def answer_questions(life: Life, engine: Engine, store: Store, link: Link) -> None:
    link.call(link.channel.queue_declare, QUESTIONS, durable=True, arguments=_QUEUE)
    for route in questions.QUESTIONS:
        link.call(link.channel.queue_bind, QUESTIONS, QUESTIONS, route)
    link.consume(QUESTIONS, prefetch=1)
    while not life.stopping.is_set():
        link.pump(0.2)
        while link.inbox:
            delivery = link.inbox.popleft()
            link.ack(delivery)  # whoever asked asks again
            if queue := reply_queue(asked := delivery.properties):
                reply, properties = _reply(engine, store, delivery), persistent(correlation_id=asked.correlation_id)
                if as_json := is_json(asked.content_type):
                    properties.content_type = "application/json"
                link.publish(
                    "", queue, json_line(reply).encode() if as_json else msgpack.packb(jsonable(reply)), properties
                )


def _reply(engine: Engine, store: Store, delivery: Delivery) -> dict[str, Any]:
    try:
        question = _question(delivery)
        with engine.begin() as connection:
            return {"answer": answer(connection, store, question)}
    except Refusal as refusal:
        return {"reason": refusal.reason, "detail": refusal.detail}
    except SQLAlchemyError, StoreDown:
        return {"reason": "internal_error", "detail": "the history cannot reach its database or Redis"}
    except Exception as error:
        log.exception("a question could not be answered")
        return {"reason": "internal_error", "detail": f"{type(error).__name__} in the history: see its log"}


def _question(delivery: Delivery) -> questions.Question:
    if len(delivery.body) > _LARGEST_QUESTION:
        raise Refusal("too_large", "a question may have 64 KiB")
    try:
        fields = (read_json if is_json(delivery.properties.content_type) else msgpack.unpackb)(delivery.body)
        return questions.QUESTIONS[delivery.routing_key].model_validate(fields)
    except ValidationError as error:
        raise Refusal("bad_message", describe_faults(error)) from None
    except ValueError:
        raise Refusal("bad_message", "the body is not one whole msgpack map with string keys") from None


def answer(connection: Connection, store: Store, question: questions.Question) -> object:
    match question:
        case questions.FindLetters():
            return find_letters(connection, question)
        case questions.MakeReport():
            return make_report(connection, question)
        case questions.ListCases():
            return list_cases(connection, question)
    assert isinstance(question, questions.ReadJourney)
    return _whole_journey(connection, store, question.piece_id)


def _whole_journey(connection: Connection, store: Store, piece_id: str) -> Journey | None:
    """While Redis has the letter, its state comes from there: the history hears of a change a moment later."""
    if forgotten_among(store, [piece_id]):
        return None
    letter, current = find_letter(connection, piece_id), journey(store, piece_id)
    kept = letter.journey(piece_id) if letter else None
    if not current:
        return kept
    return replace(current, steps=kept.steps if kept and kept.stored_at == current.stored_at else [])
