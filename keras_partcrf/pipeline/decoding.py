"""From a picture file to upright RGB pixels, on stock TensorFlow ops so that it can be served."""

import functools
import struct

import numpy as np
import tensorflow as tf

from keras_partcrf.geometry import Tensor
from keras_partcrf.io.images import MOST_PIXELS, TOO_LARGE

# How JPEG, PNG and WebP each introduce their EXIF block. \C is any byte.
_BEFORE_EXIF = r"\C*?(?:Exif\x00\x00|eXIf|EXIF\C{4})"
_BYTE_ORDER_MARK = r"(II\*\x00|MM\x00\*)"
_ORIENTATION_TAG = 0x0112
_BROKEN = "is not a whole JPEG, PNG, BMP, GIF or WebP picture"
_PACKED_BMP = "is a BMP with a palette, compression or packed pixels. Send it as PNG"
_SHALLOW_PNG = "is a 16-bit PNG that uses at most 14 of its bits. Send it in 8 bits"


def decode_picture(contents: Tensor) -> Tensor:
    """The bytes of a JPEG, PNG, BMP, GIF or WebP file as [H, W, 3] uint8, turned as EXIF says."""
    return _decode_turned(contents, _orientation(contents))


def _decode_turned(contents: Tensor, orientation: Tensor) -> Tensor:
    def by_file(channels: int) -> Tensor:
        return tf.io.decode_image(contents, channels, expand_animations=False)

    # The WebP decoder gives the file's own channels or none. The accurate transform is Pillow's.
    decoders = [
        lambda: by_file(3),
        lambda: by_file(0)[..., :3],
        lambda: tf.io.decode_jpeg(contents, 3, dct_method="INTEGER_ACCURATE"),
    ]
    is_webp = tf.strings.regex_full_match(tf.strings.substr(contents, 0, 4), "RIFF")
    kind = tf.where(tf.image.is_jpeg(contents), 2, tf.cast(is_webp, tf.int32))
    pixels = tf.switch_case(kind, decoders)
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
    """`decode_picture`, for files that nobody has checked.

    It refuses a huge file by its header, and any file that TensorFlow would decode wrongly.
    """
    area = tf.cond(
        tf.image.is_jpeg(contents),
        lambda: tf.reduce_prod(tf.image.extract_jpeg_shape(contents, tf.int64)[:2]),
        lambda: _stated_pixels(contents),
    )
    checks = [
        tf.Assert(area > 0, [f"The file {_BROKEN}"]),
        tf.Assert(area <= MOST_PIXELS, [f"The picture {TOO_LARGE}"]),
        tf.Assert(~_is_packed_bmp(contents), [f"The file {_PACKED_BMP}"]),
    ]
    with tf.control_dependencies(checks):
        pixels = decode_picture(tf.identity(contents))
    # TensorFlow keeps each sample's high byte, which leaves 10- or 12-bit data nearly black.
    shallow = tf.cond(
        _holds(contents, 1, b"PNG") & _holds(contents, 24, bytes([16])),
        lambda: tf.reduce_max(pixels) < 2**14 // 256,
        lambda: False,
    )
    with tf.control_dependencies([tf.Assert(~shallow, [f"The file {_SHALLOW_PNG}"])]):
        return tf.identity(pixels)


def _is_packed_bmp(contents: Tensor) -> Tensor:
    """TensorFlow takes every BMP's bytes for grey, BGR or BGRA, whatever its header says."""

    def stored_as(bits: int, compression: int) -> Tensor:
        return _holds(contents, 26, struct.pack("<HHI", 1, bits, compression))

    grey_palette = b"".join(bytes([level, level, level, 0]) for level in range(256))
    # The palette follows a header of one of these lengths.
    grey = tf.reduce_any([_holds(contents, 14 + size, grey_palette) for size in (40, 108, 124)])
    bgr_masks = _holds(contents, 54, struct.pack("<3I", 0xFF0000, 0xFF00, 0xFF))
    plain = [
        stored_as(24, 0),
        stored_as(32, 0),
        stored_as(32, 3) & bgr_masks,
        stored_as(8, 0) & grey,
    ]
    return _holds(contents, 0, b"BM") & ~tf.reduce_any(plain)


def _holds(contents: Tensor, offset: int, expected: bytes) -> Tensor:
    start = tf.minimum(offset, tf.strings.length(contents))
    return tf.equal(tf.strings.substr(contents, start, len(expected)), expected)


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
