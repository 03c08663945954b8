from typing import Any

import cv2
import keras
import numpy as np
from keras import ops

from keras_partcrf.geometry import Tensor


def regridding(before: int, after: int) -> np.ndarray:
    """The [after ** 2, before ** 2] matrix that resizes a square grid, bicubically."""
    identity = np.eye(before, dtype="float32")
    along_axis = cv2.resize(identity, (before, after), interpolation=cv2.INTER_CUBIC)
    return np.kron(along_axis, along_axis)


@keras.saving.register_keras_serializable(package="keras_partcrf")
class PatchEmbedding(keras.layers.Layer):
    """Turns a picture into a vision transformer's tokens: a class token, then one for each patch.

    Args:
        width: Channels of a token.
        patch_size: The side of a patch, in pixels.
        grid: The patches to a side that have positions of their own. Pictures of another size
            get resized positions.

    Call shapes: [B, size, size, 3] to [B, 1 + (size / patch_size) ** 2, width].

    Example:
        >>> PatchEmbedding(32, patch_size=14, grid=4)(np.zeros((2, 56, 56, 3))).shape
        TensorShape([2, 17, 32])
    """

    def __init__(self, width: int, patch_size: int, grid: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.patch_size = patch_size
        self.grid = grid

    def build(self, shape: tuple[int, ...]) -> None:
        self.kernel = self.add_weight((self.patch_size**2 * shape[-1], self.width), name="kernel")
        self.class_token = self.add_weight((1, self.width), "zeros", name="class_token")
        self.positions = self.add_weight((self.grid**2, self.width), "zeros", name="positions")

    def call(self, images: Tensor) -> Tensor:
        size, grid = self.patch_size, images.shape[1] // self.patch_size
        rows = ops.reshape(images, (-1, size, grid, size * images.shape[3]))
        patches = ops.reshape(ops.transpose(rows, (0, 2, 1, 3)), (-1, self.kernel.shape[0]))
        tokens = ops.reshape(ops.matmul(patches, self.kernel), (-1, grid**2, self.width))
        positions = self.positions
        if grid != self.grid:
            positions = ops.matmul(ops.cast(regridding(self.grid, grid), tokens.dtype), positions)
        offsets = ops.concatenate([self.class_token, positions], axis=0)
        return ops.pad(tokens, ((0, 0), (1, 0), (0, 0))) + offsets

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        if shape[1] != shape[2] or shape[1] % self.patch_size:
            raise ValueError(
                f"Pictures must be square, with a side that is a multiple of {self.patch_size}. "
                f"Received: {shape[2]} x {shape[1]}"
            )
        return (shape[0], 1 + (shape[1] // self.patch_size) ** 2, self.width)

    def get_config(self) -> dict[str, Any]:
        own = {"width": self.width, "patch_size": self.patch_size, "grid": self.grid}
        return super().get_config() | own
