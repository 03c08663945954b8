"""A kernel on what two places look like."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_partcrf.geometry import Tensor
from keras_partcrf.layers.crf.arguments import check_positive
from keras_partcrf.layers.crf.grid import Grid
from keras_partcrf.layers.crf.kernel import Evidence, Kernel, Messages, by_source_and_target
from keras_partcrf.layers.crf.lattice import build_lattice

GUIDE_CHANNELS = range(1, 15)
"""The op takes 16 features, and position is two of them."""

PART_AREA = 32.0
"""About how many cells look like one part. Only they send, however wide the kernel is."""


@keras.saving.register_keras_serializable(package="keras_partcrf")
class AppearanceKernel(Kernel):
    """Joins cells that look alike in the layer's `guide`: colour, depth or learned features.

    K(u, v) = exp(-|(g_u - g_v) / feature_width|^2 / 2 - |(u - v) / position_width|^2 / 2).
    All pairs share the widths, and so one lattice. Gradients reach the guide.

    Args:
        feature_width: In the guide's units: one number, or one for each channel.
        position_width: In cells.
        trainable_shape: Whether the widths are trained.
        pairs: Pairs of part indices, joined in both directions. By default, the layer's.

    Example:
        >>> wrists = AppearanceKernel(feature_width=0.1, pairs=[(6, 11)])
    """

    def __init__(
        self,
        feature_width: float | Sequence[float] = 0.15,
        position_width: float = 24.0,
        trainable_shape: bool = True,
        pairs: Iterable[Sequence[int]] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(pairs, **kwargs)
        widths = [check_positive("feature_width", x) for x in np.ravel(feature_width).tolist()]
        self.feature_width = widths[0] if len(widths) == 1 else widths
        self.position_width = check_positive("position_width", position_width)
        self.trainable_shape = trainable_shape

    def _add_shape_weights(self, side: int) -> None:
        feature, position = np.log(np.ravel(self.feature_width)), np.log([self.position_width])
        self.log_feature_width = self._add("log_feature_width", feature, self.trainable_shape)
        self.log_position_width = self._add("log_position_width", position, self.trainable_shape)

    def _areas(self, *shape: Tensor) -> Tensor:
        return PART_AREA

    def _features(self, guide: Tensor, grid: Grid) -> Tensor:
        """[B,HW,C+2], in units of the widths."""
        batch, height, width, channels = ops.shape(guide)
        looks = ops.reshape(guide, (batch, height * width, channels))
        places = grid.positions() * ops.exp(-self.log_position_width)
        places = ops.broadcast_to(places, (batch, height * width, 2))
        return ops.concatenate([looks * ops.exp(-self.log_feature_width), places], axis=-1)

    def prepare(self, evidence: Evidence, training: bool | None) -> Messages:
        widths = np.size(self.feature_width)
        guide = evidence.maps("guide", [widths] if widths > 1 else GUIDE_CHANNELS)
        lattice = build_lattice(self._features(guide, evidence.grid))
        batch, height, width, parts = ops.shape(evidence.heatmaps)
        couplings, biases = (
            by_source_and_target(values[:, 0], self.graph) for values in self.compatibilities()
        )
        senders = np.unique(self.graph.sources)

        def send(maps: Tensor, weights: Tensor) -> Tensor:
            filtered = lattice.filter(ops.reshape(maps, (batch, height * width, weights.shape[0])))
            return ops.reshape(ops.matmul(filtered, weights), (batch, height, width, parts))

        couplings = ops.take(couplings, senders, axis=0)
        constant = None
        if self.per_cell:
            ones = ops.ones((batch, height, width, 1), "float32")
            constant = send(ones, ops.sum(biases, 0, keepdims=True))
        return Messages(
            constant, lambda beliefs: send(ops.take(beliefs, senders, axis=-1), couplings)
        )

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "feature_width": np.asarray(self.feature_width).tolist(),
            "position_width": self.position_width,
            "trainable_shape": self.trainable_shape,
        }
