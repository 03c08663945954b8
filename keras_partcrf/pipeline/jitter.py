"""Draws the geometry and the colours of a batch of crops from an `Augmentation`."""

import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf
import tensorflow.experimental.numpy as tnp

from keras_partcrf.data.augmentation import Augmentation
from keras_partcrf.geometry import CROP_MARGIN, Tensor, box_centre, extent, longer_side, padded
from keras_partcrf.pipeline.cropping import crop_matrices, turns
from keras_partcrf.spec import PoseSpec

_STRAY_ZOOM = 2.0
_STRAY_SHIFT = 0.3
_KEPT_BY_A_CUT = (0.3, 0.8)  # Of the height that the joints span.
_MASK_STRETCH = (0.85, 1.35)  # Of each side of the box: a finder's boxes are no more exact.
_UNMASKED = 0.15  # Callers who cut their own crops do not mask them.
_LUMA = np.array([0.299, 0.587, 0.114], "float32")
# The principal axes of ImageNet's colours (rows), each times its variance, in 8-bit levels.
_LIGHTING = 255 * np.float32(
    np.array([[0.2175], [0.0188], [0.0045]])
    * [[-0.5675, -0.5808, -0.5836], [0.7192, -0.0045, -0.6948], [0.4009, -0.8140, 0.4203]]
)


class Subjects(NamedTuple):
    """Boxes [..., 4], joints [..., J, 2], and whether each box is more than its joints' extent."""

    boxes: Tensor
    joints: Tensor
    boxed: Tensor


class Jitter(NamedTuple):
    matrices: Tensor
    mirrored: Tensor
    colours: Tensor
    bottoms: Tensor
    mask_sizes: Tensor


class Dice:
    """A draw for each item of a batch. The same seed, a pair of integers, gives the same draws."""

    def __init__(self, count: Tensor, seed: Tensor) -> None:
        self.count, self.seed = count, seed

    def between(self, low: float, high: float, *shape: int) -> Tensor:
        return tf.random.stateless_uniform((self.count, *shape), self._next(), low, high)

    def normal(self, deviation: float, *shape: int) -> Tensor:
        return tf.random.stateless_normal((self.count, *shape), self._next(), stddev=deviation)

    def chance(self, share: float) -> Tensor:
        return self.between(0, 1) < share

    def _next(self) -> Tensor:
        self.seed, drawn = tf.unstack(tf.random.split(self.seed, alg="philox"))
        return drawn


def draw_jitter(
    subjects: Subjects, spec: PoseSpec, ranges: Augmentation, dice: Dice, widest: Tensor
) -> Jitter:
    """A crop around each of B subjects. A stray one may take in up to `widest` pixels, [B, 1]."""
    subjects, bottoms = _cut(subjects, ranges.cut, dice)
    axes, mirrored = draw_turns(ranges.rotation, ranges, dice)
    centres, sizes = box_centre(subjects.boxes), subjects.boxes[:, 2:]
    if spec.box_mask:
        # In use the box is upright in the crop, so frame the subject as it lies after the turn.
        turned = turned_boxes(Subjects(*(x[:, None] for x in subjects)), axes)[:, 0]
        centres, sizes = tf.linalg.matvec(axes, box_centre(turned)), turned[:, 2:]
    side = CROP_MARGIN * longer_side(sizes, tnp)
    stray = dice.chance(ranges.stray)[:, None]
    power = dice.between(-1, 1, 1)
    stray_zoom = tf.where(power < 0, tf.maximum(widest / side, _STRAY_ZOOM), _STRAY_ZOOM) ** power
    zoom = tf.where(stray, stray_zoom, dice.between(*ranges.scale, 1))
    stray_shift = _STRAY_SHIFT * tf.maximum(0.75 / zoom, 1.0)
    shift = dice.between(-1, 1, 2) * tf.where(stray, stray_shift, ranges.shift) * side
    if ranges.shift:
        unmasked = stray | dice.chance(_UNMASKED)[:, None]
        sizes = tf.where(unmasked, side, sizes * dice.between(*_MASK_STRETCH, 2))
    matrices = crop_matrices(centres + shift, side / zoom, axes, spec.crop_size)
    return Jitter(matrices, mirrored, draw_colours(ranges, dice), bottoms, sizes)


def draw_turns(degrees: float, ranges: Augmentation, dice: Dice) -> tuple[Tensor, Tensor]:
    """[B, 2, 2] axes, and whether each pair is mirrored."""
    limit = tf.where(dice.chance(ranges.upturned), math.pi, math.radians(degrees))
    mirrored = dice.chance(0.5 * ranges.mirror)
    return turns(limit * dice.between(-1, 1), mirrored), mirrored


def draw_colours(ranges: Augmentation, dice: Dice) -> Tensor:
    """[B, 3, 4] affine maps of RGB."""
    brightness, contrast, saturation = tf.unstack(
        1 + ranges.colour * dice.between(-1, 1, 3, 1, 1), axis=1
    )
    linear = brightness * contrast * (saturation * tf.eye(3) + (1 - saturation) * _LUMA)
    lighting = dice.normal(ranges.lighting, 3) @ _LIGHTING
    return tf.concat([linear, 128 * brightness * (1 - contrast) + lighting[..., None]], axis=-1)


def turned_boxes(subjects: Subjects, axes: Tensor) -> Tensor:
    """[B, N, 4] boxes around [B, N] subjects, along [B, 2, 2] axes.

    A given box is taken to hold an ellipse. Any other follows the joints, which is exact.
    """
    boxes, joints, boxed = subjects
    sizes = tf.sqrt(tf.square(boxes[..., 2:]) @ tf.square(axes))
    ellipses = tf.concat([box_centre(boxes) @ axes - sizes / 2, sizes], axis=-1)
    labelled = tf.math.is_finite(joints[..., 0])
    hugging = padded(extent(joints @ axes[:, None], labelled, tnp), tnp)
    # A few joints close together say too little of how large the subject is.
    spanned = (longer_side(hugging[..., 2:], tnp) > longer_side(boxes[..., 2:], tnp) / 2)[..., 0]
    return tf.where((~boxed & spanned)[..., None], hugging, ellipses)


def _cut(subjects: Subjects, share: float, dice: Dice) -> tuple[Subjects, Tensor]:
    """What is left of each subject, and the y at which its picture ends."""
    boxes, joints, boxed = subjects
    y = joints[..., 1]
    _, top, _, height = tf.unstack(extent(joints, tf.math.is_finite(y), tnp), axis=1)
    bottom = top + height * dice.between(*_KEPT_BY_A_CUT)
    left, _, width, _ = tf.unstack(extent(joints, y <= bottom[:, None], tnp), axis=1)
    # The subject reaches past its joints at the top and sides, as far as its box does.
    reach = tf.clip_by_value(top - boxes[:, 1], 0, (bottom - top) / 4)
    rest = tf.stack([left - reach, top - reach, width + 2 * reach, bottom - top + reach], axis=1)
    sides = [longer_side(x[:, 2:], tnp)[:, 0] for x in (rest, boxes)]
    cut = dice.chance(share) & (sides[0] >= 0.2 * sides[1]) & (height > 0)
    left_over = Subjects(tf.where(cut[:, None], rest, boxes), joints, boxed | cut)
    return left_over, tf.where(cut, bottom, math.inf)
