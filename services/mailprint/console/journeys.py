"""Reads a journey, for the command and the API alike."""

from contextlib import suppress

from mailprint.client import Client, NoAnswer, Refused
from mailprint.messages.journey import Journey
from mailprint.store import activity, journeys
from mailprint.store.connection import Store

_PATIENCE_S = 3


def read_journey(client: Client, store: Store, piece_id: str) -> Journey | None:
    """Without the history, a letter that is still stored has all but its steps."""
    if activity.live_services(store).get("history"):
        with suppress(NoAnswer, Refused):
            return client.journey(piece_id, timeout=_PATIENCE_S)
    return journeys.journey(store, piece_id)
