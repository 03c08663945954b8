"""Krähenbühl and Koltun's fully connected CRF (NIPS 2011), as a layer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_partcrf.geometry import Tensor
from keras_partcrf.layers.crf.appearance_kernel import GUIDE_CHANNELS
from keras_partcrf.layers.crf.arguments import check_alongside, check_count, check_positive
from keras_partcrf.layers.crf.grid import Grid
from keras_partcrf.layers.crf.lattice import normalized_lattice

LEAST_PROBABILITY = 1e-5
"""Lets a pixel's neighbours outvote a probability of exactly 0."""

_OVERSHOOT = 0.5  # Bicubic resizing takes probabilities a little outside [0, 1].
_SETTINGS = (
    *("smoothness_weight", "smoothness_width"),
    *("appearance_weight", "appearance_width", "colour_width"),
)

Shape = Sequence[int | None]


@keras.saving.register_keras_serializable(package="keras_partcrf")
class DenseCRF(keras.layers.Layer):
    """Moves the borders of a segmentation to the edges of its image. It works untrained.

    Each iteration is Q = softmax(log P + (w_s K_s Q + w_a K_a Q) C). The smoothness kernel K_s is a
    Gaussian of the distance between two pixels, and the appearance kernel K_a also of the
    difference between their colours. Both are normalised symmetrically, as in pydensecrf. The
    compatibilities C start as the identity. They are trained, and so are the five settings below,
    unless the layer has `trainable=False`. The layer runs on the compiled op, so on TensorFlow.

    Args:
        iterations: Mean-field updates.
        smoothness_weight: w_s, which is `compat` in pydensecrf's `addPairwiseGaussian`.
        smoothness_width: Its `sxy`, in pixels.
        appearance_weight: w_a, which is `compat` in `addPairwiseBilateral`.
        appearance_width: Its `sxy`, in pixels.
        colour_width: Its `srgb`, in the image's units. The default is for 0 to 255.

    Call arguments:
        probabilities: [B,H,W,C], of each class. A single channel is the foreground's.
        image: [B,H,W,3], from 0 to 255. Any 1 to 14 channels will do, such as grey or RGB-D.

    Returns:
        [B,H,W,C] probabilities, in float32 under every dtype policy.

    Example:
        >>> DenseCRF(iterations=5)(np.full((2, 48, 64, 4), 0.25), np.zeros((2, 48, 64, 3))).shape
        TensorShape([2, 48, 64, 4])
    """

    uses_op = True

    def __init__(
        self,
        iterations: int = 5,
        smoothness_weight: float = 3.0,
        smoothness_width: float = 3.0,
        appearance_weight: float = 10.0,
        appearance_width: float = 80.0,
        colour_width: float = 13.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.iterations = check_count("iterations", iterations)
        self.smoothness_weight = check_positive("smoothness_weight", smoothness_weight, zero=True)
        self.smoothness_width = check_positive("smoothness_width", smoothness_width)
        self.appearance_weight = check_positive("appearance_weight", appearance_weight, zero=True)
        self.appearance_width = check_positive("appearance_width", appearance_width)
        self.colour_width = check_positive("colour_width", colour_width)
        self.supports_jit = False

    def build(self, probabilities_shape: Shape, image_shape: Shape) -> None:
        _check_shapes(probabilities_shape, image_shape)
        classes = max(probabilities_shape[-1] or 0, 2)
        options = {"dtype": "float32", "autocast": False}
        self.log_factors = self.add_weight(
            name="log_factors", shape=(len(_SETTINGS),), initializer="zeros", **options
        )
        self.compatibilities = self.add_weight(
            name="compatibilities", shape=(classes, classes), initializer="identity", **options
        )

    def settings(self) -> dict[str, Tensor]:
        """The two weights and three widths as they are now, under their arguments' names."""
        starts = np.array([getattr(self, name) for name in _SETTINGS], "float32")
        return dict(zip(_SETTINGS, ops.unstack(ops.exp(self.log_factors) * starts), strict=True))

    def call(self, probabilities: Tensor, image: Tensor) -> Tensor:
        _check_shapes(probabilities.shape, image.shape)
        probabilities, image = ops.cast(probabilities, "float32"), ops.cast(image, "float32")
        batch, height, width, channels = ops.shape(probabilities)
        _check_values(probabilities, image)
        lattices = self._lattices(image)
        beliefs = ops.reshape(probabilities, (batch, height * width, channels))
        if channels == 1:
            beliefs = ops.concatenate([1 - beliefs, beliefs], axis=-1)
        unaries = ops.log(ops.maximum(beliefs, LEAST_PROBABILITY))
        for _ in range(self.iterations):
            smoothness, appearance = (lattice.filter(beliefs) for lattice in lattices)
            messages = ops.matmul(smoothness + appearance, self.compatibilities)
            beliefs = ops.softmax(unaries + messages)
        if channels == 1:
            beliefs = beliefs[..., 1:]
        return ops.reshape(beliefs, (batch, height, width, channels))

    def _lattices(self, image: Tensor) -> list[Any]:
        batch, height, width, channels = ops.shape(image)
        now = self.settings()
        places = ops.broadcast_to(Grid(height, width).positions(), (batch, height * width, 2))
        colours = ops.reshape(image, (batch, height * width, channels)) / now["colour_width"]
        looks = ops.concatenate([places / now["appearance_width"], colours], axis=-1)
        return [
            normalized_lattice(places / now["smoothness_width"], now["smoothness_weight"]),
            normalized_lattice(looks, now["appearance_weight"]),
        ]

    def compute_output_shape(self, probabilities_shape: Shape, image_shape: Shape) -> Shape:
        return probabilities_shape

    def compute_output_spec(self, probabilities: Tensor, image: Tensor) -> Tensor:
        return keras.KerasTensor(probabilities.shape, "float32")

    def get_config(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("iterations", *_SETTINGS)}
        return {**super().get_config(), **own}


def _check_shapes(probabilities: Shape, image: Shape) -> None:
    probabilities, image = tuple(probabilities), tuple(image)
    if len(probabilities) != 4 or not probabilities[-1]:
        raise ValueError(
            "`probabilities` must be [batch, height, width, classes], with a known number of "
            f"classes. Received: shape {probabilities}"
        )
    check_alongside("image", image, "probabilities", probabilities, GUIDE_CHANNELS)


def _check_values(probabilities: Tensor, image: Tensor) -> None:
    """What only the running graph can tell."""
    import tensorflow as tf

    tf.debugging.assert_equal(
        tf.shape(image)[:3],
        tf.shape(probabilities)[:3],
        "`image` must have the batch, height and width of `probabilities`.",
    )
    low, high = tf.reduce_min(probabilities), tf.reduce_max(probabilities)
    tf.debugging.Assert(
        (low >= -_OVERSHOOT) & (high <= 1 + _OVERSHOOT),
        ["`probabilities` must be from 0 to 1. Apply a softmax to logits. Received:", low, high],
    )
