"""Reuses tensors that depend on weights alone, for as long as the weights stay the same."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import keras
import numpy as np

from keras_partcrf.geometry import Tensor


class WeightCache:
    """Remembers one result of a function of weights.

    A traced graph holds the result as a constant, beside the weights that gave it, and compares
    them with the live ones on every call. So it is never stale and has no state to save or export.
    If the weights change after tracing, that graph computes the result afresh on each call.
    """

    def __init__(self) -> None:
        self._key: Hashable = None
        self._weights: list[np.ndarray] = []
        self._result: list[Tensor] = []

    def get(
        self,
        function: Callable[..., Sequence[Tensor]],
        weights: Sequence[keras.Variable],
        key: Hashable,
    ) -> Sequence[Tensor]:
        """`function(*weights)`. `key` must hold everything else that the function depends on."""
        # Other backends hide the weights' values while they trace.
        if keras.backend.backend() != "tensorflow":
            return function(*weights)
        import tensorflow as tf

        values = [weight.value for weight in weights]
        if any(map(tf.is_symbolic_tensor, values)):
            return function(*weights)
        with tf.init_scope():
            self._refresh(function, [value.numpy() for value in values], key)
        known_weights, known_result = self._weights, self._result
        if not tf.executing_eagerly():
            # As arrays they become constants of the graph, and not captures to be tracked.
            known_result = [tensor.numpy() for tensor in known_result]

        @tf.custom_gradient
        def look_up(*live: Tensor) -> tuple[list[Tensor], Callable[..., Any]]:
            def gradient(*upstream: Tensor) -> list[Tensor]:
                with tf.GradientTape() as tape:
                    tape.watch(live)
                    result = list(function(*live))
                return tape.gradient(result, list(live), output_gradients=list(upstream))

            same = [tf.reduce_all(a == b) for a, b in zip(live, known_weights, strict=True)]
            result = tf.cond(
                tf.reduce_all(same),
                lambda: [tf.convert_to_tensor(tensor) for tensor in known_result],
                lambda: list(function(*live)),
            )
            return result, gradient

        return look_up(*map(tf.convert_to_tensor, values))

    def _refresh(
        self, function: Callable[..., Sequence[Tensor]], weights: list[np.ndarray], key: Hashable
    ) -> None:
        if key != self._key or not all(map(np.array_equal, weights, self._weights)):
            self._result = list(function(*map(keras.ops.convert_to_tensor, weights)))
            self._key, self._weights = key, weights
