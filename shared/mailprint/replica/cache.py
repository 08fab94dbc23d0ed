"""The published segments as read-only files, mapped by every process that shares the folder."""

import fcntl
import mmap
import os
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mailprint.retrieval.fingerprint.index.codes import CODES_VERSION
from mailprint.retrieval.model import Model
from mailprint.retrieval.segment import Segment
from mailprint.runtime.errors import UserError
from mailprint.store import activity, index
from mailprint.store.connection import Store
from mailprint.store.index import IndexLost, Manifest, SegmentRef

_SECOND_NS = 10**9


@dataclass(frozen=True)
class Generation:
    """A published index, opened. Segments whose letters have all expired are left out."""

    body: bytes
    manifest: Manifest
    segments: dict[SegmentRef, Segment]
    model: Model | None


class SegmentCache:
    def __init__(self, store: Store, folder: Path) -> None:
        self._store, self._folder = store, folder
        self._latest: Generation | None = None
        self._open: dict[SegmentRef, Segment] = {}
        self._in_memory: dict[SegmentRef, str] = {}  # and why

    def latest(self) -> Generation:
        """The current generation: the same object for as long as nothing new is published."""
        for cause in set(self._in_memory.values()):
            what = f"The index cannot be kept in {self._folder} ({cause}), so each process holds a copy in memory."
            activity.complain(self._store, what, "Free space there or set MAILPRINT_CACHE_DIR, and restart them.")
        while True:
            current = index.published(self._store)
            if self._latest and self._latest.body == current.body:
                return self._latest
            # Listed before the manifest is read again, so that no file of a still newer one counts as stale.
            files = set(self._folder.glob("*.segment"))
            current = index.published(self._store)
            manifest = _usable(current.manifest)
            try:
                self._open_all(manifest)
            except IndexLost:
                if index.published(self._store).body != current.body:
                    continue  # merged away during the download
                index.report_damage(self._store, current.body)
                raise
            for file in files - {self._path(ref) for ref in self._open}:
                with suppress(OSError):
                    file.unlink()  # whoever still maps it keeps it until done
            model = Model.from_bytes(manifest.model) if manifest.model else None
            self._latest = Generation(current.body, manifest, dict(self._open), model)

    def read_states(self, segments: Mapping[SegmentRef, Segment]) -> None:
        """Brings the segments' knowledge of which letters are closed or erased up to the latest seal."""
        for segment, states in zip(segments.values(), index.states(self._store, list(segments)), strict=True):
            segment.states = np.frombuffer(states.ljust(len(segment), b"\0"), np.uint8).copy()

    def _open_all(self, manifest: Manifest) -> None:
        now = self._store.now_ms()
        wanted = [ref for ref in manifest.segments if ref.expires_at > now]
        for ref in wanted:
            if ref not in self._open:
                self._open[ref] = self._map(ref) or self._download(ref)
        self._open = {ref: self._open[ref] for ref in wanted}
        self._in_memory = {ref: cause for ref, cause in self._in_memory.items() if ref in self._open}

    def _path(self, ref: SegmentRef) -> Path:
        return self._folder / f"{ref.name}.segment"

    def _map(self, ref: SegmentRef) -> Segment | None:
        """None if the file is missing or damaged."""
        try:
            buffer = _mapped(path := self._path(ref))
            is_whole = len(buffer) == ref.size_bytes and (_is_stamped(path, ref) or zlib.crc32(buffer) == ref.checksum)
        except OSError, ValueError:  # an empty file cannot be mapped
            return None
        return Segment.from_buffer(buffer) if is_whole else None

    def _download(self, ref: SegmentRef) -> Segment:
        try:
            return self._download_to_file(ref)
        except OSError as error:
            self._in_memory[ref] = error.strerror or type(error).__name__
            return Segment.from_buffer(memoryview(b"".join(index.download(self._store, ref))))

    def _download_to_file(self, ref: SegmentRef) -> Segment:
        """One process downloads, and the others then map the same file."""
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self._folder / "download.lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if segment := self._map(ref):
                return segment
            partial = self._folder / "download.partial"
            try:
                partial.touch(mode=0o600)
                with partial.open("wb") as file:
                    file.writelines(index.download(self._store, ref))
                    file.flush()
                    os.fsync(file)
                _stamp(partial, ref)
                segment = Segment.from_buffer(_mapped(partial))
                partial.replace(self._path(ref))
            finally:
                partial.unlink(missing_ok=True)
            return segment


def _stamp(path: Path, ref: SegmentRef) -> None:
    """Puts the checksum into the fraction of a second of the file's time, which any later write changes."""
    stamp = int(path.stat().st_mtime) * _SECOND_NS + ref.checksum % _SECOND_NS
    os.utime(path, ns=(stamp, stamp))


def _is_stamped(path: Path, ref: SegmentRef) -> bool:
    """If so, the file is as it was when it was downloaded and checked, and need not be read again."""
    return path.stat().st_mtime_ns % _SECOND_NS == ref.checksum % _SECOND_NS


def _mapped(path: Path) -> memoryview:
    with path.open("rb") as file:
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _usable(manifest: Manifest | None) -> Manifest:
    if manifest is None or manifest.codes_version < CODES_VERSION:
        raise IndexLost("there is no index for this release: waiting for `mailprint anchor` to build it")
    if manifest.codes_version > CODES_VERSION:
        raise UserError("the index was built by a later release: upgrade Mailprint")
    return manifest
