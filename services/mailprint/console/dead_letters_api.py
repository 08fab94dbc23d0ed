"""The routes for refused messages."""

from collections.abc import Callable
from functools import partial

from pydantic import BaseModel, Field

from mailprint.broker import dead_letters
from mailprint.broker.asking import open_link
from mailprint.broker.dead_letters import DeadLetter, Summary
from mailprint.broker.link import Link
from mailprint.console.access import Backend, System
from mailprint.console.routing import guarded_router

router = guarded_router()


class Choice(BaseModel):
    event_ids: list[str] = Field(description="Those that are no longer kept are passed over.")


class Handled(BaseModel):
    messages: int


def _handle(system: Backend, choice: Choice, action: Callable[[Link, DeadLetter], None]) -> Handled:
    chosen, handled = set(choice.event_ids), 0
    with dead_letters.reading(partial(open_link, system.settings)) as (link, letters):
        for letter in letters:
            if letter.event_id in chosen:
                action(link, letter)
                handled += 1
    return Handled(messages=handled)


@router.get("/dead-letters")
def list_dead_letters(system: System) -> list[Summary]:
    """The refused messages that are kept, newest first. It reads each one whole, so do not poll it."""
    with dead_letters.reading(partial(open_link, system.settings)) as (_, letters):
        return sorted((letter.summary for letter in letters), key=lambda each: -each.refused_at)


@router.post("/dead-letters/replay")
def replay_dead_letters(system: System, choice: Choice) -> Handled:
    """Publishes them again. One that is refused again is kept again."""
    return _handle(system, choice, dead_letters.replay)


@router.post("/dead-letters/discard")
def discard_dead_letters(system: System, choice: Choice) -> Handled:
    return _handle(system, choice, lambda _, letter: letter.remove())
