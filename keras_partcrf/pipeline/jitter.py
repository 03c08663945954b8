"""Draws the geometry and the colours of a batch of crops from an `Augmentation`."""

import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_partcrf.data.augmentation import Augmentation
from keras_partcrf.geometry import Tensor
from keras_partcrf.pipeline.cropping import crop_matrices, crop_side

_STRAY_ZOOM = 2.0
_STRAY_SHIFT = 0.3
_KEPT_BY_A_CUT = (0.3, 0.8)  # Of the height that the joints span.
_LUMA = np.array([0.299, 0.587, 0.114], "float32")
# The principal axes of ImageNet's colours (rows), each times its variance, in 8-bit levels.
_LIGHTING = 255 * np.float32(
    np.array([[0.2175], [0.0188], [0.0045]])
    * [[-0.5675, -0.5808, -0.5836], [0.7192, -0.0045, -0.6948], [0.4009, -0.8140, 0.4203]]
)


class Jitter(NamedTuple):
    matrices: Tensor
    mirrored: Tensor
    colours: Tensor
    bottoms: Tensor


def draw_jitter(
    boxes: Tensor, joints: Tensor, size: int, ranges: Augmentation, seed: Tensor
) -> Jitter:
    """Crops around [B, 4] boxes. The same seed, a pair of integers, gives the same crops."""
    count = tf.shape(boxes)[0]
    draws = tf.random.stateless_uniform((count, 11), seed, -1.0, 1.0)
    scale, turn, flip, framing, brightness, contrast, saturation = tf.unstack(draws[:, 4:], axis=1)
    boxes, bottoms = _cut(boxes, joints, ranges.cut, (draws[:, 2:4] + 1) / 2)
    low, high = ranges.scale
    stray = (framing + 1) / 2 < ranges.stray
    zoom = tf.where(stray, _STRAY_ZOOM**scale, low + (high - low) * (scale + 1) / 2)
    reach = tf.where(stray, _STRAY_SHIFT, ranges.shift) * crop_side(boxes)
    shift = draws[:, :2] * reach[:, None]
    mirrored = (flip > 0) & ranges.mirror
    matrices = crop_matrices(
        boxes + tf.pad(shift, ((0, 0), (0, 2))),
        size,
        zoom=zoom,
        angle=turn * math.radians(ranges.rotation),
        mirrored=mirrored,
    )
    brightness, contrast, saturation = (
        1 + ranges.colour * draw[:, None, None] for draw in (brightness, contrast, saturation)
    )
    linear = brightness * contrast * (saturation * tf.eye(3) + (1 - saturation) * _LUMA)
    lighting = tf.random.stateless_normal((count, 3), ~seed, stddev=ranges.lighting) @ _LIGHTING
    offset = 128 * brightness * (1 - contrast) + lighting[..., None]
    return Jitter(matrices, mirrored, tf.concat([linear, offset], axis=-1), bottoms)


def _cut(boxes: Tensor, joints: Tensor, share: float, draws: Tensor) -> tuple[Tensor, Tensor]:
    """Boxes around what is left of each subject, and the y at which its picture ends."""
    chance, depth = tf.unstack(draws, axis=1)
    x, y = tf.unstack(joints, axis=-1)

    def span(values: Tensor, counted: Tensor) -> tuple[Tensor, Tensor]:
        low = tf.reduce_min(tf.where(counted, values, math.inf), axis=1)
        return low, tf.reduce_max(tf.where(counted, values, -math.inf), axis=1)

    least, most = _KEPT_BY_A_CUT
    top, lowest = span(y, tf.math.is_finite(y))
    bottom = top + (lowest - top) * (least + (most - least) * depth)
    left, right = span(x, y <= bottom[:, None])
    rest = tf.stack([left, top, right - left, bottom - top], axis=1)
    # A few joints close together say too little of where the subject is.
    cut = (chance < share) & (crop_side(rest) >= 0.2 * crop_side(boxes))
    return tf.where(cut[:, None], rest, boxes), tf.where(cut, bottom, math.inf)
