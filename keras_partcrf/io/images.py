"""From image files, Pillow images and arrays to upright RGB pixels."""

import io
import os
import re
import struct
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image, ImageFile, UnidentifiedImageError

from keras_partcrf.errors import InputError

MOST_PIXELS = 100_000_000
TOO_LARGE = f"has more than {MOST_PIXELS // 10**6} megapixels"
JPEG_START = b"\xff\xd8\xff"

StrPath = str | os.PathLike[str]

# Naming the formats keeps Pillow from running Ghostscript on a file that turns out to be EPS.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF", "JPEG2000")
_ORIENTATION_TAG = 0x0112
_UPRIGHTING = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SENSOR_BITS = (8, 10, 12, 14, 16)
# A JPEG decoder reads a little ahead. With this after it, a file that lacks only its end marker
# decodes, while one that lacks pixels still fails.
_JPEG_PADDING = bytes(8)
_DEEP_COLOUR = re.compile(r"([RGBAX]+;16)([BLN])")


class ImageError(InputError):
    """An image file that cannot be used. `cause` is the message without the path."""

    def __init__(self, path: StrPath, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"{self.path} {self.cause}"


def read_image(path: StrPath) -> np.ndarray:
    """Reads an image file as [H, W, 3] uint8 RGB, turned upright as its EXIF block says.

    Args:
        path: A JPEG, PNG, WebP, AVIF, TIFF, BMP, GIF, PNM or JPEG 2000 file.

    Example:
        >>> height, width, _ = read_image("photo.jpg").shape
    """
    with open_image(path, decoding=True) as image:
        low_byte_tiles = _low_byte_tiles(image)
        samples = _upright_samples(image)
    if low_byte_tiles:
        with open_image(path) as image:
            image.tile = low_byte_tiles
            samples = samples.astype(np.uint16) << 8 | _upright_samples(image)
    try:
        return _as_rgb(samples, "its values")
    except InputError as error:
        raise ImageError(path, f"cannot be read ({error})") from None


def image_size(path: StrPath) -> tuple[int, int]:
    """The width and height of what `read_image` gives, found without decoding the pixels.

    Args:
        path: An image file.

    Example:
        >>> width, height = image_size("photo.jpg")
    """
    with open_image(path) as image:
        return _upright_size(image)


def is_stored_upright(path: StrPath) -> bool:
    """Whether a program that ignores orientation tags shows the image as `read_image` does."""
    with open_image(path) as image:
        tiff_tags = getattr(image, "tag_v2", {})
        return _orientation(image) == tiff_tags.get(_ORIENTATION_TAG, 1) == 1


def verified_size(path: StrPath) -> tuple[int, int]:
    """`image_size`, which also reads the file to its end and raises if `read_image` would."""
    with open_image(path, decoding=True) as image:
        size = _upright_size(image)
        if image.mode in ("I", "F"):
            read_image(path)  # Their values can be out of range.
        elif image.format == "PNG":
            image.verify()  # Its checksums cover every byte.
        else:
            image.draft("L", (1, 1))  # A JPEG is still read to its end, but far quicker.
            image.load()
        return size


def as_pixels(image: Any, name: str) -> np.ndarray:
    """[H, W, 3] uint8 from a path, a Pillow image, or a grey, RGB or RGBA array.

    Floats run to 1 if none is larger. uint16 has the fewest of 8, 10, 12, 14 and 16 bits that
    hold its values. Anything else runs to 255. Errors call the image `name`.
    """
    if isinstance(image, str | os.PathLike):
        return read_image(image)
    samples = _upright_samples(image) if isinstance(image, Image.Image) else np.asarray(image)
    return _as_rgb(samples, name)


@contextmanager
def open_image(path: StrPath, decoding: bool = False) -> Iterator[ImageFile.ImageFile]:
    """An image with only its header read. Any fault within the block raises an ImageError."""
    Image.preinit()  # The common formats, so that Pillow need not import all the others.
    try:
        with Path(path).open("rb") as file:
            padded = decoding and file.peek().startswith(JPEG_START)
            source: IO[bytes] = io.BytesIO(file.read() + _JPEG_PADDING) if padded else file
            with Image.open(source, formats=_FORMATS) as image:
                if image.width * image.height > MOST_PIXELS:
                    raise Image.DecompressionBombError
                if image.format == "PNG" and (exif := _png_exif(source)):
                    image.info["exif"] = exif
                yield image
    except InputError:
        raise
    except FileNotFoundError:
        raise ImageError(path, "is missing") from None
    except Image.DecompressionBombError:
        raise ImageError(path, TOO_LARGE) from None
    except UnidentifiedImageError:
        raise ImageError(path, _why_unidentified(Path(path))) from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ImageError(path, f"cannot be read ({cause})") from None


@contextmanager
def quiet_pillow() -> Iterator[None]:
    """Silences Pillow's warnings of large images and odd metadata, which are judged here."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")
        yield


def _why_unidentified(path: Path) -> str:
    if not path.stat().st_size:
        return "is empty"
    return "is not a picture in a format that can be read, such as JPEG, PNG, WebP, AVIF or TIFF"


def _png_exif(file: IO[bytes]) -> bytes | None:
    """The EXIF chunk. It may follow the pixels, where Pillow finds it only by decoding them."""
    file.seek(8)
    while len(header := file.read(8)) == 8:
        length, kind = struct.unpack(">I4s", header)
        if kind in (b"eXIf", b"IEND"):
            return file.read(min(length, 2**20))
        file.seek(length + 4, os.SEEK_CUR)
    return None


def _orientation(image: Image.Image) -> int:
    """By EXIF alone, as browsers have it. Pillow turns a TIFF by itself."""
    exif = Image.Exif()
    with suppress(SyntaxError, ValueError, TypeError, struct.error):
        exif.load(image.info.get("exif", b""))
        if (orientation := exif.get(_ORIENTATION_TAG)) in _UPRIGHTING:
            return orientation
    return 1


def _upright_size(image: Image.Image) -> tuple[int, int]:
    return (image.height, image.width) if _orientation(image) > 4 else image.size


def _upright_samples(image: Image.Image) -> np.ndarray:
    image.load()
    if (orientation := _orientation(image)) > 1:
        image = image.transpose(_UPRIGHTING[orientation])
    if image.mode == "I":  # 32 bits, which is how Pillow holds signed 16-bit files.
        samples = np.array(image)
        return samples.astype(np.uint16) if 0 <= samples.min() <= samples.max() < 2**16 else samples
    if image.mode in ("P", "PA"):
        image = image.convert("RGBA")  # Straight to RGB, a palette with transparency warns.
    plain = image.mode.startswith(("I", "F")) or image.mode == "RGB"
    return np.array(image if plain else image.convert("RGB"))


def _low_byte_tiles(image: ImageFile.ImageFile) -> list[Any]:
    """Pillow keeps the high byte of 16-bit colour. Told the other byte order, it keeps the low."""
    tiles = []
    for tile in image.tile:
        layout, *rest = tile.args if isinstance(tile.args, tuple) else (tile.args,)
        if deep := _DEEP_COLOUR.fullmatch(str(layout)):
            big_endian = deep[2] == "B" or (deep[2] == "N" and sys.byteorder == "big")
            tiles.append(tile._replace(args=(deep[1] + ("L" if big_endian else "B"), *rest)))
    return tiles


def _as_rgb(samples: np.ndarray, name: str) -> np.ndarray:
    samples = samples[..., None] if samples.ndim == 2 else samples
    shaped = samples.ndim == 3 and samples.shape[-1] <= 4 and samples.size
    if not shaped or samples.dtype.kind not in "uif":
        raise InputError(
            f"{name} must be a path or a [height, width, 3] array. "
            f"Received: {samples.dtype} of shape {samples.shape}"
        )
    if samples.shape[-1] > 2:
        return _as_bytes(samples[..., :3], name)
    return _as_bytes(samples[..., :1], name).repeat(3, axis=-1)


def _as_bytes(samples: np.ndarray, name: str) -> np.ndarray:
    if samples.dtype == np.uint8:
        return samples
    low, high = samples.min(), samples.max()
    white = 255
    if samples.dtype.str[1:] == "u2":
        white = next(2**bits - 1 for bits in _SENSOR_BITS if int(high) < 2**bits)
    elif samples.dtype.kind == "f" and high <= 1.001:
        white = 1
    if not (low >= -0.001 * white and high <= 1.001 * white):
        raise InputError(f"{name} must run from 0 to 1 or to 255. Received: {low} to {high}")
    return (samples * np.float32(255 / white) + 0.5).astype(np.uint8)
