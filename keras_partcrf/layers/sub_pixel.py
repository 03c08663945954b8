from typing import Any

import keras
from keras import ops

from keras_partcrf.geometry import Tensor


@keras.saving.register_keras_serializable(package="keras_partcrf")
class SubPixel(keras.layers.Layer):
    """Projects each cell linearly onto a square of finer cells.

    Args:
        filters: Output channels.
        factor: The side of the square. At 1 this is a 1 x 1 convolution.

    Call shapes: [B, H, W, C] to [B, H * factor, W * factor, filters].

    Example:
        >>> SubPixel(4, factor=2)(np.zeros((2, 16, 16, 8))).shape
        TensorShape([2, 32, 32, 4])
    """

    kernel_gain = 1.0
    initial_bias = 0.0

    def __init__(self, filters: int, factor: int = 2, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.filters = filters
        self.factor = factor

    def build(self, shape: tuple[int, ...]) -> None:
        self.kernel = self.add_weight(
            name="kernel",
            shape=(shape[-1], self.factor**2, self.filters),
            initializer=keras.initializers.RandomNormal(stddev=self.kernel_gain / shape[-1] ** 0.5),
        )
        self.bias = self.add_weight(
            name="bias",
            shape=(self.filters,),
            initializer=keras.initializers.Constant(self.initial_bias),
            autocast=False,
        )

    def call(self, features: Tensor) -> Tensor:
        return self.project(features) + ops.cast(self.bias, features.dtype)

    def project(self, features: Tensor) -> Tensor:
        height, width, channels = features.shape[1:]
        cells = ops.matmul(
            ops.reshape(features, (-1, channels)), ops.reshape(self.kernel, (channels, -1))
        )
        rows = ops.reshape(cells, (-1, width, self.factor, self.factor * self.filters))
        shape = (-1, height * self.factor, width * self.factor, self.filters)
        return ops.reshape(ops.transpose(rows, (0, 2, 1, 3)), shape)

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (shape[0], shape[1] * self.factor, shape[2] * self.factor, self.filters)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"filters": self.filters, "factor": self.factor}
