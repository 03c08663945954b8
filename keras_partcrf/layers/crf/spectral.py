"""Filtering by position as a product of spectra, in real matrix products alone.

A Gaussian repeated with a long enough period is a short Fourier series whose terms have a closed
form. Real maps need only the half of them with a vertical frequency of 0 or more: F = Fy Fx terms.
A spectrum is kept as two real halves, `even - i odd`.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from keras import ops

from keras_partcrf.geometry import Tensor
from keras_partcrf.layers.crf.gaussians import Gaussians
from keras_partcrf.layers.crf.graph import Graph
from keras_partcrf.layers.crf.grid import Grid, count
from keras_partcrf.layers.crf.kernel import by_source_and_target


class Truncation(NamedTuple):
    """Where a Gaussian and its series are cut off.

    Attributes:
        tail: Widths from its mean at which its repeat may begin.
        cutoff: The highest frequency times the narrowest width.
    """

    tail: float
    cutoff: float


PRECISE = Truncation(4.0, 3.6)
"""Errors of at most 3e-4 and 7e-4 of the peak."""

QUICK = Truncation(2.5, 2.8)
"""Errors of at most 4.4% and 1.5% of the peak, with half the frequencies."""

# (real + i imaginary) (even - i odd), from: real even, real odd, imaginary even, imaginary odd.
_COMPLEX_PRODUCT = np.array([[1, 0, 0, 1], [0, -1, 1, 0]], "float32")


class FourierBasis:
    """The frequencies that maps of one size need, and the matrices that transform to and fro.

    Args:
        grid: The maps' cells.
        top: The highest frequency.
        reach: The displacement along an axis past which every Gaussian is negligible.
    """

    def __init__(self, grid: Grid, top: float, reach: float) -> None:
        self.height, self.width = height, width = grid.height, grid.width
        y_step, y_top = _frequency_range(grid.span(height) + reach, top)
        x_step, x_top = _frequency_range(grid.span(width) + reach, top)
        self.rows, self.columns = y_top + 1, 2 * x_top + 1
        self.y_frequencies = count(self.rows) * y_step
        self.x_frequencies = (count(self.columns) - ops.cast(x_top, "float32")) * x_step

        y_phases = self.y_frequencies[:, None] * grid.along(height)
        x_phases = self.x_frequencies[:, None] * grid.along(width)
        along_y = ops.stack([ops.cos(y_phases), -ops.sin(y_phases)], axis=1)
        # Each row but the first also stands for its conjugate, which is left out.
        scale = ops.minimum(count(self.rows) + 1, 2) * (y_step * x_step / (2 * math.pi) ** 2)
        self.along_y = ops.reshape(along_y, (-1, height))
        self.back_along_y = ops.transpose(ops.reshape(along_y * scale[:, None, None], (-1, height)))
        # exp(-i phase) as a real matrix, from all real parts and then all imaginary ones to the
        # two in turn. Its transpose is its conjugate's.
        cos, sin = ops.cos(x_phases), ops.sin(x_phases)
        self.along_x = ops.reshape(ops.concatenate([cos, sin, -sin, cos], axis=1), (-1, 2 * width))
        self.back_along_x = ops.transpose(self.along_x)

    def frequencies(self) -> Tensor:
        """[2,F]: x and y, in radians a cell."""
        return ops.reshape(ops.stack(ops.meshgrid(self.x_frequencies, self.y_frequencies)), (2, -1))

    def convolve(self, maps: Tensor, spectra: Tensor) -> Tensor:
        """Filters [B,H,W,S] maps with [F,S,2T] spectra and sums over S, giving [B,H,W,T]."""
        batch, sources, targets = ops.shape(maps)[0], spectra.shape[1], spectra.shape[2] // 2
        height, width, rows, columns = self.height, self.width, self.rows, self.columns

        x = ops.reshape(ops.transpose(maps, (1, 2, 0, 3)), (height, width * batch * sources))
        x = ops.reshape(ops.matmul(self.along_y, x), (rows, 2 * width, batch * sources))
        x = ops.reshape(ops.matmul(self.along_x, x), (rows * columns, 2 * batch, sources))
        x = ops.reshape(ops.matmul(x, spectra), (rows * columns * 2, batch, 2, targets))
        x = ops.reshape(ops.transpose(x, (0, 2, 1, 3)), (rows * columns, 4, batch * targets))
        x = ops.reshape(ops.matmul(_COMPLEX_PRODUCT, x), (rows, 2 * columns, batch * targets))
        x = ops.reshape(ops.matmul(self.back_along_x, x), (2 * rows, width * batch * targets))
        x = ops.reshape(ops.matmul(self.back_along_y, x), (height, width, batch, targets))
        return ops.transpose(x, (2, 0, 1, 3))


def weighted_spectra(gaussians: Gaussians, weights: Tensor, frequencies: Tensor) -> list[Tensor]:
    """The Fourier transform of Eq. 4: area exp(-f' Sigma f / 2 - i f' mean).

    Each of the M rows of a pair's [M,K] `weights` sums its components. Each half is [N,M,F].
    """
    pairs, components = gaussians.angles.shape
    products = ops.reshape(frequencies[:, None] * frequencies[None], (4, -1))
    envelopes = ops.exp(ops.matmul(ops.reshape(-0.5 * gaussians.covariances(), (-1, 4)), products))
    phases = ops.matmul(ops.reshape(gaussians.means, (-1, 2)), frequencies)
    weights = weights * gaussians.areas()[:, None]
    return [
        ops.matmul(weights, ops.reshape(envelopes * wave(phases), (pairs, components, -1)))
        for wave in (ops.cos, ops.sin)
    ]


def spectral_terms(
    basis: FourierBasis,
    graph: Graph,
    gaussians: Gaussians,
    couplings: Tensor,
    biases: Tensor | None,
) -> list[Tensor]:
    """All that depends on the weights alone: the spectra of a K, and b (K * 1) if there is a b."""
    weights = ops.stack([couplings] if biases is None else [couplings, biases], axis=1)
    halves = weighted_spectra(gaussians, weights, basis.frequencies())
    even, odd = (ops.unstack(half, axis=1) for half in halves)

    def joined(*halves: Tensor) -> Tensor:
        return ops.transpose(ops.concatenate(halves, axis=1), (2, 0, 1))

    spectra = joined(*(by_source_and_target(half[0], graph) for half in (even, odd)))
    if biases is None:
        return [spectra]
    to_targets = ops.transpose(ops.one_hot(graph.targets, graph.num_parts, dtype="float32"))
    sums = joined(*(ops.matmul(to_targets, half[1])[None] for half in (even, odd)))
    return [spectra, basis.convolve(ops.ones((1, basis.height, basis.width, 1), "float32"), sums)]


def _frequency_range(period: Tensor, top: float) -> tuple[Tensor, Tensor]:
    """The step between an axis's frequencies, and how many steps lead to the highest."""
    step = 2 * math.pi / period
    if isinstance(step, float):
        return step, math.ceil(top / step - 0.5)
    return step, ops.cast(ops.ceil(top / step - 0.5), "int32")
