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
"""Cells that a mean near zero moves when its weight moves by 1, at a `shape_gain` of 1."""

_BOUNDS = ("min_width", "max_width", "max_shift")
SPECTRAL_BOUNDS_PER_SIDE = (2.5 / 32, 6 / 32, 12 / 32)
LATTICE_BOUNDS = (2.5, 16.0, 48.0)


@keras.saving.register_keras_serializable(package="keras_partcrf")
class PositionKernel(Kernel):
    """A mixture of Gaussians over the displacement between two parts (Eq. 4).

    Lengths are in cells of the heatmaps. The spectral way's cost grows with
    `((map size + max_shift + 4 max_width) / min_width) ** 2`, so its default bounds are in
    proportion to the maps, and are set when the layer is built. The lattice's cost does not.

    Args:
        components: Gaussians for each pair.
        filtering: `"spectral"` for stock ops, or `"lattice"` for the compiled op.
        trainable_shape: Whether means and covariances are trained.
        min_width: The least standard deviation in any direction. By default 2.5 for each 32 cells
            of the maps' height the spectral way, and 2.5 on the lattice.
        max_width: The greatest. By default 6 for each 32 cells, or 16 on the lattice.
        max_shift: The greatest mean along x or y. By default 12 for each 32 cells, or 48.
        pairs: Pairs of part indices, joined in both directions. By default, the layer's.
        precise: Whether the spectral way keeps within 0.1% of a Gaussian's peak, and not 5%. That
            takes twice the time.
        shape_gain: How fast the means and covariances learn, for a given learning rate.

    Example:
        >>> paper = PositionKernel(components=1, filtering="lattice", trainable_shape=False)
    """

    def __init__(
        self,
        components: int = 4,
        filtering: str = "spectral",
        trainable_shape: bool = True,
        min_width: float | None = None,
        max_width: float | None = None,
        max_shift: float | None = None,
        pairs: Iterable[Sequence[int]] | None = None,
        precise: bool = False,
        shape_gain: float = 4.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(pairs, **kwargs)
        self.components = check_count("components", components)
        self.filtering = filtering
        self.trainable_shape = trainable_shape
        bounds: list[Any] = [
            None if bound is None else check_positive(name, bound)
            for name, bound in zip(_BOUNDS, (min_width, max_width, max_shift), strict=True)
        ]
        self.min_width, self.max_width, self.max_shift = bounds
        if min_width and max_width and max_width <= min_width:
            raise ValueError(
                f"`max_width` must be above `min_width`, {min_width}. Received: {max_width}"
            )
        self.precise = precise
        self.shape_gain = check_positive("shape_gain", shape_gain)
        self._cache = WeightCache()

    @property
    def filtering(self) -> str:
        return self._filtering

    @filtering.setter
    def filtering(self, value: str) -> None:
        self._filtering = check_choice("filtering", value, FILTERINGS)
        self.uses_op = value == "lattice"

    def _add_shape_weights(self, side: int) -> None:
        narrowest, widest, farthest = (
            LATTICE_BOUNDS if self.uses_op else [side * x for x in SPECTRAL_BOUNDS_PER_SIDE]
        )
        # A default width gives way to the other one, if that was chosen.
        narrowest = self.min_width or min(narrowest, (self.max_width or math.inf) / 2)
        widest = self.max_width or max(widest, 2 * narrowest)
        self.min_width, self.max_width = narrowest, widest
        self.max_shift = self.max_shift or farthest

        shape = (self.graph.num_shared_rows, self.components)
        # Components start on a ring: were they alike, they would get the same gradient for ever.
        turns = 2 * np.pi * np.arange(self.components) / self.components
        radius = min(math.sqrt(self.min_width * self.max_width), self.max_shift / 2)
        ring = np.stack([np.cos(turns), np.sin(turns)], axis=-1) * radius * (self.components > 1)

        def add(name: str, value: np.ndarray) -> keras.Variable:
            return self._add(name, value / self.shape_gain, self.trainable_shape)

        self.mean = add("mean", np.broadcast_to(ring / MEAN_GAIN, (*shape, 2)))
        self.width = add("width", np.zeros((*shape, 2)))
        self.angle = add("angle", np.broadcast_to(turns, shape))

    def gaussians(self) -> Gaussians:
        """The shapes of the N directed pairs' K components."""
        return self._gaussians(self.mean, self.width, self.angle)

    def _gaussians(self, *shape: Tensor) -> Gaussians:
        """Squashes free weights into the bounds."""
        mean, width, angle = (self._shared(weight) * self.shape_gain for weight in shape)
        means = self.max_shift * ops.tanh(mean * (MEAN_GAIN / self.max_shift))
        middle, half_range = self._log_widths()
        widths = ops.exp(middle + half_range * ops.tanh(width))
        return Gaussians(means * self.graph.signs[:, None, None], widths, angle)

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

        mean = unsquash(means[given] / self.max_shift) * (self.max_shift / MEAN_GAIN)
        width = unsquash((log_widths - middle) / half_range)
        angle = np.arctan2(axes[..., 1, 0], axes[..., 0, 0])
        for weight, values in (self.mean, mean), (self.width, width), (self.angle, angle):
            assign_rows(weight, self.graph.shared_rows[given], values / self.shape_gain)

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

    def _areas(self, *shape: Tensor) -> Tensor:
        return self._gaussians(*shape).areas()

    def prepare(self, evidence: Evidence, training: bool | None) -> Messages:
        grid, graph, weights = evidence.grid, self.graph, self.weights

        def parameters(*weights: Tensor) -> tuple[Gaussians, Tensor, Tensor | None]:
            couplings, biases, shape = self._parameters(*weights)
            return self._gaussians(*shape), couplings, biases

        if self.uses_op:
            return lattice.position_messages(grid, graph, *parameters(*weights))

        def basis() -> spectral.FourierBasis:
            tail, cutoff = spectral.PRECISE if self.precise else spectral.QUICK
            return spectral.FourierBasis(grid, cutoff / self.min_width, self.reach(tail))

        def terms(*weights: Tensor) -> list[Tensor]:
            return spectral.spectral_terms(basis(), graph, *parameters(*weights))

        if training or not (isinstance(grid.height, int) and isinstance(grid.width, int)):
            spectra, *constant = terms(*weights)
        else:
            spectra, *constant = self._cache.get(terms, weights, key=(grid, graph))
        convolve = basis().convolve
        return Messages(
            constant[0] if constant else None, lambda beliefs: convolve(beliefs, spectra)
        )

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "components": self.components,
            "filtering": self.filtering,
            "trainable_shape": self.trainable_shape,
            "min_width": self.min_width,
            "max_width": self.max_width,
            "max_shift": self.max_shift,
            "precise": self.precise,
            "shape_gain": self.shape_gain,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> PositionKernel:
        # What a kernel saved in format 1 computed.
        return cls(**{"precise": True, "shape_gain": 1.0, **config})
