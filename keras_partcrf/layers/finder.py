from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_partcrf.geometry import Tensor
from keras_partcrf.layers.decoding import take_from_rows
from keras_partcrf.layers.prelu_conv import PReLUConv
from keras_partcrf.layers.sub_pixel import SubPixel
from keras_partcrf.layers.token_grid import TokenGrid
from keras_partcrf.poses import MOST_SUBJECTS
from keras_partcrf.spec import FINDER

_LEVELS = 3
_INITIAL_LOGIT = -5.0
_INITIAL_REACH = 0.08  # From a cell to a side of its box, as a share of the view.
_BOX_GAIN = 0.25  # Slows the distances down, as their exponential would overshoot.


def cell_centres(height: int, width: int) -> np.ndarray:
    """[height, width, 2] x and y, as shares of the view."""
    x, y = np.meshgrid((np.arange(width) + 0.5) / width, (np.arange(height) + 0.5) / height)
    return np.stack([x, y], axis=-1).astype("float32")


@keras.saving.register_keras_serializable(package="keras_partcrf")
class Finder(keras.layers.Layer):
    """A detection head: from a trunk's features of a whole image to a box and score at each cell.

    Args:
        sources: The names of the trunk's layers whose outputs it takes.
        width: Channels of its convolutions.

    Call shapes: a list of [B, 1 + side ** 2, C] tokens or of [B, 2 * side, 2 * side, C] maps, to
    [B, 2 * side, 2 * side, 5]: how near the cell is to a subject's centre, and that subject's left,
    top, right and bottom, as shares of the view.

    Example:
        >>> Finder.boxes(Finder(["neck"])([np.zeros((1, 16, 16, 8))])).shape
        TensorShape([1, 100, 5])
    """

    def __init__(
        self, sources: Sequence[str], width: int = 128, name: str = FINDER, **kwargs: Any
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.sources = tuple(sources)
        self.width = width
        self.grid = TokenGrid(name="grid")
        self.norms = [
            keras.layers.LayerNormalization(epsilon=1e-6, name=f"norm{index}")
            for index in range(len(sources))
        ]
        self.entry = PReLUConv(width, 1, name="entry")
        self.down = [PReLUConv(width, 3, name=f"down{level}") for level in range(_LEVELS)]
        self.back = [PReLUConv(width, 3, name=f"back{level}") for level in range(_LEVELS)]
        self.up = SubPixel(width // 2, name="up")
        self.fine = PReLUConv(width // 2, 3, name="fine")
        self.out = SubPixel(5, 1, name="out")
        self.out.kernel_gain = 0.1

    def build(self, shapes: Sequence[Sequence[int | None]]) -> None:
        self.shapes = tuple(map(tuple, shapes))
        for norm, shape in zip(self.norms, shapes, strict=True):
            norm.build((None, None, None, shape[-1]))
        channels = sum(shape[-1] or 0 for shape in shapes)
        stack: list[Any] = [self.entry, *self.down, *self.back, self.up, self.fine, self.out]
        for layer in stack:
            layer.build((None, None, None, channels))
            channels = layer.filters

    def call(self, features: list[Tensor], training: bool | None = None) -> Tensor:
        grids = [self.grid(x) if len(x.shape) == 3 else ops.average_pool(x, 2, 2) for x in features]
        x = ops.concatenate([norm(x) for norm, x in zip(self.norms, grids, strict=True)], axis=-1)
        x = self._with_context(self.entry(x, training=training), 0, training)
        x = ops.cast(self.out(self.fine(self.up(x), training=training)), "float32")
        reaches = ops.exp(ops.minimum(x[..., 1:] * _BOX_GAIN, 4.0))
        corners = reaches * np.array([-1, -1, 1, 1], "float32") * _INITIAL_REACH
        corners += np.tile(cell_centres(*x.shape[1:3]), 2)
        return ops.concatenate([ops.sigmoid(x[..., :1] + _INITIAL_LOGIT), corners], axis=-1)

    def _with_context(self, x: Tensor, level: int, training: bool | None) -> Tensor:
        """A small U-Net, through which the middle of a large subject sees its edges."""
        x = x + 0.5 * self.down[level](x, training=training)
        if level + 1 < _LEVELS:
            side = x.shape[1]
            wider = self._with_context(ops.average_pool(x, 2, 2, "same"), level + 1, training)
            wider = ops.repeat(ops.repeat(wider, 2, axis=1), 2, axis=2)
            x = 0.7 * (x + wider[:, :side, :side])
        return x + 0.5 * self.back[level](x, training=training)

    def compute_output_spec(self, features: list[Tensor], **kwargs: Any) -> keras.KerasTensor:
        shape = features[0].shape
        side = 2 * (self.grid.compute_output_shape(shape)[1] if len(shape) == 3 else shape[1] // 2)
        return keras.KerasTensor((shape[0], side, side, 5), "float32")

    @staticmethod
    def boxes(maps: Tensor) -> Tensor:
        """The peaks of the layer's output, best first: [B, K, 5] of a score and the four sides."""
        nearness, corners = maps[..., :1], maps[..., 1:]
        peaks = ops.where(nearness >= ops.max_pool(nearness, 3, 1, "same"), nearness, 0.0)
        # A peak's neighbours vote on its box.
        votes = ops.square(nearness) + 1e-9
        corners = ops.average_pool(votes * corners, 3, 1, "same")
        corners /= ops.average_pool(votes, 3, 1, "same")
        cells = maps.shape[1] * maps.shape[2]
        scores, best = ops.top_k(ops.reshape(peaks, (-1, cells)), min(MOST_SUBJECTS, cells))
        chosen = take_from_rows(ops.reshape(corners, (-1, cells, 4)), best)
        return ops.concatenate([scores[..., None], chosen], axis=-1)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"sources": list(self.sources), "width": self.width}

    def get_build_config(self) -> dict[str, Any]:
        return {"shapes": self.shapes}

    def build_from_config(self, config: dict[str, Any]) -> None:
        self.build(config["shapes"])
