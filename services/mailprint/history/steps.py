"""What an event says of each letter. A step is a plain map with its `kind`, and is kept with the id that it names."""

from collections.abc import Iterator
from typing import Any

Event = dict[str, Any]
Step = dict[str, Any]
_OF_A_LOOKUP = ("event_id", "recorded_at", "captured_at", "machine", "lookup_id")
_OF_A_MATCH = (*_OF_A_LOOKUP, "confidence", "decided_by")


def named_by(event: Event) -> list[str]:
    """The letters that a lookup's image is, or could be."""
    if event.get("why") == "closed" and "closest" in event:
        return [event["closest"]]
    return [each["piece_id"] for each in event["candidates"] if each.get("fits")]


def steps_of(routing_key: str, event: Event) -> Iterator[tuple[str, Step]]:
    """No step holds another letter's metadata, so that erasing a letter leaves none of it behind."""
    match routing_key:
        case "piece.stored":
            yield event["piece_id"], _whole("fed", event)
        case "piece.updated":
            kind = "separated" if event.get("separate") else "delivered" if event.get("closed") else "changed"
            yield event["piece_id"], _whole(kind, event)
        case "journey.overdue":
            yield event["piece_id"], _whole("overdue", event) | {"captured_at": event["due"]}
        case "journey.corrected":
            for piece_id in {event.get("piece_id"), event.get("previous_piece_id")}:
                if piece_id:
                    yield piece_id, _whole("corrected", event) | {"to": event.get("piece_id")}
        case "lookup.match":
            yield event["piece_id"], _part("sighted", event, _OF_A_MATCH)
        case "lookup.ambiguous" | "lookup.no_match":
            named = named_by(event)
            for piece_id in named:
                if routing_key == "lookup.no_match":
                    yield piece_id, _part("returned", event, _OF_A_LOOKUP)
                else:
                    yield piece_id, _part("one_of_several", event, _OF_A_LOOKUP) | {"letters": len(named)}


def _whole(kind: str, event: Event) -> Step:
    step = event | {"kind": kind}
    del step["status"]
    step.pop("piece_id", None)
    return step


def _part(kind: str, event: Event, names: tuple[str, ...]) -> Step:
    return {name: event[name] for name in names if name in event} | {"kind": kind}


def time_of(step: Step) -> int:
    """When it happened. The `captured_at` of a correction is its lookup's."""
    return int(step.get("at") or step.get("captured_at") or step["recorded_at"])
