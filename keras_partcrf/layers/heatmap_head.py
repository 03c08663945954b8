from typing import Any

import keras
from keras import ops

from keras_partcrf.geometry import Tensor
from keras_partcrf.layers.sub_pixel import SubPixel


@keras.saving.register_keras_serializable(package="keras_partcrf")
class HeatmapHead(SubPixel):
    """Ends a stage with a float32 heatmap for each part.

    Args:
        filters: The number of parts.
        factor: How much finer the maps are than the features.
        sigmoid: Whether to keep the maps inside (0, 1), as the CRF's logit needs.

    Call shapes: [B, H, W, C] to [B, H * factor, W * factor, filters].

    Example:
        >>> HeatmapHead(14, factor=2)(np.zeros((2, 16, 16, 8))).shape
        TensorShape([2, 32, 32, 14])
    """

    # Maps start almost empty, as the targets are, so the first steps already go into locating.
    kernel_gain = 0.1

    def __init__(self, filters: int, factor: int = 1, sigmoid: bool = True, **kwargs: Any) -> None:
        super().__init__(filters, factor, **kwargs)
        self.sigmoid = sigmoid
        self.initial_bias = -5.0 if sigmoid else 0.0

    def call(self, features: Tensor) -> Tensor:
        maps = ops.cast(self.project(features), "float32") + self.bias
        return ops.sigmoid(maps) if self.sigmoid else maps

    def compute_output_spec(self, features: Tensor) -> keras.KerasTensor:
        return keras.KerasTensor(self.compute_output_shape(features.shape), "float32")

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"sigmoid": self.sigmoid}
