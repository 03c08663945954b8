from typing import Any

import keras
import numpy as np
from keras import ops

from keras_partcrf.geometry import Tensor
from keras_partcrf.layers.fusing import fusable


@fusable
def _squared_error(maps: Tensor, targets: Tensor) -> Tensor:
    """Eq. 1, for each part."""
    return ops.sum(ops.square(maps - targets), axis=(1, 2))


def cell_cross_entropy(maps: Tensor, targets: Tensor) -> Tensor:
    # Adding a floor, unlike clipping to it, leaves a gradient for a confidently wrong cell.
    present, absent = ops.log(maps + 1e-12), ops.log(ops.maximum(1 - maps, 0.0) + 1e-12)
    return -(targets * present + (1 - targets) * absent)


@fusable
def _cross_entropy(maps: Tensor, targets: Tensor) -> Tensor:
    return ops.sum(cell_cross_entropy(maps, targets), axis=(1, 2))


_ERRORS = {"cross_entropy": _cross_entropy, "squared": _squared_error}


@keras.saving.register_keras_serializable(package="keras_partcrf")
class HeatmapLoss(keras.losses.Loss):
    """The error of [B, H, W, P] heatmaps, summed over cells and over the labelled parts.

    Args:
        error: "cross_entropy", for maps in [0, 1], or "squared" (Eq. 1).
        joints: How many of the first maps are joints.
        joint_weight: The weight of those maps. All others weigh 1.

    Example:
        >>> targets = np.full((1, 4, 4, 2), [0.0, MASKED])
        >>> float(HeatmapLoss("squared")(targets, np.full((1, 4, 4, 2), 0.5)))
        4.0
    """

    def __init__(
        self,
        error: str = "cross_entropy",
        joints: int = 0,
        joint_weight: float = 1.0,
        **kwargs: Any,
    ) -> None:
        if error not in _ERRORS:
            raise ValueError(f"`error` must be one of {list(_ERRORS)}. Received: error={error!r}")
        super().__init__(**kwargs)
        self.error = error
        self.joints = joints
        self.joint_weight = joint_weight

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        weights = np.where(np.arange(y_pred.shape[-1]) < self.joints, self.joint_weight, 1)
        errors = _ERRORS[self.error](y_pred, y_true, fuse=True) * np.float32(weights)
        return ops.sum(ops.where(y_true[:, 0, 0] >= 0, errors, 0.0), axis=-1)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "error": self.error,
            "joints": self.joints,
            "joint_weight": self.joint_weight,
        }
