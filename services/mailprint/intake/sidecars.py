"""Reads fields from the JSON or XML file that goes with an image."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

SUFFIXES = (".json", ".xml")
MAX_BYTES = 2**20


def read_sidecar(suffix: str, data: bytes) -> dict[str, Any]:
    """Raises ValueError."""
    if len(data) > MAX_BYTES:
        raise ValueError("the sidecar is over the limit of 1 MiB")
    try:
        fields = _xml_fields(data) if suffix.lower() == ".xml" else json.loads(data)
    except (ValueError, LookupError, RecursionError, ElementTree.ParseError) as error:
        raise ValueError(f"the sidecar is no whole {suffix[1:].upper()} file: {error}") from None
    if not isinstance(fields, dict):
        raise ValueError("the sidecar must hold one JSON object")
    return fields


def _xml_fields(data: bytes) -> dict[str, Any]:
    """Values stay text, so that a postcode keeps its leading zero. What is there several times becomes a list."""
    values = defaultdict[str, list[str]](list)
    for path, text in _leaves(ElementTree.fromstring(data), ()):
        values[".".join(path)].append(text)
    return {name: texts[0] if len(texts) == 1 else texts for name, texts in values.items()}


def _leaves(element: ElementTree.Element, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if text := (element.text or "").strip():
        yield path or (_local(element.tag),), text
    for name, value in element.attrib.items():
        yield (*path, _local(name)), value
    for child in element:
        yield from _leaves(child, (*path, _local(child.tag)))


def _local(name: str) -> str:
    """Without its namespace."""
    return name.rpartition("}")[2]
