import math

import keras
from keras import ops

from keras_partcrf.geometry import Tensor


@keras.saving.register_keras_serializable(package="keras_partcrf")
class TokenGrid(keras.layers.Layer):
    """Lays a transformer's patch tokens out as a map, and drops the class token.

    Call shapes: [B, 1 + side ** 2, C] to [B, side, side, C].

    Example:
        >>> TokenGrid()(np.zeros((2, 17, 32))).shape
        TensorShape([2, 4, 4, 32])
    """

    def call(self, tokens: Tensor) -> Tensor:
        return ops.reshape(tokens[:, 1:], (-1, *self.compute_output_shape(tokens.shape)[1:]))

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        side = math.isqrt(shape[1] - 1)
        return (shape[0], side, side, shape[2])
