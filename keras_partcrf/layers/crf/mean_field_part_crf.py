"""Mean-field inference in the part-based CRF, as a layer (Eq. 2 to 6)."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_partcrf.geometry import Tensor
from keras_partcrf.layers.crf import graph
from keras_partcrf.layers.crf.arguments import check_choice, check_count
from keras_partcrf.layers.crf.kernel import Evidence, Kernel
from keras_partcrf.layers.crf.mean_field import sigmoid_mean_field, softmax_mean_field
from keras_partcrf.layers.crf.position_kernel import FILTERINGS, PositionKernel

BELIEFS = ("softmax", "sigmoid")

UNARY_GAIN = 4.0
"""How far the logarithm of a unary's weight moves when its variable moves by 1."""

USUAL_SIDE = 32
"""The side of the maps that default bounds are made for, where nothing tells of a larger one."""

Shape = Sequence[int | None]


@keras.saving.register_keras_serializable(package="keras_partcrf")
class MeanFieldPartCRF(keras.layers.Layer):
    """Makes the heatmaps of parts agree with each other. A new layer returns its input.

    Args:
        iterations: Mean-field updates.
        kernels: `PositionKernel`, `AppearanceKernel` and `DisplacementKernel` objects, whose
            messages add up. By default, one `PositionKernel()`.
        pairs: `"full"`; `"star"`, about the last part; `"tree"` or `"nearest"`, which
            `initialize_from` chooses and which follow the order of the parts until then; or pairs
            of part indices, joined in both directions. `"auto"` is `"full"` for up to 40 parts and
            `"nearest"` for more.
        tied: Whether a pair's two directions share their couplings and shapes, as in one energy.
        self_pairs: Whether each part is also paired with itself.
        kept_pairs: The only (source, target) pairs in use. `prune` sets this.
        beliefs: With `"softmax"`, a map shows one part, and messages move it. With `"sigmoid"`,
            each cell is on or off by itself, as in the paper's Eq. 5, so a map may show many.
        map_size: The height of the maps in whose cells all lengths are meant. Maps of another
            height then show the same view, more finely or coarsely. By default, lengths are in
            the cells of whatever maps are given.
        mixing: With softmax beliefs, whether a part's unary also weighs the other parts' logits in
            the same cell. A left wrist can then be sought where the detector saw a right one.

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
        pairs: graph.Pairs = "auto",
        tied: bool = False,
        self_pairs: bool = False,
        kept_pairs: Iterable[Sequence[int]] | None = None,
        beliefs: str = "softmax",
        map_size: int | None = None,
        mixing: bool = True,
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
        self.beliefs = check_choice("beliefs", beliefs, BELIEFS)
        self.map_size = None if map_size is None else check_count("map_size", map_size)
        self.mixing = mixing and beliefs == "softmax"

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
        edges = graph.list_edges(self._layout, parts) + self._loops()
        side = self.map_size or heatmaps_shape[1] or USUAL_SIDE
        for kernel in self.kernels:
            pairs = graph.Graph.create(
                parts, edges if kernel.pairs is None else kernel.pairs, self.tied
            )
            kernel.connect(pairs, side, per_cell=self.beliefs == "sigmoid")
        if self.beliefs == "softmax":
            self.unary = self._add_zeros("unary", parts)
        if self.mixing:
            self.cross_unary = self._add_zeros("cross_unary", parts, parts)
        if self.kept_pairs is not None:
            self._keep_only(self.kept_pairs)
        elif self._layout in graph.FITTED_GRAPHS:
            self._fit_graph(np.abs(np.arange(parts)[:, None] - np.arange(parts)))

    def call(
        self,
        heatmaps: Tensor,
        guide: Tensor | None = None,
        displacements: Tensor | None = None,
        training: bool | None = None,
    ) -> Tensor:
        heatmaps, guide, displacements = (
            None if x is None else ops.cast(x, "float32") for x in (heatmaps, guide, displacements)
        )
        heatmaps = ops.clip(heatmaps, 0.0, 1.0)
        evidence = Evidence(heatmaps, guide, displacements, self.map_size)
        kernels = [kernel.prepare(evidence, training) for kernel in self.kernels if kernel.graph]
        if self.beliefs == "softmax":
            return softmax_mean_field(heatmaps, kernels, self.iterations, self._weigh)
        if self.map_size:
            # A sum over cells stands for an integral over the view.
            kernels = [kernel.times(evidence.grid.cell_size**2) for kernel in kernels]
        return sigmoid_mean_field(heatmaps, kernels, self.iterations)

    def _add_zeros(self, name: str, *shape: int) -> keras.Variable:
        return self.add_weight(shape, "zeros", "float32", autocast=False, name=name)

    def _weigh(self, logits: Tensor) -> Tensor:
        own = ops.exp(UNARY_GAIN * self.unary) * logits
        return own + ops.matmul(logits, self.cross_unary) if self.mixing else own

    def compute_output_shape(self, heatmaps_shape: Shape) -> Shape:
        return heatmaps_shape

    def compute_output_spec(self, heatmaps: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return keras.KerasTensor(heatmaps.shape, "float32")

    def initialize_from(self, centres: Any, seed: int = 0) -> None:
        """Fits the position kernels to the displacements between labelled parts.

        Args:
            centres: [N,P,2], the x and y of each part in cells (of `map_size`, if that is set), NaN
                where it is unlabelled. Two parts that are never labelled together keep the shapes
                that they have.
            seed: Of the mixture fit.
        """
        centres = np.asarray(centres, "float32")
        parts = self.num_parts if self.built else "parts"
        if centres.ndim != 3 or centres.shape[2] != 2 or parts not in ("parts", centres.shape[1]):
            raise ValueError(
                f"`centres` must be [people, {parts}, 2]. Received: shape {centres.shape}"
            )
        if not self.built:
            # Subjects lie about the middle of their maps.
            known = centres[np.isfinite(centres)]
            side = max(round(2 * np.median(known)) if known.size else 0, USUAL_SIDE)
            self.build((None, side, side, centres.shape[1]))
        if self._layout in graph.FITTED_GRAPHS:
            self._fit_graph(graph.displacement_variances(centres))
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

    @property
    def _layout(self) -> str | Sequence[graph.Pair]:
        if self.pairs == "auto":
            return "full" if self.num_parts <= graph.MOST_PARTS_IN_FULL else "nearest"
        return self.pairs

    def _loops(self) -> list[graph.Pair]:
        return [(part, part) for part in range(self.num_parts) if self.self_pairs]

    def _fit_graph(self, distances: np.ndarray) -> None:
        edges = graph.FITTED_GRAPHS[str(self._layout)](distances)
        own_edges = [pair for kernel in self.kernels for pair in kernel.pairs or ()]
        self._keep_only(graph.both_directions([*edges, *own_edges, *self._loops()]))

    def _keep_only(self, pairs: Iterable[graph.Pair]) -> None:
        self.kept_pairs = tuple(sorted(pairs))
        for kernel in self.kernels:
            kernel.keep_only(self.kept_pairs)

    def save_own_variables(self, store: Any) -> None:
        super().save_own_variables(store)
        # A file of weights alone has no config, and they mean nothing on another graph.
        if self.kept_pairs is not None:
            store["kept_pairs"] = np.array(self.kept_pairs, "int32").reshape(-1, 2)

    def load_own_variables(self, store: Any) -> None:
        arrays = {name: store[name] for name in list(store.keys())}
        if "kept_pairs" in arrays:
            self._keep_only(graph.check_pairs("kept_pairs", np.array(arrays.pop("kept_pairs"))))
        super().load_own_variables(arrays)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "iterations": self.iterations,
            "kernels": [keras.saving.serialize_keras_object(kernel) for kernel in self.kernels],
            "pairs": graph.pairs_config(self.pairs),
            "tied": self.tied,
            "self_pairs": self.self_pairs,
            "kept_pairs": graph.pairs_config(self.kept_pairs),
            "beliefs": self.beliefs,
            "map_size": self.map_size,
            "mixing": self.mixing,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> MeanFieldPartCRF:
        kernels = [keras.saving.deserialize_keras_object(kernel) for kernel in config["kernels"]]
        # A file that lacks these settings has Eq. 5, or unaries that do not mix.
        return cls(**{"beliefs": "sigmoid", "mixing": False, **config, "kernels": kernels})
