"""The kernel of Eq. 4, and mixtures of it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_partcrf.geometry import Tensor
from keras_partcrf.layers.crf import lattice, spectral
from keras_partcrf.layers.crf.arguments import check_choice, check_count, check_positive
from keras_partcrf.layers.crf.gaussians import Gaussians
from keras_partcrf.layers.crf.kernel import Evidence, Kernel, Messages, assign_rows, to_numpy
from keras_partcrf.layers.crf.mixture import fit_displacements
from keras_partcrf.layers.crf.weight_cache import WeightCache

FILTERINGS = ("spectral", "lattice")

MEAN_GAIN = 8.0
"""Cells that a mean near zero moves when its weight moves by 1."""


@keras.saving.register_keras_serializable(package="keras_partcrf")
class PositionKernel(Kernel):
    """A mixture of Gaussians over the displacement between two parts (Eq. 4).

    Lengths are in cells of the heatmaps. The spectral way's cost grows with
    `((map size + max_shift + 4 max_width) / min_width) ** 2`. The lattice's does not, so its
    default bounds are wider.

    Args:
        components: Gaussians for each pair.
        filtering: `"spectral"` for stock ops, or `"lattice"` for the compiled op.
        trainable_shape: Whether means and covariances are trained.
        min_width: The least standard deviation in any direction.
        max_width: The greatest. By default 6 the spectral way and 16 on the lattice.
        max_shift: The greatest mean along x or y. By default 24 or 48, likewise.
        pairs: Pairs of part indices, joined in both directions. By default, the layer's.

    Example:
        >>> paper = PositionKernel(components=1, filtering="lattice", trainable_shape=False)
    """

    def __init__(
        self,
        components: int = 4,
        filtering: str = "spectral",
        trainable_shape: bool = True,
        min_width: float = 2.5,
        max_width: float | None = None,
        max_shift: float | None = None,
        pairs: Iterable[Sequence[int]] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(pairs, **kwargs)
        self.components = check_count("components", components)
        self.filtering = filtering
        self.trainable_shape = trainable_shape
        if max_width is None:
            max_width = 16.0 if self.uses_op else 6.0
        if max_shift is None:
            max_shift = 48.0 if self.uses_op else 24.0
        self.min_width = check_positive("min_width", min_width)
        self.max_width = check_positive("max_width", max_width)
        self.max_shift = check_positive("max_shift", max_shift)
        if self.max_width <= self.min_width:
            raise ValueError(
                f"`max_width` must be above `min_width`, {min_width}. Received: {max_width}"
            )
        self._cache = WeightCache()

    @property
    def filtering(self) -> str:
        return self._filtering

    @filtering.setter
    def filtering(self, value: str) -> None:
        self._filtering = check_choice("filtering", value, FILTERINGS)
        self.uses_op = value == "lattice"

    def _add_shape_weights(self) -> None:
        shape = (self.graph.num_shared_rows, self.components)
        # Components start on a ring: were they alike, they would get the same gradient for ever.
        turns = 2 * np.pi * np.arange(self.components) / self.components
        ring = np.stack([np.cos(turns), np.sin(turns)], axis=-1) * (self.components > 1)
        self.mean = self._add("mean", np.broadcast_to(ring / 2, (*shape, 2)), self.trainable_shape)
        self.width = self._add("width", np.zeros((*shape, 2)), self.trainable_shape)
        self.angle = self._add("angle", np.broadcast_to(turns, shape), self.trainable_shape)

    def gaussians(self) -> Gaussians:
        """The shapes of the N directed pairs' K components."""
        return self._gaussians(self.mean, self.width, self.angle)

    def _gaussians(self, mean: Tensor, width: Tensor, angle: Tensor) -> Gaussians:
        """Squashes free weights into the bounds."""
        means = self.max_shift * ops.tanh(self._shared(mean) * (MEAN_GAIN / self.max_shift))
        middle, half_range = self._log_widths()
        widths = ops.exp(middle + half_range * ops.tanh(self._shared(width)))
        return Gaussians(means * self.graph.signs[:, None, None], widths, self._shared(angle))

    def _log_widths(self) -> tuple[float, float]:
        low, high = math.log(self.min_width), math.log(self.max_width)
        return (high + low) / 2, (high - low) / 2

    def set_gaussians(self, means: Any, covariances: Any, margin: float = 1e-6) -> None:
        """Sets the shapes, as far as the bounds allow. A pair with a NaN keeps the shape it has.

        Args:
            means: [N,K,2], or broadcast to it: target minus source.
            covariances: [N,K,2,2], likewise.
            margin: How far to stay inside the bounds, as a share of half their range.
        """
        shape = (len(self.graph), self.components, 2)
        means = np.broadcast_to(means, shape) * self.graph.signs[:, None, None]
        covariances = np.broadcast_to(covariances, (*shape, 2))
        given = np.isfinite(means).all(axis=(1, 2)) & np.isfinite(covariances).all(axis=(1, 2, 3))
        variances, axes = np.linalg.eigh(covariances[given])
        log_widths = np.log(np.maximum(variances, self.min_width**2)) / 2
        middle, half_range = self._log_widths()

        def unsquash(values: np.ndarray) -> np.ndarray:
            return np.arctanh(np.clip(values, margin - 1, 1 - margin))

        rows = self.graph.shared_rows[given]
        mean = unsquash(means[given] / self.max_shift) * (self.max_shift / MEAN_GAIN)
        assign_rows(self.mean, rows, mean)
        assign_rows(self.width, rows, unsquash((log_widths - middle) / half_range))
        assign_rows(self.angle, rows, np.arctan2(axes[..., 1, 0], axes[..., 0, 0]))

    def initialize_from(self, centres: np.ndarray, seed: int = 0) -> None:
        """Fits the shapes to the displacements between [N,P,2] centres."""
        graph = self.graph
        fitted = fit_displacements(centres, graph.sources, graph.targets, self.components, seed)
        # On a bound, a shape would have no gradient left.
        self.set_gaussians(*fitted, margin=0.1 if self.trainable_shape else 1e-6)

    def reach(self, widths: float) -> float:
        """The displacement along x or y that is at least so many widths beyond any mean."""
        return self.max_shift + widths * self.max_width

    def evaluate(self, displacements: np.ndarray) -> np.ndarray:
        """[N,M]: each pair's sum of a times Eq. 4, at [M,2] displacements."""
        gaussians = self.gaussians()
        offsets = displacements - to_numpy(gaussians.means)[:, :, None]
        distances = np.square(offsets @ to_numpy(gaussians.whitening())).sum(axis=-1)
        return np.einsum("nk,nkm->nm", to_numpy(self.compatibilities()[0]), np.exp(-distances / 2))

    def _areas(self) -> tuple[Tensor, Tensor]:
        areas = self.gaussians().areas()
        return areas, areas

    def _parameters(
        self, coupling: Tensor, bias: Tensor, *shape: Tensor
    ) -> tuple[Gaussians, Tensor, Tensor]:
        gaussians = self._gaussians(*shape)
        areas = gaussians.areas()
        return gaussians, *self._compatibilities(coupling, bias, areas, areas)

    def prepare(self, evidence: Evidence, training: bool | None) -> Messages:
        _, height, width, _ = ops.shape(evidence.heatmaps)
        weights = [self.coupling, self.bias, self.mean, self.width, self.angle]
        graph = self.graph
        if self.uses_op:
            return lattice.position_messages((height, width), graph, *self._parameters(*weights))

        def basis() -> spectral.FourierBasis:
            return spectral.FourierBasis(height, width, self.min_width, self.reach(spectral.TAIL))

        def terms(*weights: Tensor) -> tuple[Tensor, Tensor]:
            return spectral.spectral_terms(basis(), graph, *self._parameters(*weights))

        if training or not (isinstance(height, int) and isinstance(width, int)):
            constant, spectra = terms(*weights)
        else:
            constant, spectra = self._cache.get(terms, weights, key=(height, width, graph))
        convolve = basis().convolve
        return Messages(constant, lambda beliefs: convolve(beliefs, spectra))

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "components": self.components,
            "filtering": self.filtering,
            "trainable_shape": self.trainable_shape,
            "min_width": self.min_width,
            "max_width": self.max_width,
            "max_shift": self.max_shift,
        }
