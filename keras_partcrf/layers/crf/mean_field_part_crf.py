"""Mean-field inference in the part-based CRF, as a layer (Eq. 2 to 6)."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_partcrf.geometry import Tensor
from keras_partcrf.layers.crf import graph
from keras_partcrf.layers.crf.arguments import check_choice, check_count
from keras_partcrf.layers.crf.kernel import Evidence, Kernel, Messages
from keras_partcrf.layers.crf.position_kernel import FILTERINGS, PositionKernel

EPSILON = 1e-6
"""Keeps the logit of a heatmap of 0 or 1 finite, at 13.8."""

Shape = Sequence[int | None]


def unary_logits(heatmaps: Tensor) -> Tensor:
    """U = logit(V), of section 3.5."""
    return ops.log((heatmaps + EPSILON) / ((1 - heatmaps) + EPSILON))


def mean_field(heatmaps: Tensor, kernels: Sequence[Messages], iterations: int) -> Tensor:
    """Eq. 6, the recurrence over Eq. 5: Q = sigmoid(U + sum of b (K * 1) + a (K * Q))."""
    beliefs = ops.clip(heatmaps, 0.0, 1.0)
    fixed = sum((kernel.constant for kernel in kernels), unary_logits(beliefs))
    for _ in range(iterations):
        beliefs = ops.sigmoid(sum((kernel.send(beliefs) for kernel in kernels), fixed))
    return beliefs


@keras.saving.register_keras_serializable(package="keras_partcrf")
class MeanFieldPartCRF(keras.layers.Layer):
    """Makes the heatmaps of parts agree with each other. A new layer returns its input.

    Args:
        iterations: Mean-field updates.
        kernels: `PositionKernel`, `AppearanceKernel` and `DisplacementKernel` objects, whose
            messages add up. By default, one `PositionKernel()`.
        pairs: `"full"`; `"star"`, about the last part; `"tree"`, which `initialize_from` chooses
            and which is a chain until then; or pairs of part indices, joined in both directions.
        tied: Whether a pair's two directions share their couplings and shapes, as in one energy.
        self_pairs: Whether each part is also paired with itself.
        kept_pairs: The only (source, target) pairs in use. `prune` sets this.

    Call arguments:
        heatmaps: [B,H,W,P] in [0, 1].
        guide: [B,H,W,C], the features that an `AppearanceKernel` compares.
        displacements: [B,H,W,2D], the predictions that a `DisplacementKernel` follows.

    Returns:
        [B,H,W,P] in [0, 1], in float32 under every dtype policy.

    Example:
        >>> MeanFieldPartCRF(iterations=3)(np.zeros((2, 48, 48, 14))).shape
        TensorShape([2, 48, 48, 14])
    """

    def __init__(
        self,
        iterations: int = 3,
        kernels: Sequence[Kernel] | None = None,
        pairs: graph.Pairs = "full",
        tied: bool = False,
        self_pairs: bool = False,
        kept_pairs: Iterable[Sequence[int]] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.iterations = check_count("iterations", iterations)
        if kernels is None:
            kernels = [PositionKernel(trainable=self.trainable)]
        is_list = isinstance(kernels, Sequence) and len(kernels) > 0
        if not (is_list and all(isinstance(kernel, Kernel) for kernel in kernels)):
            raise ValueError(f"`kernels` must be a list of kernels. Received: {kernels!r}")
        self.kernels = list(kernels)
        self.pairs = (
            check_choice("pairs", pairs, graph.NAMED_GRAPHS)
            if isinstance(pairs, str)
            else graph.check_pairs("pairs", pairs)
        )
        self.tied = tied
        self.self_pairs = self_pairs
        self.kept_pairs = (
            None if kept_pairs is None else graph.check_pairs("kept_pairs", kept_pairs)
        )

    @property
    def uses_op(self) -> bool:
        """Whether any kernel runs on the compiled permutohedral op."""
        return any(kernel.uses_op for kernel in self.kernels)

    @property
    def position_kernels(self) -> list[PositionKernel]:
        return [kernel for kernel in self.kernels if isinstance(kernel, PositionKernel)]

    def build(self, heatmaps_shape: Shape) -> None:
        if len(heatmaps_shape) != 4 or not heatmaps_shape[-1]:
            raise ValueError(
                "`heatmaps` must be [batch, height, width, parts], with a known number of parts. "
                f"Received: shape {tuple(heatmaps_shape)}"
            )
        self.num_parts = parts = int(heatmaps_shape[-1])
        self.input_spec = keras.InputSpec(ndim=4, axes={-1: parts})
        edges = graph.list_edges(self.pairs, parts) + self._loops()
        for kernel in self.kernels:
            kernel_edges = edges if kernel.pairs is None else kernel.pairs
            kernel.connect(graph.Graph.create(parts, kernel_edges, self.tied))
        if self.kept_pairs is not None:
            self._keep_only(self.kept_pairs)
        elif self.pairs == "tree":
            self._use_tree(itertools.pairwise(range(parts)))

    def call(
        self,
        heatmaps: Tensor,
        guide: Tensor | None = None,
        displacements: Tensor | None = None,
        training: bool | None = None,
    ) -> Tensor:
        inputs = heatmaps, guide, displacements
        evidence = Evidence(*(None if x is None else ops.cast(x, "float32") for x in inputs))
        kernels = [kernel.prepare(evidence, training) for kernel in self.kernels if kernel.graph]
        return mean_field(evidence.heatmaps, kernels, self.iterations)

    def compute_output_shape(self, heatmaps_shape: Shape) -> Shape:
        return heatmaps_shape

    def compute_output_spec(self, heatmaps: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return keras.KerasTensor(heatmaps.shape, "float32")

    def initialize_from(self, centres: Any, seed: int = 0) -> None:
        """Fits the position kernels to the displacements between labelled parts.

        Args:
            centres: [N,P,2], the x and y of each part in cells, NaN where it is unlabelled. Two
                parts that are never labelled together keep the shapes that they have.
            seed: Of the mixture fit.
        """
        centres = np.asarray(centres, "float32")
        parts = self.num_parts if self.built else "parts"
        if centres.ndim != 3 or centres.shape[2] != 2 or parts not in ("parts", centres.shape[1]):
            raise ValueError(
                f"`centres` must be [people, {parts}, 2]. Received: shape {centres.shape}"
            )
        if not self.built:
            self.build((None, None, None, centres.shape[1]))
        if self.pairs == "tree":
            self._use_tree(graph.tightest_tree(centres))
        for kernel in self.position_kernels:
            kernel.initialize_from(centres, seed)

    def influence(self) -> np.ndarray:
        """[P,P]: how strongly each part (row) acts on each other (column), as in Figure 6b.

        It is the sum of |a| over kernels and components: the most that one certain cell of the
        source can move a logit of the target.
        """
        if not self.built:
            raise ValueError(f"Layer {self.name!r} has no weights yet. Call it or build it first.")
        return np.sum([kernel.influence() for kernel in self.kernels], axis=0)

    def prune(self, keep: float) -> None:
        """Drops the pairs of least influence. Compile the model again afterwards.

        Args:
            keep: The share, from 0 to 1, of the directed pairs now in use that stay.
        """
        if not 0 <= keep <= 1:
            raise ValueError(f"`keep` must be from 0 to 1. Received: {keep!r}")
        influence = self.influence()
        pairs = sorted({pair for kernel in self.kernels for pair in kernel.directed_pairs})
        strongest = sorted(pairs, key=lambda pair: -influence[pair])[: round(keep * len(pairs))]
        self._keep_only(graph.both_directions(strongest) if self.tied else strongest)

    def set_filtering(self, filtering: str) -> None:
        """Moves the position kernels to `"spectral"` or `"lattice"`. Compile again afterwards."""
        check_choice("filtering", filtering, FILTERINGS)
        for kernel in self.position_kernels:
            kernel.filtering = filtering

    def _loops(self) -> list[graph.Pair]:
        return [(part, part) for part in range(self.num_parts) if self.self_pairs]

    def _use_tree(self, edges: Iterable[graph.Pair]) -> None:
        own_edges = [pair for kernel in self.kernels for pair in kernel.pairs or ()]
        self._keep_only(graph.both_directions([*edges, *own_edges, *self._loops()]))

    def _keep_only(self, pairs: Iterable[graph.Pair]) -> None:
        self.kept_pairs = tuple(sorted(pairs))
        for kernel in self.kernels:
            kernel.keep_only(self.kept_pairs)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "iterations": self.iterations,
            "kernels": [keras.saving.serialize_keras_object(kernel) for kernel in self.kernels],
            "pairs": graph.pairs_config(self.pairs),
            "tied": self.tied,
            "self_pairs": self.self_pairs,
            "kept_pairs": graph.pairs_config(self.kept_pairs),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> MeanFieldPartCRF:
        kernels = [keras.saving.deserialize_keras_object(kernel) for kernel in config["kernels"]]
        return cls(**{**config, "kernels": kernels})
