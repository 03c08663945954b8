"""A kernel whose mean displacement the network predicts at each cell."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_partcrf.geometry import Tensor
from keras_partcrf.layers.crf.arguments import check_positive
from keras_partcrf.layers.crf.grid import Grid
from keras_partcrf.layers.crf.kernel import Evidence, Kernel, Messages
from keras_partcrf.layers.crf.lattice import build_lattice


@keras.saving.register_keras_serializable(package="keras_partcrf")
class DisplacementKernel(Kernel):
    """Lets each cell of a source point to where its target should be.

    K(u, v) = exp(-|u - v - d(v)|^2 / (2 width^2)). The layer's `displacements` hold d, in cells: an
    x and a y channel for each pair of `directed_pairs`, which are sorted by source and then by
    target. In a tied layer only pairs with source <= target have channels, and the way back uses
    the same kernel. Gradients reach the displacements.

    Args:
        width: The standard deviation that every pair starts with, in cells.
        trainable_shape: Whether the widths are trained.
        pairs: Pairs of part indices, joined in both directions. By default, the layer's. Each
            direction builds a lattice for each image, so a short list is much faster.

    Example:
        >>> forearm = DisplacementKernel(pairs=[(6, 7)])  # 4 channels: 6 to 7, then 7 to 6
    """

    def __init__(
        self,
        width: float = 3.0,
        trainable_shape: bool = True,
        pairs: Iterable[Sequence[int]] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(pairs, **kwargs)
        self.width = check_positive("width", width)
        self.trainable_shape = trainable_shape

    def _add_shape_weights(self, side: int) -> None:
        start = np.full((self.graph.num_shared_rows, 1), math.log(self.width))
        self.log_width = self._add("log_width", start, self.trainable_shape)

    def _areas(self, *shape: Tensor) -> Tensor:
        return 2 * math.pi * ops.exp(2 * self._shared(*shape))

    def _lattice(self, displacements: Tensor, grid: Grid) -> Any:
        """A lattice for each image and pair: [BN,HW,2]."""
        batch, height, width, channels = ops.shape(displacements)
        steps = ops.reshape(displacements, (batch, height * width, channels // 2, 2))
        steps = ops.take(ops.transpose(steps, (0, 2, 1, 3)), self.graph.shared_rows, axis=1)
        scales = ops.exp(-self._shared(self.log_width))[..., None]

        def moved(where: np.ndarray) -> Tensor:
            points = grid.positions() + steps * where.astype("float32")[:, None, None]
            return ops.reshape(points * scales, (batch * len(self.graph), height * width, 2))

        return build_lattice(moved(self.graph.signs > 0), moved(self.graph.signs < 0))

    def prepare(self, evidence: Evidence, training: bool | None) -> Messages:
        channels = 2 * self.whole_graph.num_shared_rows
        lattice = self._lattice(evidence.maps("displacements", [channels]), evidence.grid)
        batch, height, width, parts = ops.shape(evidence.heatmaps)
        graph, (couplings, biases) = self.graph, self.compatibilities()
        to_targets = ops.one_hot(graph.targets, parts, dtype="float32")

        def send(maps: Tensor, weights: Tensor) -> Tensor:
            values = ops.take(ops.transpose(maps, (0, 3, 1, 2)), graph.sources, axis=1)
            filtered = lattice.filter(ops.reshape(values, (batch * len(graph), height * width, 1)))
            filtered = ops.reshape(filtered, (batch, len(graph), height * width))
            sums = ops.matmul(ops.transpose(filtered, (0, 2, 1)), to_targets * weights)
            return ops.reshape(sums, (batch, height, width, parts))

        constant = send(ops.ones_like(evidence.heatmaps), biases) if self.per_cell else None
        return Messages(constant, lambda beliefs: send(beliefs, couplings))

    def get_config(self) -> dict[str, Any]:
        config = {"width": self.width, "trainable_shape": self.trainable_shape}
        return {**super().get_config(), **config}
