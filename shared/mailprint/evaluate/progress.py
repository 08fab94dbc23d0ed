"""How long work shows that it is getting on, without knowing of a terminal."""

from collections.abc import Iterable
from typing import Protocol


class Progress(Protocol):
    def __call__[T](self, items: Iterable[T], total: int, description: str) -> Iterable[T]: ...
