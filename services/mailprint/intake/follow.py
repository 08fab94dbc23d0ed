"""Waits for files to be whole, has them answered, and sets them aside."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any

from mailprint.client import Client, NoAnswer
from mailprint.client.files import up_to_date
from mailprint.intake import sidecars
from mailprint.intake.folder import REFUSED, Changed, Contents, Drop, DropFolder, image_of
from mailprint.intake.requests import Recipe
from mailprint.messages.fields import MAX_BODY_BYTES
from mailprint.messages.formats import plain
from mailprint.messages.requests import Capture
from mailprint.runtime.clock import now_ms
from mailprint.vision.decode import decode_image
from mailprint.vision.errors import BadImage, ImageRefused

LOOK_EVERY_S = 0.2
RETRY_S = 2
WARN_EVERY_S = 600
AT_ONCE = 16
_UNWRITTEN = bytes(4096)
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Waits:
    settle_s: float
    """For how long a file must stay as it is."""
    patience_s: float
    """The same, for one that looks unfinished or lacks its sidecar."""
    sidecar: bool | None
    """Whether an image needs one. With None, it is waited for once the folder has had any."""


@dataclass
class _Watch:
    since: float
    due: float
    seen_at: float = 0
    """The latest look. Behind a backlog that can be long ago, and a sidecar may have come since."""


def _looks_unfinished(image: bytes) -> bool:
    """A copy onto a network disk may set the file's length first, and fill it in afterwards."""
    if len(image) > MAX_BODY_BYTES:
        return False
    if image.endswith(_UNWRITTEN):
        return True
    try:
        decode_image(image)
    except ImageRefused as refusal:
        return isinstance(refusal, BadImage)
    return False


class Intake:
    def __init__(
        self, folder: DropFolder, client: Client, recipe: Recipe, waits: Waits, tell: Callable[[Path, Any], None]
    ) -> None:
        self._folder, self._client, self._recipe, self._waits, self._tell = folder, client, recipe, waits, tell
        self._expects_sidecars = bool(waits.sidecar)
        self._watches: dict[Drop, _Watch] = {}
        self._went_without = deque[Path](maxlen=10_000)
        """The latest images that had no sidecar, with their suffixes and without."""
        self._warned: dict[str, float] = {}
        self._gives_up = False

    def follow(self, until_empty: bool) -> None:
        """With `until_empty`, a trouble ends the work. Otherwise it is told, and waited out."""
        self._gives_up = until_empty
        while (due := self._look()) or self._watches or not until_empty:
            try:
                for drops in batched(due, AT_ONCE, strict=False):
                    self._answer(drops)
            except NoAnswer as error:
                if self._gives_up:
                    raise
                self._warn(f"The files wait, since there is {error}")
            if not due:
                self._client.keep_alive()
                time.sleep(LOOK_EVERY_S)

    def _look(self) -> list[Drop]:
        """Those whose turn has come, oldest first. Ages go by this machine's clock, which a file server's may not."""
        contents, now = self._folder.look(self._trouble), time.monotonic()
        drops = {drop.image.path: drop for drop in contents.drops}
        for answer in contents.answers:
            drop = drops.pop(image_of(answer), None)
            with self._minding():
                if not self._folder.finish(answer, drop) and drop:
                    drops[drop.image.path] = drop
        self._learn_of_sidecars(contents)
        settled_at = now + self._waits.settle_s
        self._watches = {drop: self._watches.get(drop) or _Watch(now, settled_at) for drop in drops.values()}
        for watch in self._watches.values():
            watch.seen_at = now
        due = [drop for drop, watch in self._watches.items() if watch.due <= now]
        return sorted(due, key=lambda drop: (drop.image.written_ns, drop.image.path))

    def _learn_of_sidecars(self, contents: Contents) -> None:
        if self._waits.sidecar is False:
            return
        went_without = set(self._went_without) if contents.strays else set()
        late = [stray for stray in contents.strays if stray.with_suffix("") in went_without]
        self._expects_sidecars |= bool(late) or any(drop.sidecars for drop in contents.drops)
        for sidecar in late:
            with self._minding():
                self._folder.refuse_late(sidecar)
                self._warn(f"{sidecar} came after its image was answered, and is now in {REFUSED}/. Give --sidecar.")

    def _answer(self, drops: tuple[Drop, ...]) -> None:
        requests: dict[Drop, Capture] = {}
        for drop in drops:
            self._watches[drop].due = time.monotonic() + RETRY_S
            with self._minding():
                try:
                    if request := self._request(drop):
                        requests[drop] = request
                except ValueError as fault:
                    self._set_aside(drop, {"status": "rejected", "reason": "bad_message", "detail": str(fault)})
        asked_at = now_ms()
        answers = list(self._client.ask_all(requests.values()))
        for (drop, request), answer in zip(requests.items(), answers, strict=True):
            event = up_to_date(self._client, request, answer, asked_at).to_map()
            if event.get("reason") != "ingest_behind":  # which is not final
                with self._minding():
                    self._set_aside(drop, event)

    def _request(self, drop: Drop) -> Capture | None:
        """None while more may be written. Raises ValueError for fields that cannot be sent."""
        watch, image = self._watches[drop], drop.image.read(MAX_BODY_BYTES + 1)
        last_chance = watch.since + self._waits.patience_s
        if watch.seen_at < last_chance and (self._awaits_sidecar(drop) or _looks_unfinished(image)):
            watch.due = last_chance
            return None
        name = drop.image.path.relative_to(self._folder.path)
        return self._recipe.request(name, image, self._sidecar_fields(drop), drop.image.written_ns // 1_000_000)

    def _awaits_sidecar(self, drop: Drop) -> bool:
        try:
            self._sidecar_fields(drop)
        except ValueError:
            return True
        if is_missing := self._expects_sidecars and not drop.sidecars:
            self._warn(
                f"An image waits up to {self._waits.patience_s:g} s for its sidecar, unless you give --no-sidecar."
            )
        return is_missing

    def _sidecar_fields(self, drop: Drop) -> dict[str, Any]:
        if self._waits.sidecar and not drop.sidecars:
            raise ValueError("no sidecar has come for this image")
        fields: dict[str, Any] = {}
        for sidecar in () if self._waits.sidecar is False else drop.sidecars:
            fields |= sidecars.read_sidecar(sidecar.path.suffix, sidecar.read(sidecars.MAX_BYTES + 1))
        return fields

    def _set_aside(self, drop: Drop, event: dict[str, Any]) -> None:
        self._folder.set_aside(drop, event)
        del self._watches[drop]  # or a copy with the same name, size and time would count as settled
        if not drop.sidecars:
            self._went_without += (drop.image.path, drop.image.path.with_suffix(""))
        self._tell(drop.image.path, event)

    @contextmanager
    def _minding(self) -> Iterator[None]:
        """A trouble with one file leaves it where it is, and holds up no other."""
        try:
            yield
        except Changed, FileNotFoundError:
            pass
        except BrokenPipeError:
            raise
        except OSError as error:
            self._trouble(error)

    def _trouble(self, error: OSError) -> None:
        if self._gives_up:
            raise error
        self._warn(f"{error.filename or self._folder.path}: {error.strerror}. It will be tried again.")

    def _warn(self, text: str) -> None:
        now = time.monotonic()
        if self._warned.get(text, 0) <= now:
            self._warned = {each: until for each, until in self._warned.items() if until > now}
            self._warned[text] = now + WARN_EVERY_S
            log.warning(plain(text))
