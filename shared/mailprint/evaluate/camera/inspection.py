"""Inspects the two cameras of an evaluation, on a sample of their images and with no pairing."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from mailprint.evaluate.archive import Archive
from mailprint.evaluate.camera.faults import Fault, Overlap, faults_between, faults_of, overlap_of
from mailprint.evaluate.camera.geometry import Distortion
from mailprint.evaluate.camera.quality import Quality, measure_quality
from mailprint.evaluate.corpus import Files, Sample, sampled
from mailprint.evaluate.progress import Progress
from mailprint.vision.errors import ImageRefused

_IMAGES, _LOOKUPS = 30, 18
_SEARCHED = 4  # lookups, since each takes dozens of tries
_FEW = 1 / 4  # with overlaps for fewer of the lookups than this, a larger distortion is sought

_LIKELY = (Distortion(), Distortion(mirrored=True))
_FACTORS = [1.12 ** (sign * steps) for steps in range(1, 7) for sign in (1, -1)]  # the index bears half a step
_UNLIKELY = (
    *(Distortion(stretch=factor) for factor in _FACTORS),
    *(Distortion(scale=factor) for factor in _FACTORS),
    *(Distortion(mirrored=True, stretch=factor) for factor in _FACTORS),
)


def inspect_cameras(files: Files, archive: Archive, progress: Progress) -> list[Fault]:
    overlaps = _Overlaps(files, archive, progress).find()
    return [*faults_between(overlaps), *inspect_images(files)]


def inspect_images(files: Files) -> list[Fault]:
    """The faults that show without comparing one pass with the other."""
    return [*faults_of("first", list(_qualities(files.first))), *faults_of("second", list(_qualities(files.second)))]


def _qualities(samples: Sequence[Sample]) -> Iterator[Quality | None]:
    for number in sampled(len(samples), _IMAGES):
        with suppress(ImageRefused):
            yield measure_quality(samples[number].scan())


@dataclass(frozen=True)
class _Overlaps:
    """The index finds a lookup's like once a guess has roughly undone its distortion. The two are then measured."""

    files: Files
    archive: Archive
    progress: Progress

    def find(self) -> list[Overlap]:
        lookups = [self.files.lookup(number) for number in sampled(self.files.lookups, _LOOKUPS)]
        tried = [self._try(each, _LIKELY) for each in self.progress(lookups, len(lookups), "Inspecting the cameras")]
        found = [overlap for overlap in tried if overlap]
        if len(found) >= _FEW * len(lookups):
            return found
        rest = [lookup for lookup, overlap in zip(lookups, tried, strict=True) if not overlap]
        for lookup in self.progress(rest[:_SEARCHED], len(rest[:_SEARCHED]), "Seeking why so little matches"):
            if lead := self._try(lookup, _UNLIKELY):
                others = (self._try(other, [lead.distortion]) for other in rest if other is not lookup)
                return [*found, lead, *filter(None, others)]
        return found

    def _try(self, lookup: Sample, guesses: Sequence[Distortion]) -> Overlap | None:
        with suppress(ImageRefused):
            scan = lookup.scan()
            for guess in guesses:
                undone = guess.undone(scan)
                answer = self.archive.identify(replace(undone, dpi_known=undone.dpi_known or guess.scale != 1))
                like = answer.candidates[0].piece_id if answer.status != "no_match" else answer.closest
                if like and (overlap := overlap_of(self.archive.sample(like, self.files).scan(), scan, [guess])):
                    return overlap
        return None
