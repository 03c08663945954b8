"""Filtering on the compiled permutohedral op, which is imported only here and only when used."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_partcrf.geometry import Tensor
from keras_partcrf.layers.crf.gaussians import Gaussians
from keras_partcrf.layers.crf.graph import Graph
from keras_partcrf.layers.crf.grid import Grid
from keras_partcrf.layers.crf.kernel import Messages


def build_lattice(features: Tensor, queries: Tensor | None = None) -> Any:
    if (backend := keras.backend.backend()) != "tensorflow":
        raise RuntimeError(
            "`DenseCRF` and kernels on the lattice need Keras's TensorFlow backend, "
            f"not {backend!r}. "
            'Only `PositionKernel(filtering="spectral")` runs on the others.'
        )
    from keras_partcrf.ops import Lattice

    return Lattice(features, queries)


def normalized_lattice(features: Tensor, weight: Tensor) -> Any:
    """A lattice that filters with w D K D, where D holds the inverse roots of K's row sums."""
    lattice = build_lattice(features)
    scales = ops.rsqrt(lattice.filter(ops.ones_like(features[..., :1])))
    # A filter is linear in its barycentric weights. Scaling those once spares each later filter
    # two passes over all its channels.
    corners, barycentric, _, _, *rest = lattice.tensors
    barycentric *= scales
    lattice.tensors = (corners, barycentric, corners, weight * barycentric, *rest)
    return lattice


def position_messages(
    grid: Grid,
    graph: Graph,
    gaussians: Gaussians,
    couplings: Tensor,
    biases: Tensor | None,
) -> Messages:
    """Eq. 4 with a lattice for each Gaussian. All images share it, so they are its channels."""
    height, width = grid.height, grid.width
    components = gaussians.angles.shape[1]
    whitening = ops.reshape(gaussians.whitening(), (-1, 2, 2))
    features = ops.matmul(grid.positions(), whitening)
    shifts = ops.matmul(ops.reshape(gaussians.means, (-1, 1, 2)), whitening)
    lattice = build_lattice(features, features - shifts)
    sources, targets = graph.sources.repeat(components), graph.targets.repeat(components)

    def send(maps: Tensor, sources: np.ndarray, weights: Tensor) -> Tensor:
        batch, _, _, parts = ops.shape(maps)
        values = ops.reshape(ops.transpose(maps, (3, 1, 2, 0)), (parts, height * width, batch))
        weights = ops.reshape(weights, (-1,))
        sums = lattice.filter_pairs(values, sources, targets, weights, graph.num_parts)
        return ops.transpose(
            ops.reshape(sums, (graph.num_parts, height, width, batch)), (3, 1, 2, 0)
        )

    constant = None
    if biases is not None:
        constant = send(ops.ones((1, height, width, 1), "float32"), np.zeros_like(sources), biases)
    return Messages(constant, lambda beliefs: send(beliefs, sources, couplings))
