"""Image files of every kind, each with the pixels that it shows."""

import io
import struct
import zlib

import cv2
import numpy as np
from PIL import Image

_Y, _X = np.mgrid[:32, :40]
PLAIN = np.dstack([_X * 255 // 39, _Y * 255 // 31, 255 - 3 * (_X + _Y)]).astype(np.uint8)
GREY = PLAIN[..., :1].repeat(3, axis=-1)
_PALETTE = Image.fromarray(PLAIN).quantize()
_QUANTIZED = np.asarray(_PALETTE.convert("RGB"))

# How a camera stores the upright image under each EXIF orientation.
STORED = {
    1: PLAIN,
    2: PLAIN[:, ::-1],
    3: PLAIN[::-1, ::-1],
    4: PLAIN[::-1],
    5: PLAIN.swapaxes(0, 1),
    6: np.rot90(PLAIN),
    7: PLAIN[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(PLAIN, -1),
}


def encoded(image, kind, mode=None, **options):
    image = image if isinstance(image, Image.Image) else Image.fromarray(image)
    file = io.BytesIO()
    image.convert(mode or image.mode).save(file, kind, **options)
    return file.getvalue()


def turned(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return encoded(STORED[orientation], kind, exif=exif)


def deep(pixels, bits, ending):
    samples = (pixels * ((2**bits - 1) / 255)).round().astype(np.uint16)
    return cv2.imencode(ending, samples[..., ::-1] if samples.ndim == 3 else samples)[1].tobytes()


def claiming_size(kind, side):
    """A small file that says that it is `side` pixels each way."""
    content = bytearray(encoded(PLAIN, kind))
    if kind == "JPEG":
        return bytes(
            content.replace(*(struct.pack(">BHH", 8, *x) for x in [(32, 40), (side, side)]))
        )
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    return bytes(content)


def _exif_after_the_pixels():
    png = turned("PNG", 6)
    start, end = png.index(b"eXIf") - 4, png.index(b"IDAT") - 4
    return png[:start] + png[end:-12] + png[start:end] + png[-12:]


ORDINARY = {
    "plain.jpg": (encoded(PLAIN, "JPEG"), PLAIN),
    "progressive.jpg": (encoded(PLAIN, "JPEG", progressive=True), PLAIN),
    "trailer.jpg": (encoded(PLAIN, "JPEG") + b"a phone's notes", PLAIN),
    "grey.jpg": (encoded(GREY, "JPEG", "L"), GREY),
    "cmyk.jpg": (encoded(PLAIN, "JPEG", "CMYK"), PLAIN),
    "grey-alpha.png": (encoded(GREY, "PNG", "LA"), GREY),
    "rgba.png": (encoded(PLAIN, "PNG", "RGBA"), PLAIN),
    "palette.png": (encoded(_PALETTE, "PNG", transparency=bytes(range(256))), _QUANTIZED),
    "late-exif.png": (_exif_after_the_pixels(), PLAIN),
    "rgba.webp": (encoded(np.dstack([PLAIN, 255 - PLAIN[..., 0] // 9]), "WEBP"), PLAIN),
    "plain.bmp": (encoded(PLAIN, "BMP"), PLAIN),
    "rgba.bmp": (encoded(PLAIN, "BMP", "RGBA"), PLAIN),
    "grey.bmp": (encoded(GREY, "BMP", "L"), GREY),
} | {f"{n}.{kind}": (turned(kind, n), PLAIN) for kind in ("JPEG", "PNG", "WEBP") for n in STORED}

UNUSUAL = {
    "no-end-marker.jpg": (encoded(PLAIN, "JPEG")[:-2], PLAIN),
    "palette.gif": (encoded(_PALETTE, "GIF"), _QUANTIZED),
    "palette.bmp": (encoded(_PALETTE, "BMP"), _QUANTIZED),
    "profile-after.bmp": (encoded(PLAIN, "BMP") + bytes(500), PLAIN),
    "animated.webp": (
        encoded(PLAIN, "WEBP", save_all=True, append_images=[Image.fromarray(GREY)]),
        PLAIN,
    ),
    "lzw.tif": (encoded(PLAIN, "TIFF", compression="tiff_lzw"), PLAIN),
    "float.tif": (encoded(GREY[..., 0] / np.float32(255), "TIFF"), GREY),
    "12-bit.pgm": (deep(GREY[..., 0], 12, ".pgm"), GREY),
}
UNUSUAL |= {f"{n}.{kind}": (turned(kind, n), PLAIN) for kind in ("TIFF", "AVIF") for n in STORED}
for _bits in 10, 12, 16:
    for _ending in ".png", ".tif":
        UNUSUAL[f"grey-{_bits}{_ending}"] = deep(GREY[..., 0], _bits, _ending), GREY
        UNUSUAL[f"colour-{_bits}{_ending}"] = deep(PLAIN, _bits, _ending), PLAIN

KINDS = ORDINARY | UNUSUAL


def write_kind(folder, name):
    (folder / name).write_bytes(KINDS[name][0])
    return folder / name


def difference(pixels, expected):
    assert pixels.shape == expected.shape
    return np.abs(np.asarray(pixels, float) - expected).mean()
