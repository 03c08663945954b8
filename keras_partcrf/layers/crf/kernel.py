"""What all kernels share: their pairs and their compatibilities."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from keras_partcrf.geometry import Tensor
from keras_partcrf.layers.crf.arguments import check_alongside
from keras_partcrf.layers.crf.graph import Graph, Pair, check_pairs, pairs_config
from keras_partcrf.layers.crf.grid import Grid

# Adam moves any weight by about its rate a step. These gains turn a weight of 1 into a change of
# a few logits. The bias has the smaller one because every pair's bias pulls the same way.
COUPLING_GAIN = 8.0
BIAS_GAIN = 0.5


class Evidence(NamedTuple):
    """The layer's inputs, in float32, and its `map_size`."""

    heatmaps: Tensor
    guide: Tensor | None
    displacements: Tensor | None
    map_size: int | None = None

    @property
    def grid(self) -> Grid:
        _, height, width, _ = ops.shape(self.heatmaps)
        return Grid(height, width, self.map_size)

    def maps(self, name: str, channels: Sequence[int]) -> Tensor:
        """The input `name`, which must match the heatmaps and have one of these channel counts."""
        maps = getattr(self, name)
        shape = None if maps is None else maps.shape
        check_alongside(name, shape, "heatmaps", self.heatmaps.shape, channels)
        return maps


class Messages(NamedTuple):
    """A kernel's share of Eq. 5, summed over sources.

    Attributes:
        constant: b (K * 1), which is the same in every iteration. None without biases.
        send: Takes the beliefs Q, [B,H,W,P], to a (K * Q).
    """

    constant: Tensor | None
    send: Callable[[Tensor], Tensor]

    def times(self, factor: Tensor) -> Messages:
        return Messages(self.constant * factor, lambda beliefs: self.send(beliefs) * factor)


class Kernel(keras.layers.Layer):
    """The base of `MeanFieldPartCRF`'s kernels. A kernel belongs to one layer, which calls it.

    With binary labels, a 2 x 2 compatibility mu and its weight w act through two numbers alone:
    the coupling a = -w (mu11 - mu10 - mu01 + mu00) and the bias b = -w (mu10 - mu00). Each of the
    N directed pairs has both for each of its K components. They start at zero. Softmax beliefs
    have no label for "off", and so no biases.

    Args:
        pairs: Pairs of part indices, joined in both directions. By default, the layer's.
    """

    components = 1

    def __init__(self, pairs: Iterable[Sequence[int]] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.pairs = None if pairs is None else check_pairs("pairs", pairs)
        self.uses_op = True

    @property
    def uses_op(self) -> bool:
        """Whether this kernel runs on the compiled permutohedral op."""
        return not self.supports_jit

    @uses_op.setter
    def uses_op(self, value: bool) -> None:
        # XLA cannot compile the op, and Keras asks every layer before it turns XLA on.
        self.supports_jit = not value

    @property
    def directed_pairs(self) -> list[Pair]:
        """The (source, target) of each of the N pairs in use."""
        return self.graph.pairs

    def connect(self, graph: Graph, side: int, per_cell: bool) -> None:
        """Creates the weights.

        Args:
            graph: The pairs.
            side: About how many cells high the maps are.
            per_cell: Whether the layer has a sigmoid belief for each cell.
        """
        if hasattr(self, "graph"):
            raise ValueError(f"`kernels` holds {self.name!r}, which is already in a layer.")
        self.whole_graph = self.graph = graph
        self.coupling = self._add("coupling", np.zeros((graph.num_shared_rows, self.components)))
        self.per_cell = per_cell
        if per_cell:
            # Even one symmetric energy has a bias for each direction: mu10 and mu01 may differ.
            self.bias = self._add("bias", np.zeros((len(graph), self.components)))
        self._add_shape_weights(side)
        self.built = True

    def prepare(self, evidence: Evidence, training: bool | None) -> Messages:
        """Does the work that all iterations share."""
        raise NotImplementedError

    def _add_shape_weights(self, side: int) -> None:
        raise NotImplementedError

    def _areas(self, *shape: Tensor) -> Tensor:
        """How many cells send, given the weights that `_add_shape_weights` made."""
        raise NotImplementedError

    def compatibilities(self) -> tuple[Tensor, Tensor]:
        """The couplings a and biases b, each [N,K]."""
        couplings, biases, _ = self._parameters(*self.weights)
        return couplings, ops.zeros_like(couplings) if biases is None else biases

    def _parameters(
        self, coupling: Tensor, *rest: Tensor
    ) -> tuple[Tensor, Tensor | None, Sequence[Tensor]]:
        """Takes the kernel's weights, in order, to a, b and the weights of its shapes."""
        if not self.per_cell:
            # Beliefs sum to at most 1, however many cells they cover, so there is no area.
            return self._shared(coupling) * COUPLING_GAIN, None, rest
        bias, *shape = rest
        areas = self._areas(*shape)
        biases = ops.take(bias, self.graph.rows, axis=0) * BIAS_GAIN / areas
        return self._shared(coupling) * COUPLING_GAIN / areas, biases, shape

    def set_compatibilities(self, couplings: Any, biases: Any = 0.0) -> None:
        """Sets a and b, each [N,K] or broadcast to it. Set the kernel's widths first."""
        areas: Any = 1.0
        if self.per_cell:
            areas = to_numpy(self._areas(*self._parameters(*self.weights)[2]))
            assign_rows(self.bias, self.graph.rows, biases * areas / BIAS_GAIN)
        elif np.any(biases):
            raise ValueError(f'`biases` need a layer with `beliefs="sigmoid"`. Received: {biases}')
        assign_rows(self.coupling, self.graph.shared_rows, couplings * areas / COUPLING_GAIN)

    def influence(self) -> np.ndarray:
        """[P,P]: the sum of |a| over components, from each source (row) to each target."""
        if not len(self.graph):
            return np.zeros(self.graph.table().shape, "float32")
        strengths = ops.sum(ops.abs(self.compatibilities()[0]), axis=1)
        return to_numpy(by_source_and_target(strengths, self.graph))

    def keep_only(self, pairs: Iterable[Pair]) -> None:
        """Uses only these directed pairs from now on, and zeroes the others' compatibilities."""
        self.graph = graph = self.whole_graph.restrict(pairs)
        unused = np.setdiff1d(self.whole_graph.shared_rows, graph.shared_rows)
        assign_rows(self.coupling, unused, 0)
        if self.per_cell:
            self._hand_over_biases()

    def _hand_over_biases(self) -> None:
        graph, biases = self.graph, to_numpy(self.bias)
        dropped = np.setdiff1d(self.whole_graph.rows, graph.rows)
        # Away from the border a bias is a constant offset, so any pair that stays can carry it.
        offsets = np.bincount(
            self.whole_graph.targets[dropped], biases[dropped].sum(axis=1), graph.num_parts
        )
        carriers = np.bincount(graph.targets)[graph.targets] * self.components
        biases[graph.rows] += (offsets[graph.targets] / carriers)[:, None]
        biases[dropped] = 0
        self.bias.assign(biases)

    def _add(self, name: str, value: np.ndarray, trainable: bool = True) -> keras.Variable:
        return self.add_weight(
            name=name,
            shape=value.shape,
            initializer=lambda shape, dtype: ops.convert_to_tensor(value.astype("float32")),
            dtype="float32",
            autocast=False,
            trainable=trainable,
        )

    def _shared(self, weight: Tensor) -> Tensor:
        return ops.take(weight, self.graph.shared_rows, axis=0)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "pairs": pairs_config(self.pairs)}


def by_source_and_target(values: Tensor, graph: Graph) -> Tensor:
    """Spreads [N,...] over [P,P,...], with zeros where there is no pair."""
    padded = ops.concatenate([values, ops.zeros_like(values[:1])])
    return ops.take(padded, graph.table(), axis=0)


def assign_rows(weight: keras.Variable, rows: np.ndarray, values: Any) -> None:
    updated = to_numpy(weight)
    updated[rows] = values
    weight.assign(updated)


def to_numpy(tensor: Tensor) -> np.ndarray:
    return ops.convert_to_numpy(tensor).copy()
