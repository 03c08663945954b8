"""From a picture file to upright RGB pixels, on stock TensorFlow ops so that it can be served."""

import functools
import os
from pathlib import Path

import numpy as np
import tensorflow as tf

from keras_partcrf.data.readers.picture_files import MOST_PIXELS, TOO_LARGE
from keras_partcrf.errors import InputError
from keras_partcrf.geometry import Tensor

# How JPEG, PNG and WebP each introduce their EXIF block. \C is any byte.
_BEFORE_EXIF = r"\C*?(?:Exif\x00\x00|eXIf|EXIF\C{4})"
_BYTE_ORDER_MARK = r"(II\*\x00|MM\x00\*)"
_ORIENTATION_TAG = 0x0112
_BROKEN = "is not a whole JPEG, PNG, BMP, GIF or WebP picture"


def decode_picture(contents: Tensor) -> Tensor:
    """The bytes of a JPEG, PNG, BMP, GIF or WebP file as [H, W, 3] uint8, turned as EXIF says."""
    return _decode_turned(contents, _orientation(contents))


def _decode_turned(contents: Tensor, orientation: Tensor) -> Tensor:
    pixels = tf.cond(
        tf.strings.regex_full_match(contents, r"RIFF\C*"),
        # The WebP decoder gives the file's own channels or none.
        lambda: tf.io.decode_image(contents, channels=0, expand_animations=False)[..., :3],
        lambda: tf.io.decode_image(contents, channels=3, expand_animations=False),
    )
    pixels.set_shape([None, None, 3])
    return tf.cond(orientation > 1, lambda: _upright(pixels, orientation), lambda: pixels)


def decode_shrunk(contents: Tensor, most: Tensor) -> tuple[Tensor, Tensor]:
    """`decode_picture`, up to `most` times smaller where that is quicker, and by how much.

    A JPEG decoder saves time by shrinking 2, 4 or 8 times. It rounds the size up, which would
    shift a picture that is then turned, so those are decoded whole.
    """
    orientation = _orientation(contents)
    plain = tf.image.is_jpeg(contents) & tf.equal(orientation, 1)
    halvings = tf.reduce_sum(tf.cast(plain & (most >= [2.0, 4.0, 8.0]), tf.int32))
    decoders = [functools.partial(tf.io.decode_jpeg, contents, 3, 2**n) for n in range(4)]
    pixels = tf.switch_case(
        tf.where(plain, halvings, -1), decoders, lambda: _decode_turned(contents, orientation)
    )
    return pixels, tf.cast(2**halvings, tf.float32)


def _orientation(contents: Tensor) -> Tensor:
    # A JPEG's EXIF block comes first, so the bulk of a large photo need not be searched.
    contents = tf.strings.substr(contents, 0, tf.where(tf.image.is_jpeg(contents), 2**18, -1))
    has_exif = tf.strings.regex_full_match(contents, rf"{_BEFORE_EXIF}{_BYTE_ORDER_MARK}\C*")
    return tf.cond(has_exif, lambda: _read_orientation(contents), lambda: 1)


def _read_orientation(contents: Tensor) -> Tensor:
    exif = tf.strings.regex_replace(
        contents, f"^{_BEFORE_EXIF}{_BYTE_ORDER_MARK}", r"\1", replace_global=False
    )
    block = tf.cast(tf.io.decode_raw(tf.strings.substr(exif, 0, 2**16), tf.uint8), tf.int32)
    little_endian = tf.equal(block[0], ord("I"))

    def short(offsets: Tensor) -> Tensor:
        pairs = tf.minimum(tf.expand_dims(offsets, -1) + [0, 1], tf.size(block) - 1)  # noqa: RUF005
        places = tf.where(little_endian, [1, 256], [256, 1])
        return tf.reduce_sum(tf.gather(block, pairs) * places, axis=-1)

    directory = short(tf.where(little_endian, 4, 6))
    entries = directory + 2 + 12 * tf.range(short(directory))
    values = tf.where(tf.equal(short(entries), _ORIENTATION_TAG), short(entries + 8), 0)
    orientation = tf.reduce_max(values)
    return tf.where((orientation >= 1) & (orientation <= 8), orientation, 1)


def _upright(pixels: Tensor, orientation: Tensor) -> Tensor:
    pixels = tf.cond(orientation > 4, lambda: tf.transpose(pixels, (1, 0, 2)), lambda: pixels)
    reversed_axes = tf.gather([[0, 0], [0, 1], [1, 1], [1, 0]], (orientation - 1) % 4)
    return tf.reverse(pixels, tf.where(reversed_axes > 0)[:, 0])


def decode_within_limit(contents: Tensor) -> Tensor:
    """`decode_picture`, for files that nobody has checked: a huge one is refused by its header."""
    pixels = tf.cond(
        tf.image.is_jpeg(contents),
        lambda: tf.reduce_prod(tf.image.extract_jpeg_shape(contents, tf.int64)[:2]),
        lambda: _stated_pixels(contents),
    )
    checks = [
        tf.Assert(pixels > 0, [f"The file {_BROKEN}"]),
        tf.Assert(pixels <= MOST_PIXELS, [f"The picture {TOO_LARGE}"]),
    ]
    with tf.control_dependencies(checks):
        return decode_picture(tf.identity(contents))


def _stated_pixels(contents: Tensor) -> Tensor:
    head = tf.io.decode_raw(tf.strings.substr(contents, 0, 32), tf.uint8, fixed_length=32)
    head = tf.cast(head, tf.int64)

    def number(*offsets: int) -> Tensor:
        """The bytes at these offsets, the least significant first."""
        return tf.reduce_sum(tf.gather(head, offsets) * 256 ** np.arange(len(offsets)))

    bmp_height = number(22, 23, 24, 25)  # Negative where rows run downwards.
    lossless = number(21, 22, 23, 24)
    sizes = {
        r"\CPNG": (number(19, 18, 17, 16), number(23, 22, 21, 20)),
        r"GIF": (number(6, 7), number(8, 9)),
        r"BM": (number(18, 19, 20, 21), tf.minimum(bmp_height, 2**32 - bmp_height)),
        r"RIFF\C{8}VP8 ": (number(26, 27) % 2**14, number(28, 29) % 2**14),
        r"RIFF\C{8}VP8L": (lossless % 2**14 + 1, lossless // 2**14 % 2**14 + 1),
        r"RIFF\C{8}VP8X": (number(24, 25, 26) + 1, number(27, 28, 29) + 1),
    }
    start = tf.strings.substr(contents, 0, 16)
    matches = [tf.strings.regex_full_match(start, rf"{magic}\C*") for magic in sizes]
    # Capping the sides keeps their product from overflowing.
    areas = tf.reduce_prod(tf.minimum(tf.stack(list(sizes.values())), 2**31), axis=-1)
    return tf.reduce_max(areas * tf.cast(matches, tf.int64))


_decode = tf.function(
    decode_within_limit, input_signature=[tf.TensorSpec([], tf.string)], autograph=False
)


def load_picture(path: str | os.PathLike[str]) -> Tensor:
    """A picture file as an upright [H, W, 3] uint8 tensor."""
    try:
        return _decode(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except tf.errors.OpError as error:
        raise InputError(f"{path} {TOO_LARGE if TOO_LARGE in error.message else _BROKEN}") from None


def read_picture(path: str | os.PathLike[str]) -> np.ndarray:
    """A picture file as an upright [H, W, 3] uint8 array."""
    return load_picture(path).numpy()
