"""Lets a transformer spend its later blocks on the subject, and pass over the background."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_partcrf.geometry import Tensor

Shape = tuple[int, ...]


@keras.saving.register_keras_serializable(package="keras_partcrf")
class PickPatches(keras.layers.Layer):
    """Keeps the class token, and the patches under which a map peaks highest.

    Args:
        share: The share of the patches to keep.

    Call shapes: [B, 1 + side ** 2, C] tokens and a [B, H, H, 1] map in [0, 1], with H a multiple of
    the side, to the [B, K, C] kept tokens and the [B, K, 1 + side ** 2] one-hot choice.

    Example:
        >>> tokens, silhouette = np.zeros((2, 17, 32)), np.ones((2, 8, 8, 1))
        >>> kept, choice = PickPatches(0.5)([tokens, silhouette])
        >>> kept.shape
        TensorShape([2, 9, 32])
    """

    def __init__(self, share: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.share = share
        self.autocast = False  # A map rounded to 16 bits would tie many patches.

    def call(self, inputs: list[Tensor]) -> list[Tensor]:
        tokens, relevance = inputs
        count = tokens.shape[1]
        cells = relevance.shape[1] // math.isqrt(count - 1)
        peaks = ops.max_pool(relevance, cells, strides=cells)
        scores = ops.pad(ops.reshape(peaks, (-1, count - 1)), ((0, 0), (1, 0)), constant_values=2)
        kept = ops.top_k(scores, self._kept(count))[1]
        # A product with the choice is a gather whose gradient is dense, on every runtime.
        choice = ops.cast(ops.equal(kept[..., None], np.arange(count, dtype="int32")), tokens.dtype)
        return [ops.matmul(choice, tokens), choice]

    def _kept(self, count: int) -> int:
        return 1 + math.ceil(self.share * (count - 1))

    def compute_output_shape(self, shapes: list[Shape]) -> list[Shape]:
        batch, count, width = shapes[0]
        return [(batch, self._kept(count), width), (batch, self._kept(count), count)]

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"share": self.share}


@keras.saving.register_keras_serializable(package="keras_partcrf")
class ReturnPatches(keras.layers.Layer):
    """Puts the tokens of `PickPatches` back in their places. The others stay as they were.

    Call shapes: all [B, N, C] tokens, the [B, K, C] kept ones and the choice, to [B, N, C].

    Example:
        >>> tokens, silhouette = np.zeros((2, 17, 32)), np.ones((2, 8, 8, 1))
        >>> kept, choice = PickPatches(0.5)([tokens, silhouette])
        >>> ReturnPatches()([tokens, kept, choice]).shape
        TensorShape([2, 17, 32])
    """

    def call(self, inputs: list[Tensor]) -> Tensor:
        tokens, kept, choice = inputs
        passed_over = 1 - ops.sum(choice, axis=1)[..., None]
        return tokens * passed_over + ops.matmul(ops.transpose(choice, (0, 2, 1)), kept)

    def compute_output_shape(self, shapes: list[Shape]) -> Shape:
        return shapes[0]
