"""Senders choose their machines' names, so there may be any number of them."""


class FirstNames:
    def __init__(self, most: int) -> None:
        self._most, self._names = most, set[str]()

    def or_other(self, name: str) -> str:
        """The name, if it is among the first that were seen. The rest are counted together."""
        if len(self._names) < self._most:
            self._names.add(name)
        return name if name in self._names else "other"
