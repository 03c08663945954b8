"""From a picture file to upright RGB pixels, on stock TensorFlow ops so that it can be served."""

import os
from pathlib import Path

import numpy as np
import tensorflow as tf

from keras_partcrf.errors import InputError
from keras_partcrf.geometry import Tensor

# How JPEG, PNG and WebP each introduce their EXIF block. \C is any byte.
_BEFORE_EXIF = r"\C*?(?:Exif\x00\x00|eXIf|EXIF\C{4})"
_BYTE_ORDER_MARK = r"(II\*\x00|MM\x00\*)"
_ORIENTATION_TAG = 0x0112


def decode_picture(contents: Tensor) -> Tensor:
    """The bytes of a JPEG, PNG, BMP, GIF or WebP file as [H, W, 3] uint8, turned as EXIF says."""
    pixels = tf.io.decode_image(contents, channels=3, expand_animations=False)
    pixels.set_shape([None, None, 3])
    return tf.cond(
        tf.strings.regex_full_match(contents, rf"{_BEFORE_EXIF}{_BYTE_ORDER_MARK}\C*"),
        lambda: _upright(pixels, _orientation(contents)),
        lambda: pixels,
    )


def _orientation(contents: Tensor) -> Tensor:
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


_decode = tf.function(decode_picture, input_signature=[tf.TensorSpec([], tf.string)])


def read_picture(path: str | os.PathLike[str]) -> np.ndarray:
    """A picture file as [H, W, 3] uint8, upright."""
    try:
        return _decode(Path(path).read_bytes()).numpy()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except tf.errors.InvalidArgumentError:
        raise InputError(f"{path}: not a whole JPEG, PNG, BMP, GIF or WebP picture") from None
