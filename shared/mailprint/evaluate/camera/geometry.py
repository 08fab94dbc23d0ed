"""How one image of some print lies against another: mirrored, larger or stretched.

It pairs SIFT keypoints rather than ask the fingerprint, since it must work just where that fails. Two letters of one
mailing serve as well as two passes of one letter.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from mailprint.record.arrays import Floats
from mailprint.vision.decode import Scan

_WORKING_PIXELS = 350_000  # about 90 dpi for a usual letter
_KEYPOINTS = 1500
_DISTINCT = 0.8  # how much nearer a keypoint's partner must be than the next best
_TOLERANCE = 1.5  # pixels; with more, an insert that slid behind its window passes for a stretch
_FEWEST_AGREEING, _BEYOND_DOUBT = 20, 100
_LEAST_SPREAD = 0.035  # of each side of the image: one line of print says nothing of the scale across it
_MOST_SHEAR = 0.1
_MOST_STRETCH = 2.5
_KEYPOINTS_BEAR = 1.3  # the stretch up to which most of them are found again


@dataclass(frozen=True)
class Distortion:
    """Of a second image against a first, each taken at the resolution that it states."""

    mirrored: bool = False
    scale: float = 1
    """Across the belt."""
    stretch: float = 1
    """Along the belt, beyond `scale`."""
    crosswise: bool = False
    """The belt runs along the image's shorter side, as it can when the image is much too short."""

    def undone(self, scan: Scan) -> Scan:
        height, width = scan.grey.shape
        if (width >= height) != self.crosswise:
            width = max(round(width / self.stretch), 1)
        else:
            height = max(round(height / self.stretch), 1)
        filtering = cv2.INTER_AREA if self.stretch > 1 else cv2.INTER_LINEAR
        grey = cv2.resize(scan.grey, (width, height), interpolation=filtering)
        return replace(scan, grey=cv2.flip(grey, 1) if self.mirrored else grey, dpi=scan.dpi * self.scale)


@dataclass(frozen=True)
class _Keypoints:
    places: Floats
    descriptors: Floats
    size: tuple[int, int]
    dpi: float


@dataclass(frozen=True)
class _Fit:
    agreeing: int
    to_first: Floats
    """The linear part of the map from the second image to the first, in inches of each."""


def measure_distortion(first: Scan, second: Scan, guesses: Sequence[Distortion] = ()) -> Distortion | None:
    """None if the two have too little print in common. Each guess is undone in turn, and the best fit is measured."""
    known = _keypoints(first)
    best: tuple[int, Distortion] | None = None
    for guess in guesses or _guesses(first, second):
        undone = guess.undone(second)
        if not (fit := _fit(known, _keypoints(undone))):
            continue
        if not best or fit.agreeing > best[0]:
            best = fit.agreeing, _distortion(first, second, fit.to_first * _inches(undone) / _inches(second), guess)
        if fit.agreeing >= _BEYOND_DOUBT:
            break
    return best[1] if best else None


def _inches(scan: Scan) -> Floats:
    """The width and the height."""
    return np.array(scan.grey.shape[::-1], np.float32) / np.float32(scan.dpi)


def _guesses(first: Scan, second: Scan) -> list[Distortion]:
    shapes = [float(_inches(scan).max() / _inches(scan).min()) for scan in (first, second)]
    stretches = [1, shapes[1] / shapes[0]] if _KEYPOINTS_BEAR < max(shapes) / min(shapes) < _MOST_STRETCH else [1]
    return [Distortion(mirrored, stretch=stretch) for stretch in stretches for mirrored in (False, True)]


def _distortion(first: Scan, second: Scan, to_first: Floats, guess: Distortion) -> Distortion:
    """A letter travels lengthwise. If the images disagree on which way that is, it is the way that is further off."""
    scales = 1 / np.linalg.norm(to_first, axis=0)
    first_sides = _inches(first)[np.abs(to_first).argmax(axis=0)]
    lengthwise = int(_inches(second).argmax())
    along = lengthwise if first_sides.argmax() == lengthwise else int(np.abs(np.log(scales)).argmax())
    scale = float(scales[1 - along])
    return Distortion(guess.mirrored, scale, float(scales[along]) / scale, along != lengthwise)


def _keypoints(scan: Scan) -> _Keypoints:
    scale = min(1, math.sqrt(_WORKING_PIXELS / scan.grey.size))
    height, width = (max(round(side * scale), 1) for side in scan.grey.shape)
    small = cv2.resize(scan.grey, (width, height), interpolation=cv2.INTER_AREA)
    brightened = cv2.convertScaleAbs(small, alpha=255 / max(int(small.max()), 1))
    found, descriptors = cv2.SIFT.create(_KEYPOINTS).detectAndCompute(brightened, None)
    places = np.array([keypoint.pt for keypoint in found], np.float32)
    return _Keypoints(places, np.asarray(descriptors), (width, height), scan.dpi * scale)


def _fit(first: _Keypoints, second: _Keypoints) -> _Fit | None:
    """The affine map on which most keypoints agree, if a camera could have made it."""
    if min(len(first.places), len(second.places)) < _FEWEST_AGREEING:
        return None
    nearest = cv2.BFMatcher().knnMatch(second.descriptors, first.descriptors, k=2)
    partners = {best.trainIdx: best.queryIdx for best, other in nearest if best.distance < _DISTINCT * other.distance}
    if len(partners) < _FEWEST_AGREEING:
        return None
    here, there = second.places[list(partners.values())], first.places[list(partners)]
    affine, agrees = cv2.estimateAffine2D(here, there, ransacReprojThreshold=_TOLERANCE)
    agreeing = np.unique(here[agrees.ravel() > 0].round(), axis=0)  # SIFT gives a place once for each of its angles
    if len(agreeing) < _FEWEST_AGREEING or _spread(agreeing / second.size) < _LEAST_SPREAD:
        return None
    linear = np.asarray(affine[:, :2] * second.dpi / first.dpi, np.float32)
    lengths = np.linalg.norm(linear, axis=0)
    keeps_right_angles = np.linalg.det(linear) > math.cos(_MOST_SHEAR) * lengths.prod()
    return _Fit(len(agreeing), linear) if keeps_right_angles and lengths.max() < _MOST_STRETCH * lengths.min() else None


def _spread(places: Floats) -> float:
    """Their standard deviation in the direction in which it is least."""
    return math.sqrt(max(np.linalg.eigvalsh(np.cov(places.T))[0], 0))
