"""A model with the cropping before it and the decoding after it, as TensorFlow graph code.

The estimator, the command and the SavedModel all run this. A pose here is [J, 3]: x, y, score.
"""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from keras_partcrf.errors import InputError
from keras_partcrf.geometry import Tensor, rescale
from keras_partcrf.layers import decode_heatmaps
from keras_partcrf.pipeline.cropping import crop_matrices, crop_side, to_picture, upright_crop
from keras_partcrf.spec import PoseSpec

MOST_SCALES = 32

FOUND = 0.45
"""The least `confidence` at which somebody is there."""


class Answer(NamedTuple):
    poses: Tensor
    found: Tensor
    heatmaps: Tensor


def traced(function: Callable[..., Any], *signature: tf.TensorSpec) -> Callable[..., Any]:
    """One graph for all sizes of input, built on the first call."""
    return tf.function(function, input_signature=signature, autograph=False)


class PoseNetwork:
    """Averages a model's heatmaps over views of each box: its `scales`, and their mirror images."""

    def __init__(
        self, model: keras.Model, mirror: bool = False, scales: Sequence[float] = (1.0,)
    ) -> None:
        self.model = model
        self.spec = PoseSpec.of(model)
        self.mirror = mirror
        self.scales = np.asarray(scales, np.float32).ravel()
        usable = (self.scales >= 0.1) & (self.scales <= 10)
        if not (0 < len(usable) <= MOST_SCALES and usable.all()):
            raise InputError(
                f"`scales` must be 1 to {MOST_SCALES} numbers from 0.1 to 10. Received: {scales}"
            )
        if mirror and not self.spec.skeleton.symmetries:
            raise InputError("The model's skeleton has no symmetries, so it cannot be mirrored")
        self.stages = [output.name for output in self.spec.outputs if "J" in output.kinds]
        # However many graphs call the model, it is traced once.
        self._forward = tf.function(
            lambda images: model(images, training=False),
            input_signature=[tf.TensorSpec(model.input_shape)],
            experimental_attributes={"_noinline": True},
            autograph=False,
        )

    @property
    def views(self) -> int:
        return len(self.scales) * (1 + self.mirror)

    @property
    def subject_specs(self) -> tuple[tf.TensorSpec, ...]:
        """One subject's crops, its box and its picture's size."""
        size = self.spec.crop_size
        return tuple(map(tf.TensorSpec, [(len(self.scales), size, size, 3), (4,), (2,)]))

    def single_view(self) -> "PoseNetwork":
        """The same traced model, with no mirroring or scales."""
        plain = copy.copy(self)
        plain.mirror, plain.scales = False, np.ones(1, np.float32)
        return plain

    def crops(self, picture: Tensor, boxes: Tensor) -> Tensor:
        """[N, scales, size, size, 3] crops of one picture around [N, 4] boxes."""
        size, count = self.spec.crop_size, len(self.scales)
        zooms = tf.tile(self.scales, tf.shape(boxes)[:1])
        matrices = crop_matrices(tf.repeat(boxes, count, axis=0), size, zooms)
        crops = tf.map_fn(lambda matrix: upright_crop(picture, matrix, size), matrices)
        return tf.reshape(crops, (-1, count, size, size, 3))

    def heatmaps(self, crops: Tensor) -> dict[str, Tensor]:
        """The joints' maps after each stage, [N, H, W, J], in the frame of the plain crop."""
        images = tf.reshape(crops, (-1, *crops.shape[2:]))
        if self.mirror:
            images = tf.concat([images, tf.reverse(images, [2])], axis=0)
        outputs = self._forward(images)
        joints = len(self.spec.skeleton.joints)
        return {stage: self._merge_views(outputs[stage][..., :joints]) for stage in self.stages}

    def _merge_views(self, maps: Tensor) -> Tensor:
        if self.mirror:
            plain, mirrored = tf.split(maps, 2)
            order = self.spec.skeleton.mirror_order()
            maps = (plain + tf.gather(tf.reverse(mirrored, [2]), order, axis=-1)) / 2
        if self.scales.tolist() == [1.0]:
            return maps
        maps = tf.reshape(maps, (-1, len(self.scales), *maps.shape[1:]))
        weights = _resampling(self.spec.map_size, self.scales)
        total = tf.einsum("sxv,nsyvj->nyxj", weights, tf.einsum("syu,nsuvj->nsyvj", weights, maps))
        # A magnified view sees only the middle, and has no say elsewhere.
        seen = weights.sum(axis=-1)
        return total / np.maximum(seen.T @ seen, 1e-6)[..., None]

    def poses(self, heatmaps: Tensor, boxes: Tensor, sizes: Tensor) -> Tensor:
        """[N, J, 3] poses in pictures of [N, 2] sizes. A joint past an edge scores 0."""
        cells, scores = decode_heatmaps(heatmaps)
        points = rescale(cells, self.spec.crop_size / self.spec.map_size)
        points = to_picture(points, crop_matrices(boxes, self.spec.crop_size))
        slack = crop_side(boxes)[:, None, None] / self.spec.map_size
        inside = tf.reduce_all((points > -slack) & (points < sizes[:, None] + slack), axis=-1)
        return tf.concat([points, tf.where(inside, scores, 0.0)[..., None]], axis=-1)

    def answers(self, crops: Tensor, boxes: Tensor, sizes: Tensor) -> dict[str, Answer]:
        """After each stage, for a batch of `subject_specs`."""
        answers = {}
        for stage, heatmaps in self.heatmaps(crops).items():
            poses = self.poses(heatmaps, boxes, sizes)
            found = (confidence(poses) >= FOUND) | self.spec.whole_pictures
            answers[stage] = Answer(poses, found, heatmaps)
        return answers

    def traced_on_subjects(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """`function` as one graph for any batch of `subject_specs`."""
        return traced(function, *(tf.TensorSpec([None, *x.shape]) for x in self.subject_specs))

    def in_boxes(self, picture: Tensor, boxes: Tensor) -> Tensor:
        heatmaps = self.heatmaps(self.crops(picture, boxes))[self.stages[-1]]
        return self.poses(heatmaps, boxes, picture_size(picture)[None])


def picture_size(picture: Tensor) -> Tensor:
    """Width and height."""
    return tf.cast(tf.gather(tf.shape(picture), [1, 0]), tf.float32)


def _resampling(size: int, scales: np.ndarray) -> np.ndarray:
    """[scales, size, size] weights that read a zoomed map's cells at the plain map's."""
    cells, middle = np.arange(size), (size - 1) / 2
    positions = middle + (cells - middle) * scales[:, None]
    return np.maximum(1 - np.abs(positions[..., None] - cells), 0).astype("float32")


def confidence(poses: Tensor) -> Tensor:
    """How sure each pose is that somebody is there: the mean of its best quarter of scores.

    A close-up shows a few joints clearly, while a thing that only resembles somebody shows many
    faintly.
    """
    return tf.reduce_mean(tf.math.top_k(poses[..., 2], math.ceil(poses.shape[-2] / 4))[0], axis=-1)
