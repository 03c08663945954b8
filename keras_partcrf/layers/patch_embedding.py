from typing import Any

import keras
from keras import ops

from keras_partcrf.geometry import Tensor


@keras.saving.register_keras_serializable(package="keras_partcrf")
class PatchEmbedding(keras.layers.Layer):
    """Turns a picture into a vision transformer's tokens: a class token, then one for each patch.

    Args:
        width: Channels of a token.
        patch_size: The side of a patch, in pixels.

    Call shapes: [B, H, W, 3] to [B, 1 + H * W / patch_size ** 2, width].
    """

    def __init__(self, width: int, patch_size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.patch_size = patch_size

    def build(self, shape: tuple[int, ...]) -> None:
        self.kernel = self.add_weight(
            name="kernel", shape=(self.patch_size**2 * shape[-1], self.width)
        )
        self.positions = self.add_weight(
            name="positions", shape=self.compute_output_shape(shape)[1:], initializer="zeros"
        )

    def call(self, images: Tensor) -> Tensor:
        size = self.patch_size
        rows = ops.reshape(images, (-1, size, images.shape[2] // size, size * images.shape[3]))
        patches = ops.reshape(ops.transpose(rows, (0, 2, 1, 3)), (-1, self.kernel.shape[0]))
        tokens = ops.matmul(patches, self.kernel)
        tokens = ops.reshape(tokens, (-1, self.positions.shape[0] - 1, self.width))
        return ops.pad(tokens, ((0, 0), (1, 0), (0, 0))) + self.positions

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (shape[0], 1 + shape[1] * shape[2] // self.patch_size**2, self.width)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"width": self.width, "patch_size": self.patch_size}
