"""From the bytes of an image file to grey pixels and a resolution."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, ImageSequence, TiffImagePlugin, UnidentifiedImageError
from PIL.ImageFile import ImageFile

from mailprint.record.arrays import Pixels
from mailprint.vision.errors import BadImage, ImageRefused, ImageTooLarge
from mailprint.vision.jpeg import jpeg_dpi, jpeg_grey

MAX_PIXELS = 50_000_000
MAX_SIDE = 30_000
"""Over 60 cm at 1,200 dpi."""
MAX_PAGES = 4
"""Both sides of a letter, each in grey and in black and white."""
_THUMBNAIL = 1  # a flag of a TIFF's page
_FORMATS = ("JPEG", "PNG", "TIFF", "JPEG2000", "BMP", "PPM", "WEBP")
_JPEG = ("JPEG", "MPO")
_PLACEHOLDER_DPI = (72, 96)
_LOWEST_TAGGED_DPI = 30  # below this a tag is an aspect ratio, such as 1:1
_LONGEST_PIXEL = 4  # a fax's pixels are 2:1; far beyond that the tags are nonsense

Image.MAX_IMAGE_PIXELS = None  # MAX_PIXELS is lower, and Pillow's limit would hide the size from the refusal


@dataclass(frozen=True)
class Scan:
    """An image with square pixels, turned as its EXIF tag asks."""

    grey: Pixels
    dpi: float
    dpi_known: bool = True
    """False where `dpi` is only the default."""
    other_pages: tuple[Scan, ...] = ()

    @property
    def pages(self) -> tuple[Scan, ...]:
        return self, *self.other_pages


def image_pixels(data: bytes) -> int:
    """The number of pixels of all pages, from the headers alone."""
    with _refusing():
        return sum(map(math.prod, _page_sizes(_open(data)).values()))


def decode_image(data: bytes, dpi: float | None = None, default_dpi: float = 200) -> Scan:
    """Reads every page whole, or raises `BadImage` or `ImageTooLarge`. `dpi` overrides the file's tag."""
    with _refusing():
        sizes = _page_sizes(image := _open(data))
        if sum(map(math.prod, sizes.values())) > MAX_PIXELS or max(map(max, sizes.values())) > MAX_SIDE:
            raise ImageTooLarge(
                f"the image has {' and '.join(f'{width} x {height}' for width, height in sizes.values())} pixels; "
                f"the limits are {MAX_PIXELS // 10**6} megapixels and {MAX_SIDE:,} pixels a side"
            )
    first, *others = (_page(image, data, number, dpi, default_dpi) for number in sizes)
    return replace(first, other_pages=tuple(others))


def _page_sizes(image: ImageFile) -> dict[int, tuple[int, int]]:
    """By each page's number. Only a TIFF has several: the further frames of other formats are previews."""
    if not isinstance(image, TiffImagePlugin.TiffImageFile):
        return {0: image.size}
    sizes: dict[int, tuple[int, int]] = {}
    for number, page in enumerate(ImageSequence.Iterator(image)):
        if number >= 2 * MAX_PAGES or len(sizes) > MAX_PAGES:
            break
        if number == 0 or not image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & _THUMBNAIL:
            sizes[number] = page.size
    if len(sizes) > MAX_PAGES:
        raise ImageTooLarge(f"the file has over {MAX_PAGES} pages; send each letter in a file of its own")
    return sizes


def _page(image: ImageFile, data: bytes, number: int, dpi: float | None, default_dpi: float) -> Scan:
    with _refusing():
        image.seek(number)
        across, down = _tagged_dpi(image)
        orientation = _orientation(image)
        grey = _grey(image, data, number, orientation)
    if orientation >= 5:
        across, down = down, across
    if not math.isclose(across, down, rel_tol=0.005):
        grey, across = _with_square_pixels(grey, across, down)
    tagged = across if across >= _LOWEST_TAGGED_DPI and round(across) not in _PLACEHOLDER_DPI else None
    return Scan(grey, dpi or tagged or default_dpi, bool(dpi or tagged))


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except ImageRefused, MemoryError:
        raise
    except UnidentifiedImageError:
        raise BadImage("the bytes are not a whole JPEG, PNG, TIFF, JPEG 2000, BMP, PNM or WebP file") from None
    except Exception as error:  # the decoders raise a dozen types on damaged data
        raise BadImage(f"the image file is damaged: {error}") from error


def _open(data: bytes) -> ImageFile:
    if not data:
        raise BadImage("the image is empty")
    return Image.open(io.BytesIO(data), formats=_FORMATS)


def _tagged_dpi(image: Image.Image) -> tuple[float, float]:
    across, down = map(float, jpeg_dpi(image) if image.format in _JPEG else image.info.get("dpi", (1, 1)))
    sane = 0 < across < math.inf and 1 / _LONGEST_PIXEL <= down / across <= _LONGEST_PIXEL
    return (across, down) if sane else (1, 1)


def _orientation(image: Image.Image) -> int:
    tag = image.getexif().get(ExifTags.Base.Orientation)
    return tag if isinstance(tag, int) and 1 <= tag <= 8 else 1


def _with_square_pixels(grey: Pixels, across: float, down: float) -> tuple[Pixels, float]:
    """Stretches the coarser axis, as far as `MAX_PIXELS` allows."""
    dpi = min(max(across, down), math.sqrt(MAX_PIXELS / grey.size * across * down))
    size = max(round(grey.shape[1] * dpi / across), 1), max(round(grey.shape[0] * dpi / down), 1)
    return cv2.resize(grey, size), dpi


def _grey(image: ImageFile, data: bytes, page: int, orientation: int) -> Pixels:
    if image.format in _JPEG:
        return _turned(jpeg_grey(image, data), orientation)
    if image.format == "PNG":
        _open(data).verify()  # loading alone skips the checksums of the pixel data
    elif isinstance(image, TiffImagePlugin.TiffImageFile):
        _require_whole_strips(image, len(data))
    (image := _open(data)).seek(page)
    if _has_deep_channels(image):
        return _turned(_deep_colour(data, page), orientation if image.format == "PNG" else 1)  # OpenCV turns a TIFF
    image.load()
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I") or image.mode == "F":
        samples = np.asarray(image)
        clear = samples == image.info["transparency"] if "transparency" in image.info else False
        inverted = isinstance(image, TiffImagePlugin.TiffImageFile) and image.tag_v2.get(262) == 0
        grey = _stretched(samples)
        return np.where(clear, np.uint8(255), 255 - grey if inverted else grey)
    if image.has_transparency_data:
        layers = image.convert("LA") if image.mode == "La" else image.convert("RGBA").convert("LA")
        return _on_white(*np.moveaxis(np.asarray(layers), 2, 0))
    return np.array(image.getchannel("L") if image.mode == "LAB" else image.convert("L"))


def _require_whole_strips(image: TiffImagePlugin.TiffImageFile, size: int) -> None:
    """libtiff pads a fax strip that ends early."""
    tags = image.tag_v2
    starts = tags.get(TiffImagePlugin.STRIPOFFSETS) or tags.get(TiffImagePlugin.TILEOFFSETS) or ()
    lengths = tags.get(TiffImagePlugin.STRIPBYTECOUNTS) or tags.get(TiffImagePlugin.TILEBYTECOUNTS) or ()
    if any(start + length > size for start, length in zip(starts, lengths, strict=False)):
        raise BadImage("the image file is damaged: it ends before its pixels do")


def _has_deep_channels(image: ImageFile) -> bool:
    """Pillow keeps only the high byte of these, which leaves almost nothing of 10- or 12-bit data."""
    return image.mode in ("RGB", "RGBA") and image.format in ("PNG", "TIFF") and ";16" in str(image.tile[0].args)


def _deep_colour(data: bytes, page: int) -> Pixels:
    is_read, pages = cv2.imdecodemulti(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED, range=(page, page + 1))
    if not is_read:
        raise BadImage("the image file is damaged: its 16-bit pixels cannot be read")
    samples = pages[0]
    grey = _stretched(cv2.cvtColor(samples, cv2.COLOR_BGR2GRAY))
    return _on_white(grey, _stretched(samples[..., 3])) if samples.shape[2] == 4 else grey


def _stretched(samples: NDArray[Any]) -> Pixels:
    """Cameras put 10 to 16 bits into a 16-bit file without saying how many, so the brightest sample sets white."""
    values = np.nan_to_num(samples.astype(np.float32), copy=False, posinf=0, neginf=0).clip(0)
    return cv2.convertScaleAbs(values, alpha=255 / (float(values.max()) or 1))


def _on_white(grey: Pixels, opacity: Pixels) -> Pixels:
    return cv2.bitwise_not(cv2.multiply(255 - grey, np.ascontiguousarray(opacity), scale=1 / 255))


def _turned(grey: Pixels, orientation: int) -> Pixels:
    """Applies an EXIF orientation."""
    if orientation >= 5:
        grey = cv2.transpose(grey)
    flip = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
    return grey if flip is None else cv2.flip(grey, flip)
