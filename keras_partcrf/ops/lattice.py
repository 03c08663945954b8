"""The permutohedral filter, and the lattice that several filters can share."""

import tensorflow as tf
from tensorflow.types.experimental import TensorLike

from keras_partcrf.ops.library import load_library

# A query that no source reaches has a total weight of zero, and its mean is taken to be zero.
_LEAST_TOTAL_WEIGHT = 1e-9


def permutohedral_filter(
    values: TensorLike,
    features: TensorLike,
    queries: TensorLike | None = None,
    normalize: bool = False,
) -> tf.Tensor:
    """Approximates `out_i = sum_j exp(-|q_i - f_j|^2 / 2) v_j` in time linear in the points.

    Differentiable in values, features and queries. Inputs of any real type become float32.

    Args:
        values: [B, N, C].
        features: [B, N, D], with D from 1 to 16, each divided by its standard deviation.
        queries: [B, M, D], where to read the result. By default, at the features.
        normalize: Divide by the sum of the weights, which gives a weighted mean.

    Returns:
        [B, M, C].

    Raises:
        tf.errors.InvalidArgumentError: Shapes disagree, or a feature is not finite or is
            beyond 1e5.

    Example:
        >>> pixels, colours = np.ones((1, 100, 3)), np.random.rand(1, 100, 3)
        >>> permutohedral_filter(pixels, colours / 0.1, normalize=True).shape
        TensorShape([1, 100, 3])
    """
    return Lattice(features, queries).filter(values, normalize)


class Lattice:
    """The lattices of B sets of points, built once for any number of filters and their gradients.

    It holds plain tensors and never changes, so it works in `tf.function` and SavedModels and from
    many threads.

    Args:
        features: [B, N, D], with D from 1 to 16, each divided by its standard deviation.
        queries: [B, M, D], where to read the results. By default, at the features.

    Example:
        >>> lattice = Lattice(np.random.rand(1, 100, 3) / 0.1)
        >>> logits = beliefs = tf.zeros((1, 100, 2))
        >>> for _ in range(5):
        ...     beliefs = tf.nn.softmax(logits + lattice.filter(beliefs, normalize=True))
    """

    def __init__(self, features: TensorLike, queries: TensorLike | None = None) -> None:
        points = [_cast(features)] if queries is None else [_cast(features), _cast(queries)]
        self._raw_ops = load_library()
        corners, barycentric, neighbours, offsets = self._raw_ops.partcrf_build(points)
        self.tensors: tuple[tf.Tensor, ...] = (
            corners[0],
            barycentric[0],
            corners[-1],
            barycentric[-1],
            neighbours,
            offsets,
        )

    def filter(self, values: TensorLike, normalize: bool = False) -> tf.Tensor:
        """Filters values [B, N, C] into [B, M, C], as `permutohedral_filter` does."""
        values = _cast(values)
        filtered = self._raw_ops.partcrf_filter(values, *self.tensors, reverse=False)
        if not normalize:
            return filtered
        total_weight = self.filter(tf.ones_like(self.tensors[1][:, :, :1]))
        return filtered / tf.maximum(total_weight, _LEAST_TOTAL_WEIGHT)

    def filter_pairs(
        self,
        values: TensorLike,
        sources: TensorLike,
        targets: TensorLike,
        weights: TensorLike,
        num_targets: int | tf.Tensor,
    ) -> tf.Tensor:
        """Passes a message along each of B pairs, and sums the messages at their targets.

        Lattice b filters `values[sources[b]]`, and `weights[b]` times the result is added to
        `out[targets[b]]`. That is a gather, a filter and a segment sum, without their B copies of
        the maps. Differentiable in values, weights, features and queries.

        Args:
            values: [S, N, C].
            sources: [B] integers below S.
            targets: [B] integers below `num_targets`.
            weights: [B].
            num_targets: The rows of the result. One that no pair targets is zero.

        Returns:
            [num_targets, M, C].
        """
        summed = self._raw_ops.partcrf_filter_pairs(
            _cast(values),
            *self.tensors,
            _as_indices(sources),
            _as_indices(targets),
            _cast(weights),
            _as_indices(num_targets),
            reverse=False,
        )
        summed.set_shape([tf.get_static_value(num_targets), None, None])
        return summed


def _as_indices(array: TensorLike) -> tf.Tensor:
    # Saturating leaves a huge index out of range, where wrapping could make it a valid one.
    return tf.saturate_cast(tf.convert_to_tensor(array, dtype_hint=tf.int64), tf.int32)


def _cast(array: TensorLike) -> tf.Tensor:
    if isinstance(array, tf.Tensor) and array.dtype is tf.float32:
        return array  # On a small picture, tf.cast takes as long as the filter.
    return tf.cast(tf.convert_to_tensor(array), tf.float32)
