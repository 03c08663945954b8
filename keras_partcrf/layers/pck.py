from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_partcrf.geometry import Tensor


@keras.saving.register_keras_serializable(package="keras_partcrf")
class PCK(keras.metrics.Metric):
    """The percentage of labelled joints predicted within a share of the subject's size.

    Args:
        torso: The two joints whose distance is the size, as `Skeleton.torso` gives them. A person
            who lacks either is left out. With None, the size is the longer side of the box
            around the labelled joints, and the metric's name is `box_pck`.
        threshold: The share: by default 0.2 of the torso, or 0.05 of the box.

    Call shapes: labels [B, J, 2], NaN where unlabelled, and predictions [B, J, 2 or more].
    """

    def __init__(
        self,
        torso: Sequence[int] | None,
        threshold: float | None = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name or ("pck" if torso else "box_pck"), **kwargs)
        self.torso = torso
        self.threshold = threshold or (0.2 if torso else 0.05)
        self.right = self.add_variable((), "zeros", name="right")
        self.counted = self.add_variable((), "zeros", name="counted")

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> None:
        y_true, y_pred = ops.cast(y_true, "float32"), ops.cast(y_pred, "float32")
        labelled = ops.all(ops.isfinite(y_true), axis=-1)
        size = self._size(y_true, labelled)[:, None]
        counted = ops.cast(ops.logical_and(labelled, size > 0), "float32")
        if sample_weight is not None:
            counted *= ops.reshape(ops.cast(sample_weight, "float32"), (-1, 1))
        right = ops.norm(y_pred[..., :2] - y_true, axis=-1) <= self.threshold * size
        self.right.assign_add(ops.sum(ops.where(right, counted, 0.0)))
        self.counted.assign_add(ops.sum(counted))

    def _size(self, joints: Tensor, labelled: Tensor) -> Tensor:
        if self.torso:
            return ops.norm(joints[:, self.torso[0]] - joints[:, self.torso[1]], axis=-1)
        high = ops.max(ops.where(labelled[..., None], joints, -1e9), axis=1)
        low = ops.min(ops.where(labelled[..., None], joints, 1e9), axis=1)
        return ops.max(high - low, axis=-1)

    def result(self) -> Tensor:
        return 100 * ops.divide_no_nan(self.right, self.counted)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"torso": self.torso, "threshold": self.threshold}
