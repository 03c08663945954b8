"""Square crops of a picture, and the maps between their pixels and the picture's.

A crop is a [2, 3] matrix that takes the crop's pixels to the picture's.
"""

import itertools
import math

import tensorflow as tf
import tensorflow.experimental.numpy as tnp
from tensorflow.compiler.tf2xla.python.xla import optimization_barrier

from keras_partcrf.geometry import Tensor, rescale, source_region
from keras_partcrf.pipeline.decoding import decode_shrunk

# Past these, sampling a picture directly would alias, or copy more pixels than the crop needs.
_LONGEST_DIRECT_STEP = 2.0
_MOST_DIRECT_PIXELS = 2**19
_CHANNEL_BITS = (0, 8, 16)


def turns(angles: Tensor, mirrored: Tensor) -> Tensor:
    """[B, 2, 2] directions of a crop's axes in its picture, as columns. Angles are in radians."""
    cos, sin, flip = tf.cos(angles), tf.sin(angles), tf.where(mirrored, -1.0, 1.0)
    return tf.reshape(tf.stack([cos * flip, -sin, sin * flip, cos], axis=-1), (-1, 2, 2))


def crop_matrices(centres: Tensor, sides: Tensor, axes: Tensor, size: int) -> Tensor:
    """[B, 2, 3] crops of `size` pixels, which take in [B, 1 or 2] `sides` along their `turns`."""
    linear = axes * sides[:, None] / size
    origin = centres - tf.reduce_sum(linear, axis=-1) * (size - 1) / 2
    return tf.concat([linear, origin[..., None]], axis=-1)


def to_picture(points: Tensor, matrices: Tensor) -> Tensor:
    """[B, N, 2] points of B crops, in their pictures' pixels."""
    return tf.matmul(points, matrices[..., :2], transpose_b=True) + matrices[:, None, :, 2]


def to_crop(points: Tensor, matrices: Tensor) -> Tensor:
    """The inverse of `to_picture`."""
    linear = matrices[..., :2]
    return tf.matmul(points - matrices[:, None, :, 2], linear) / tf.square(steps(matrices))[:, None]


def steps(matrices: Tensor) -> Tensor:
    """[..., 2] how many of the picture's pixels a crop's pixel spans, along the crop's x and y."""
    return tf.norm(matrices[..., :2], axis=-2)


def upright_crop(picture: Tensor, window: Tensor, size: int) -> Tensor:
    """A float32 crop in a [4] window, black past the edges, as `estimator.warping` cuts it."""
    image_size = tf.cast(tf.gather(tf.shape(picture), [1, 0]), tf.float32)
    start, stop, halvings, origin, step = source_region(window, image_size, size, tnp)
    (left, top), (right, bottom) = (tf.unstack(tf.cast(x, tf.int32)) for x in (start, stop))
    (region,) = tf.while_loop(
        lambda _: True,
        lambda x: [_halved(x)],
        [picture[top:bottom, left:right]],
        [tf.TensorShape([None, None, 3])],
        maximum_iterations=tf.cast(halvings[0], tf.int32),
    )
    crop = tf.raw_ops.ScaleAndTranslate(
        images=tf.pad(region, ((1, 1), (1, 1), (0, 0)))[None],
        size=[size, size],
        scale=1 / step[::-1],
        translation=(0.5 - (origin + 1.5) / step)[::-1],
        kernel_type="triangle",
        antialias=False,
    )
    return tf.ensure_shape(crop[0], (size, size, 3))


def _halved(pixels: Tensor) -> Tensor:
    # Splitting a matrix copies runs of bytes, where a strided slice would index each one.
    height, width = tf.unstack(tf.shape(pixels)[:2] // 2)
    upper, lower = tf.split(tf.reshape(pixels, (height, 12 * width)), 2, axis=1)
    rows = tf.cast(upper, tf.int16) + tf.cast(lower, tf.int16)
    left, right = tf.split(tf.reshape(rows, (height * width, 6)), 2, axis=1)
    means = tf.cast(tf.bitwise.right_shift(left + right + 2, 2), tf.uint8)
    return tf.reshape(means, (height, width, 3))


def read_crop(size: int, path: Tensor, matrix: Tensor, colours: Tensor, bottom: Tensor) -> Tensor:
    """`augmented_crop` of an image file, which is taken to end at the y of `bottom`."""
    picture, shrunk = decode_shrunk(tf.io.read_file(path), most=tf.reduce_min(steps(matrix)))
    matrix = tf.concat([matrix[:, :2] / shrunk, rescale(matrix[:, 2:], 1 / shrunk)], axis=1)
    rows = tf.cast(tf.clip_by_value(bottom / shrunk, 1, 2**30), tf.int32)
    return augmented_crop(picture[:rows], matrix, colours, size)


def augmented_crop(picture: Tensor, matrix: Tensor, colours: Tensor, size: int) -> Tensor:
    """Any crop as uint8, its pixels passed through a [3, 4] affine map of `colours`."""
    step = tf.reduce_max(steps(matrix))
    picture, matrix = tf.cond(
        (step > _LONGEST_DIRECT_STEP) | (tf.size(picture) > 3 * _MOST_DIRECT_PIXELS),
        lambda: _surroundings(picture, matrix, step, size),
        lambda: (picture, matrix),
    )
    # XLA compiles once for each length, so lengths are rounded up to a few powers of two.
    length = tf.size(picture)
    lengths = tf.constant([3 * 2**power for power in range(15, 30)])
    padding = tf.reduce_min(tf.where(lengths >= length, lengths, lengths[-1])) - length
    flat = tf.concat([tf.reshape(picture, [-1]), tf.zeros([padding], tf.uint8)], axis=0)
    crop = _sample(flat, tf.shape(picture), matrix, colours, size)
    return tf.ensure_shape(crop, (size, size, 3))


def _surroundings(picture: Tensor, matrix: Tensor, step: Tensor, size: int) -> tuple[Tensor, ...]:
    """An upright window, at the crop's own resolution, that holds the crop at any angle."""
    side = math.ceil(size * math.sqrt(2)) + 2
    centre = to_picture(tf.fill((1, 1, 2), (size - 1) / 2), matrix[None])[0, 0]
    origin = (centre - step * (side - 1) / 2)[:, None]
    window = upright_crop(picture, tf.concat([origin[:, 0] - step / 2, 2 * [step * side]], 0), side)
    return tf.cast(window + 0.5, tf.uint8), (matrix - origin * [0.0, 0.0, 1.0]) / step


@tf.function(jit_compile=True, autograph=False)
def _sample(flat: Tensor, shape: Tensor, matrix: Tensor, colours: Tensor, size: int) -> Tensor:
    """Bilinear sampling and the colour map, several times quicker than stock ops.

    A pixel travels as one int32. The barriers keep the look-ups, which XLA cannot vectorise, in
    loops of their own.
    """
    red, green, blue = tf.unstack(tf.cast(tf.reshape(flat, (-1, 3)), tf.int32), axis=1)
    cells = tf.range(size, dtype=tf.float32)
    x, y = (row[0] * cells + row[1] * cells[:, None] + row[2] for row in tf.unstack(matrix))
    corners = list(itertools.product(_neighbours(y, shape[0]), _neighbours(x, shape[1])))
    weights = [down * across for (_, down), (_, across) in corners]
    words, *indices = optimization_barrier(
        red + 2**8 * green + 2**16 * blue,
        *(row * shape[1] + column for (row, _), (column, _) in corners),
    )
    pixels = optimization_barrier(*(tf.gather(words, index) for index in indices))
    sums = [
        sum(
            weight * tf.cast(tf.bitwise.right_shift(pixel, bits) & 255, tf.float32)
            for weight, pixel in zip(weights, pixels, strict=True)
        )
        for bits in _CHANNEL_BITS
    ]
    sums.append(sum(weights))
    packed = 0
    for channel, bits in enumerate(_CHANNEL_BITS):
        value = sum(colours[channel, k] * sums[k] for k in range(4))
        packed += tf.cast(tf.clip_by_value(value + 0.5, 0.0, 255.0), tf.int32) * 2**bits
    (packed,) = optimization_barrier(packed)
    return tf.cast(tf.bitwise.right_shift(packed[..., None], _CHANNEL_BITS) & 255, tf.uint8)


def _neighbours(position: Tensor, count: Tensor) -> list[tuple[Tensor, Tensor]]:
    """The pixels on either side of a position, with weights that are 0 outside the picture."""
    below = tf.floor(position)
    share, index = position - below, tf.cast(below, tf.int32)
    return [
        (tf.clip_by_value(i, 0, count - 1), tf.where((i >= 0) & (i < count), weight, 0.0))
        for i, weight in ((index, 1 - share), (index + 1, share))
    ]
