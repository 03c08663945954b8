from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_partcrf.evaluation.distances import RULES, person_torso
from keras_partcrf.geometry import CROP_MARGIN, Tensor
from keras_partcrf.skeleton import Skeleton


@keras.saving.register_keras_serializable(package="keras_partcrf")
class PCK(keras.metrics.Metric):
    """The percentage of labelled joints predicted within a share of the subject's size.

    It is the `pck` or `box_pck` of `evaluation.evaluate`, and takes the same name.

    Args:
        torso: The two joints whose distance is the size, as `Skeleton.torso` gives them. A person
            who lacks either is left out. With None, the size is the longer side of the box
            around the labelled joints, and the metric's name is `box_pck`.
        threshold: The share: by default 0.2 of the torso, or 0.05 of the box.
        box_side: For `box_pck`, the size of a subject whose joints are a single point. With None,
            such a subject is left out.

    Call shapes: labels [B, J, 2], NaN where unlabelled, and predictions [B, J, 2 or more].

    Example:
        >>> PCK.for_skeleton(Skeleton(["snout", "tail"]), crop_size=224).name
        'box_pck'
    """

    def __init__(
        self,
        torso: Sequence[int] | None,
        threshold: float | None = None,
        name: str | None = None,
        box_side: float | None = None,
        **kwargs: Any,
    ) -> None:
        metric = "pck" if torso else "box_pck"
        super().__init__(name=name or metric, **kwargs)
        self.torso = torso
        self.threshold = threshold or RULES[metric].threshold
        self.box_side = box_side
        self.right = self.add_variable((), "zeros", name="right")
        self.counted = self.add_variable((), "zeros", name="counted")

    @classmethod
    def for_skeleton(cls, skeleton: Skeleton, crop_size: int) -> PCK:
        """The metric that `evaluate` gives this skeleton, for square crops of this side."""
        return cls(person_torso(skeleton), box_side=crop_size / CROP_MARGIN)

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> None:
        y_true, y_pred = ops.cast(y_true, "float32"), ops.cast(y_pred, "float32")
        labelled = ops.all(ops.isfinite(y_true), axis=-1)
        size = self._size(y_true, labelled)[:, None]
        counted = ops.cast(ops.logical_and(labelled, ops.isfinite(size)), "float32")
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
        extent = ops.max(high - low, axis=-1)
        return ops.where(extent > 0, extent, self.box_side or float("nan"))

    def result(self) -> Tensor:
        return 100 * ops.divide_no_nan(self.right, self.counted)

    def get_config(self) -> dict[str, Any]:
        own = {"torso": self.torso, "threshold": self.threshold, "box_side": self.box_side}
        return super().get_config() | own
