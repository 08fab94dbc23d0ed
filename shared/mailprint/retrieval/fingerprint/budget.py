"""The work that one lookup may do. It is counted and not timed, so the same lookup always gets the same answer."""

from dataclasses import dataclass

# A unit is about a microsecond of one core.
LOOKUP = 200_000
VIEW_PIXEL = 1 / 500
CODE = 6
REGION = 250
REGION_PIXEL = 1 / 250
TILE = 5
SPOT = 40
GLANCE = 400


@dataclass
class Budget:
    left: float = LOOKUP

    def spend(self, units: float) -> None:
        self.left -= units

    @property
    def is_spent(self) -> bool:
        return self.left <= 0
