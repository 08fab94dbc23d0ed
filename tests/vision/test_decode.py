import io

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from mailprint.vision.decode import decode_image, image_pixels
from mailprint.vision.errors import BadImage, ImageTooLarge

GREY = np.full((96, 160), 255, np.uint8)
cv2.putText(GREY, "F38", (8, 60), cv2.FONT_HERSHEY_SIMPLEX, 2, 0, 5)
PICTURE = Image.fromarray(GREY)
BILEVEL = Image.fromarray(GREY > 127)


def saved(image, file_format, **options):
    file = io.BytesIO()
    image.save(file, file_format, **options)
    return file.getvalue()


def deep(bits):
    return (GREY.astype(np.uint32) * (2**bits - 1) // 255).astype(np.uint16)


def ink_on_nothing():
    return Image.merge("LA", (Image.new("L", PICTURE.size), ImageOps.invert(PICTURE)))


FORMS = {
    "jpeg": saved(PICTURE, "JPEG"),
    "colour jpeg": saved(PICTURE.convert("RGB"), "JPEG", progressive=True),
    "cmyk jpeg": saved(PICTURE.convert("CMYK"), "JPEG"),
    "png": saved(PICTURE, "PNG"),
    "palette png": saved(PICTURE.convert("RGB").quantize(16), "PNG"),
    "transparent png": saved(ink_on_nothing(), "PNG"),
    "transparent webp": saved(ink_on_nothing().convert("RGBA"), "WEBP", lossless=True),
    **{f"{bits}-bit png": saved(Image.fromarray(deep(bits)), "PNG") for bits in (10, 12, 16)},
    "12-bit colour png": cv2.imencode(".png", cv2.merge([deep(12)] * 3))[1].tobytes(),
    "10-bit colour tiff": cv2.imencode(".tif", cv2.merge([deep(10)] * 3))[1].tobytes(),
    "12-bit pgm": b"P5 160 96 4095\n" + deep(12).astype(">u2").tobytes(),
    "float tiff": saved(Image.fromarray(GREY / np.float32(255)), "TIFF"),
    "group 4": saved(BILEVEL, "TIFF", compression="group4"),
    "white is zero": saved(BILEVEL, "TIFF", compression="group4", tiffinfo={262: 0}),
    "reversed bits": saved(BILEVEL, "TIFF", compression="group3", tiffinfo={266: 2}),
    "two pages": saved(PICTURE, "TIFF", save_all=True, append_images=[ImageOps.invert(PICTURE)]),
    "jpeg 2000": saved(PICTURE, "JPEG2000"),
    "bmp": saved(PICTURE, "BMP"),
}


def difference(grey):
    return np.abs(grey.astype(int) - GREY).mean()


@pytest.mark.parametrize("form", FORMS)
def test_every_form_shows_the_same_picture(form):
    assert difference(decode_image(FORMS[form]).grey) < 5
    assert image_pixels(FORMS[form]) == GREY.size * (2 if form == "two pages" else 1)


@pytest.mark.parametrize("form", FORMS)
def test_a_cut_file_is_refused(form):
    with pytest.raises(BadImage):
        decode_image(FORMS[form][: len(FORMS[form]) * 2 // 5])


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_turns_are_applied(file_format, orientation):
    undo = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE", 6: "ROTATE_90"}
    undo |= {7: "TRANSVERSE", 8: "ROTATE_270"}
    stored = PICTURE.transpose(Image.Transpose[undo[orientation]]) if orientation > 1 else PICTURE
    exif = Image.Exif()
    exif[0x0112] = orientation
    assert difference(decode_image(saved(stored, file_format, exif=exif)).grey) < 5


def test_a_jpeg_that_lost_its_middle_is_refused_despite_its_end_marker():
    whole = FORMS["jpeg"]
    with pytest.raises(BadImage, match="damaged"):
        decode_image(whole[: len(whole) * 2 // 3] + b"\xff\xd9")


def test_a_png_with_a_bad_checksum_is_refused():
    damaged = bytearray(FORMS["png"])
    damaged[-14] ^= 1
    with pytest.raises(BadImage):
        decode_image(bytes(damaged))


@pytest.mark.parametrize("data", [b"", b"%PDF-1.7", saved(PICTURE, "GIF")])
def test_other_bytes_are_refused(data):
    with pytest.raises(BadImage):
        decode_image(data)


def test_size_is_judged_from_the_header():
    with pytest.raises(ImageTooLarge, match="50 megapixels"):
        decode_image(b"P5 20000 20000 255\n")


@pytest.mark.parametrize(
    ("tag", "given", "dpi", "known"),
    [
        (300, None, 300, True),
        (300, 150, 150, True),
        (72, None, 240, False),
        (96, None, 240, False),
        (0, None, 240, False),
    ],
)
def test_the_message_outranks_the_tag_and_placeholders_count_for_nothing(tag, given, dpi, known):
    scan = decode_image(saved(PICTURE, "PNG", dpi=(tag, tag)), given, default_dpi=240)
    assert (round(scan.dpi), scan.dpi_known) == (dpi, known)


def test_oblong_pixels_are_made_square():
    scan = decode_image(saved(PICTURE.resize((160, 48)), "TIFF", dpi=(200, 100)))
    assert scan.dpi == 200
    assert difference(scan.grey) < 8


END = b"\xff\xd9"
NOISY = Image.fromarray(GREY - np.minimum(GREY, np.random.default_rng(0).integers(0, 6, GREY.shape, np.uint8)))
CODINGS = {"plain": {}, "progressive": {"progressive": True}, "with restarts": {"restart_marker_rows": 1}}
ODDITIES = {
    "no end": lambda file: file.removesuffix(END),
    "zeros before the end": lambda file: file.removesuffix(END) + bytes(64) + END,
    "zeros for the end": lambda file: file.removesuffix(END) + bytes(5000),
    "stale bytes before the end": lambda file: file.removesuffix(END) + bytes(range(200)) + END,
    "bytes between segments": lambda file: file.replace(b"\xff\xdb", b"spare\xff\xdb", 1),
    "unknown version": lambda file: file.replace(b"JFIF\x00\x01", b"JFIF\x00\x03"),
}


@pytest.mark.parametrize("coding", CODINGS)
@pytest.mark.parametrize("oddity", ODDITIES)
def test_an_odd_jpeg_is_read_if_and_only_if_its_pixels_are_whole(coding, oddity):
    whole = saved(NOISY, "JPEG", quality=95, **CODINGS[coding])
    assert np.array_equal(decode_image(ODDITIES[oddity](whole)).grey, decode_image(whole).grey)
    for kept in (len(whole) // 2, len(whole) - 700):
        with pytest.raises(BadImage, match="damaged"):
            decode_image(ODDITIES[oddity](whole[:kept] + END))


def test_a_jpeg_that_lost_rows_between_its_restart_markers_is_refused():
    whole = saved(NOISY, "JPEG", restart_marker_rows=1)
    with pytest.raises(BadImage, match="missing"):
        decode_image(whole[: whole.index(b"\xff\xd2")] + whole[whole.index(b"\xff\xd4") :])


def test_cmyk_samples_are_inverted_only_in_adobes_files():
    inverted = saved(Image.merge("CMYK", [Image.new("L", PICTURE.size, 255)] * 3 + [PICTURE]), "JPEG")
    at = inverted.index(b"\xff\xee")
    assert difference(decode_image(inverted[:at] + inverted[at + 16 :]).grey) < 5


@pytest.mark.parametrize(("unit", "across", "down"), [(2, 400, 200), (3, 157.48, 78.74)])
def test_exif_gives_each_axis_its_own_resolution(unit, across, down):
    exif = Image.Exif()
    exif.update({282: across, 283: down, 296: unit})
    scan = decode_image(saved(PICTURE.resize((160, 48)), "JPEG", exif=exif))
    assert (round(scan.dpi), scan.grey.shape) == (400, GREY.shape)
