"""Runs chains of element-wise steps as one compiled loop while training on TensorFlow.

On a CPU, XLA makes a whole training step slower, because its matrix products lose to oneDNN's.
Compiling only what lies between the products gets the best of both. Inference stays on stock
ops, so an exported model needs no XLA.
"""

import functools
from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from keras_partcrf.geometry import Tensor


def fusable(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Decorates a function of tensors, adding the keyword `fuse`.

    Fused, it computes in float32 and returns the first argument's type.
    """

    @functools.wraps(function)
    def call(*tensors: Tensor, fuse: bool | None) -> Tensor:
        if fuse and keras.backend.backend() == "tensorflow":
            return _compiled(function)(*tensors)
        return function(*map(ops.convert_to_tensor, tensors))

    return call


@functools.cache
def _compiled(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    import tensorflow as tf

    def in_float32(*tensors: Tensor) -> Tensor:
        return tf.cast(function(*(tf.cast(x, tf.float32) for x in tensors)), tensors[0].dtype)

    def gradients(upstream: Tensor, *tensors: Tensor) -> Any:
        # Recomputing is cheaper than writing the intermediate values to memory.
        with tf.GradientTape() as tape:
            tape.watch(tensors)
            output = in_float32(*tensors)
        return tape.gradient(output, tensors, upstream)

    compile_ = functools.partial(
        tf.function, jit_compile=True, autograph=False, reduce_retracing=False
    )

    @tf.custom_gradient
    def fused(*tensors: Tensor) -> Any:
        forward, backward = traced(*(tf.TensorSpec.from_tensor(x, "x") for x in tensors))
        return forward(*tensors), lambda upstream: backward(upstream, *tensors)

    @functools.cache
    def traced(*_: Any) -> Any:
        # A pair for each signature: one shared pair would warn of retracing in every deep model.
        return compile_(functools.partial(in_float32)), compile_(functools.partial(gradients))

    return lambda *tensors: fused(*map(tf.convert_to_tensor, tensors))
