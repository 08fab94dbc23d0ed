"""Why an image is refused. The message is for a person; `reason` is the contract's word."""

from typing import ClassVar, Literal

from mailprint.runtime.errors import UserError


class ImageRefused(UserError):
    reason: ClassVar[Literal["bad_image", "too_large", "too_little_ink"]]


class BadImage(ImageRefused):
    reason = "bad_image"


class ImageTooLarge(ImageRefused):
    reason = "too_large"


class TooLittleInk(ImageRefused):
    reason = "too_little_ink"
