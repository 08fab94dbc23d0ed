"""From the measurements of some images to what is wrong with their camera, and its remedy."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal

from mailprint.evaluate.camera.geometry import Distortion, measure_distortion
from mailprint.evaluate.camera.quality import Quality, measure_quality
from mailprint.vision.decode import Scan

Camera = Literal["first", "second"]
Kind = Literal["mirrored", "resolution", "stretched", "dark", "blurred", "streaked"]

_COMMON = 1 / 3  # the share of the images that must show a fault; fewer are the letters' own doing
_DARKEST_WHITE = 80
_MOST_BLUR_MM = 0.24  # from half as much again, most letters are missed
_SCALE_ERROR = 0.04  # two healthy belts differ by less


@dataclass(frozen=True)
class Fault:
    kind: Kind
    camera: Camera
    """A fault that shows only between the two cameras is put down to the second."""
    images: int
    examined: int
    sentence: str


@dataclass(frozen=True)
class Overlap:
    """A first pass and a second that have print in common."""

    distortion: Distortion
    dpis: tuple[float, float]
    dpis_known: tuple[bool, bool]


def overlap_of(first: Scan, second: Scan, guesses: Sequence[Distortion] = ()) -> Overlap | None:
    distortion = measure_distortion(first, second, guesses)
    return Overlap(distortion, (first.dpi, second.dpi), (first.dpi_known, second.dpi_known)) if distortion else None


def faults_of_a_pair(first: Scan, second: Scan) -> list[Fault]:
    overlap = overlap_of(first, second)
    return [
        *faults_between([overlap] if overlap else []),
        *faults_of("first", [measure_quality(first)]),
        *faults_of("second", [measure_quality(second)]),
    ]


def _showing[T](measured: Sequence[T], shows: Callable[[T], bool]) -> list[T]:
    """Those that show a fault, or none if they are too few to blame the camera."""
    showing = list(filter(shows, measured))
    return showing if len(showing) >= max(_COMMON * len(measured), min(len(measured), 2)) else []


def faults_of(camera: Camera, qualities: Sequence[Quality | None]) -> Iterator[Fault]:
    measured = [quality for quality in qualities if quality]

    def fault(kind: Kind, showing: Sequence[Quality], finding: str) -> Fault:
        return Fault(kind, camera, len(showing), len(measured), f"The {camera} camera {finding}.")

    if dark := _showing(measured, lambda each: each.white < _DARKEST_WHITE):
        level = median(each.white for each in dark) / 255
        remedy = "raise its light, exposure or gain until white paper is near 85%"
        yield fault("dark", dark, f"is too dark, with paper at {level:.0%} of white: {remedy}")
    if blurred := _showing(measured, lambda each: each.blur_mm > _MOST_BLUR_MM):
        blur = median(each.blur_mm for each in blurred)
        remedy = "clean and focus its lens, and shorten its exposure if the blur runs along the belt"
        yield fault("blurred", blurred, f"is blurred, by {blur:.2f} mm where a sharp one has under 0.15: {remedy}")
    if streaked := _showing(measured, lambda each: each.streaks > 0):
        count = round(median(each.streaks for each in streaked))
        lines = "a line" if count == 1 else f"{count} lines"
        remedy = "clean its window and sensor, then calibrate its white again"
        yield fault("streaked", streaked, f"is streaked, with {lines} through the whole image: {remedy}")


def faults_between(overlaps: Sequence[Overlap]) -> Iterator[Fault]:
    if not overlaps:
        return
    tolerance = _SCALE_ERROR * (1 + 1 / math.sqrt(len(overlaps)))  # one letter can slip on a healthy belt

    def off_one_way(factor: Callable[[Overlap], float]) -> list[Overlap]:
        larger = _showing(overlaps, lambda each: math.log(factor(each)) > tolerance)
        smaller = _showing(overlaps, lambda each: math.log(factor(each)) < -tolerance)
        return max(larger, smaller, key=len)

    if mirrored := _showing(overlaps, lambda each: each.distortion.mirrored):
        sentence = (
            "The second camera is mirrored against the first: "
            "reverse the scan direction or the pixel order of the one whose print reads backwards."
        )
        yield Fault("mirrored", "second", len(mirrored), len(overlaps), sentence)
    if scaled := off_one_way(lambda each: each.distortion.scale):
        yield _resolution_fault(scaled, len(overlaps))
    if stretched := off_one_way(lambda each: each.distortion.stretch):
        stretch = median(each.distortion.stretch for each in stretched)
        sentence = (
            f"The second camera is stretched along the belt, with letters {abs(stretch - 1):.0%} "
            f"{'longer' if stretch > 1 else 'shorter'} than in the first: "
            "set each camera's line rate or encoder to its belt's speed, so that a square comes out square."
        )
        yield Fault("stretched", "second", len(stretched), len(overlaps), sentence)


def _resolution_fault(scaled: Sequence[Overlap], examined: int) -> Fault:
    """Only the ratio of the two is measured. The first is believed, unless the second alone states its resolution."""
    first_dpi, second_dpi = (median(each.dpis[side] for each in scaled) for side in (0, 1))
    scale = median(each.distortion.scale for each in scaled)
    camera: Camera
    if all(each.dpis_known == (False, True) for each in scaled):
        camera, actual, taken, given = "first", first_dpi / scale, first_dpi, f"the second has {second_dpi:.0f}"
    else:
        camera, actual, taken, given = "second", second_dpi * scale, second_dpi, f"the first has {first_dpi:.0f}"
    sentence = (
        f"The {camera} camera has another resolution, about {5 * round(actual / 5)} dpi rather than {taken:.0f} "
        f"if {given}: have each camera write its true resolution into its files, or send it as dpi with each image."
    )
    return Fault("resolution", camera, len(scaled), examined, sentence)
