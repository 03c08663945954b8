from typing import Any

import keras
import numpy as np
from keras import ops

from keras_partcrf.geometry import Tensor


@keras.saving.register_keras_serializable(package="keras_partcrf")
class CentreMap(keras.layers.Layer):
    """Appends a central Gaussian, which tells a stage who the person of interest is (section 4).

    Args:
        sigma: The standard deviation, as a share of the map's height.

    Call shapes: [B, H, W, C] to [B, H, W, C + 1].

    Example:
        >>> CentreMap()(np.zeros((2, 16, 16, 8))).shape
        TensorShape([2, 16, 16, 9])
    """

    def __init__(self, sigma: float = 15 / 256, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sigma = sigma

    def call(self, features: Tensor) -> Tensor:
        height, width = features.shape[1:3]
        y, x = np.ogrid[:height, :width]
        squared = (y - (height - 1) / 2) ** 2 + (x - (width - 1) / 2) ** 2
        centre = np.exp(-0.5 * squared / (self.sigma * height) ** 2).round(8)
        centre = ops.cast(np.float32(centre[None, ..., None]), features.dtype)
        centre = ops.broadcast_to(centre, (ops.shape(features)[0], height, width, 1))
        return ops.concatenate([features, centre], axis=-1)

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (*shape[:-1], shape[-1] + 1)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"sigma": self.sigma}
