"""The Gaussians of Eq. 4, by their principal axes."""

from __future__ import annotations

import math
from typing import NamedTuple

from keras import ops

from keras_partcrf.geometry import Tensor


class Gaussians(NamedTuple):
    """Gaussians of peak 1 over the displacement, target minus source, in cells.

    Attributes:
        means: [N,K,2], x and y.
        widths: [N,K,2], the standard deviations along the two principal axes.
        angles: [N,K], from the x axis to the first principal axis.
    """

    means: Tensor
    widths: Tensor
    angles: Tensor

    def areas(self) -> Tensor:
        """[N,K]: each Gaussian's integral."""
        return 2 * math.pi * self.widths[..., 0] * self.widths[..., 1]

    def covariances(self) -> Tensor:
        """[N,K,2,2]: Sigma."""
        scaled = self._axes() * self.widths[..., None, :]
        return ops.matmul(scaled, ops.swapaxes(scaled, -1, -2))

    def whitening(self) -> Tensor:
        """[N,K,2,2]: the matrix W for which Eq. 4 is exp(-|(d - mean) W|^2 / 2)."""
        return self._axes() / self.widths[..., None, :]

    def _axes(self) -> Tensor:
        cos, sin = ops.cos(self.angles), ops.sin(self.angles)
        return ops.stack([ops.stack([cos, -sin], -1), ops.stack([sin, cos], -1)], -2)
