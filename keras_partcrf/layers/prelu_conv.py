from typing import Any

import keras
from keras import ops

from keras_partcrf.geometry import Tensor
from keras_partcrf.layers.fusing import fusable


@fusable
def _biased_prelu(x: Tensor, bias: Tensor, slope: Tensor) -> Tensor:
    x = x + bias
    # Unlike a `where`, these stay inside LiteRT's fast delegate.
    return ops.relu(x) + ops.minimum(x, 0) * slope


@keras.saving.register_keras_serializable(package="keras_partcrf")
class PReLUConv(keras.layers.Layer):
    """The detector's building block (section 3.3): a convolution, then a slope for each channel.

    Args:
        filters: Output channels.
        kernel_size: The side of the kernel.
        weight_decay: Adds this multiple of the kernel to its gradient.

    Call shapes: [B, H, W, C] to [B, H, W, filters].

    Example:
        >>> PReLUConv(32, kernel_size=3)(np.zeros((2, 16, 16, 8))).shape
        TensorShape([2, 16, 16, 32])
    """

    def __init__(
        self, filters: int, kernel_size: int, weight_decay: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.filters = filters
        self.kernel_size = kernel_size
        self.weight_decay = weight_decay

    def build(self, shape: tuple[int, ...]) -> None:
        self.kernel = self.add_weight(
            name="kernel",
            shape=(self.kernel_size, self.kernel_size, shape[-1], self.filters),
            initializer="he_normal",
            regularizer=keras.regularizers.L2(self.weight_decay / 2) if self.weight_decay else None,
        )
        self.bias = self.add_weight(name="bias", shape=(self.filters,), initializer="zeros")
        self.slope = self.add_weight(
            name="slope", shape=(self.filters,), initializer=keras.initializers.Constant(0.25)
        )

    def call(self, features: Tensor, training: bool | None = None) -> Tensor:
        features = ops.conv(features, self.kernel, padding="same", data_format="channels_last")
        return _biased_prelu(features, self.bias, self.slope, fuse=training)

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (*shape[:-1], self.filters)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "filters": self.filters,
            "kernel_size": self.kernel_size,
            "weight_decay": self.weight_decay,
        }
