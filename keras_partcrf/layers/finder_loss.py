"""What a `Finder` learns from. Boxes are left, top, right and bottom, as shares of the view."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_partcrf.geometry import Tensor, area
from keras_partcrf.layers.finder import cell_centres
from keras_partcrf.layers.heatmap_loss import cell_cross_entropy

_SIGMA_PER_SIDE = 1 / 8
_LEAST_SIGMA = 0.6  # In cells.
_USUAL_MASS = 12.0  # A subject's weight makes up in part for a smaller or larger Gaussian.
_CENTRE_WEIGHT = 6.0
_BOX_WEIGHT = 300.0


def finder_targets(
    boxes: Tensor, subjects: Tensor, unsure: Tensor, exhaustive: Tensor, size: int, xp: Any = ops
) -> Tensor:
    """The targets of a `Finder`.

    Args:
        boxes: [B, N, 4] left, top, right and bottom, as shares of the view.
        subjects: [B, N] which boxes are subjects to find.
        unsure: [B, N] which are regions that teach nothing, such as crowds.
        exhaustive: [B] whether there is no subject outside the boxes. If not, only the cells
            inside them are taught.
        size: The side of the finder's maps.
        xp: As for `heatmap_targets`.

    Returns:
        [B, size, size, 7]: the nearness to a centre, the box, and the weight of each of the two.

    Example:
        >>> boxes = np.float32([[[0.2, 0.1, 0.6, 0.9]]])
        >>> targets = finder_targets(boxes, [[True]], [[False]], [True], size=16)
        >>> targets.shape
        TensorShape([1, 16, 16, 7])
    """
    low, high = boxes[..., :2, None], boxes[..., 2:, None]
    cells = cell_centres(1, size)[0, :, 0]
    sigmas = xp.maximum((high - low) * _SIGMA_PER_SIDE, _LEAST_SIGMA / size)
    distances = xp.square((cells - (low + high) / 2) / sigmas)
    # The nearest cell gets 1, however small the subject.
    profiles = xp.exp(-0.5 * xp.minimum(distances - xp.min(distances, -1, keepdims=True), 40.0))

    def ones_where(flags: Tensor) -> Tensor:
        return xp.where(flags, np.float32(1), np.float32(0))

    def spread(along_axes: Tensor, counted: Tensor) -> Tensor:
        """[B, N, 2, size] to [B, size, size, N]."""
        x, y = (xp.transpose(along_axes[:, :, axis], (0, 2, 1)) for axis in (0, 1))
        return y[:, :, None] * x[:, None] * ones_where(counted)[:, None, None]

    gaussians = spread(profiles, subjects)
    nearness = xp.max(gaussians, axis=-1, keepdims=True)
    owned = xp.where(gaussians >= xp.maximum(nearness, 0.05), gaussians, np.float32(0))
    owners = xp.sign(owned) / xp.maximum(xp.sum(xp.sign(owned), -1, keepdims=True), 1.0)
    shares = owned / xp.maximum(xp.sum(owned, axis=(1, 2), keepdims=True), 1e-6)
    masses = xp.maximum(xp.sum(gaussians, axis=(1, 2), keepdims=True), 1.0)
    extra = xp.clip(xp.sqrt(_USUAL_MASS / masses), 0.5, 2.0) - 1

    within = ones_where(xp.logical_and(cells >= low, cells <= high))
    on_subject = xp.maximum(spread(within, subjects), owners)
    known = xp.maximum(
        xp.max(on_subject, axis=-1, keepdims=True),
        ones_where(exhaustive)[:, None, None, None]
        * (1 - xp.max(spread(within, unsure), axis=-1, keepdims=True)),
    )
    return xp.concatenate(
        [
            nearness,
            xp.einsum("byxn,bnc->byxc", owners, boxes),
            known * (1 + xp.sum(owners * extra, axis=-1, keepdims=True)),
            xp.sum(shares, axis=-1, keepdims=True),
        ],
        axis=-1,
    )


def _generalized_overlap(boxes: Tensor, others: Tensor) -> Tensor:
    """GIoU (Rezatofighi et al. 2019), which has a gradient where boxes do not meet."""
    inner, outer = ops.minimum(boxes, others), ops.maximum(boxes, others)
    shared = area(ops.relu(inner[..., 2:] - outer[..., :2]))
    union = sum(area(x[..., 2:] - x[..., :2]) for x in (boxes, others)) - shared + 1e-9
    hull = area(outer[..., 2:] - inner[..., :2]) + 1e-9
    return shared / union - 1 + union / hull


@keras.saving.register_keras_serializable(package="keras_partcrf")
class FinderLoss(keras.losses.Loss):
    """The error of a `Finder`'s maps against `finder_targets`, summed over cells.

    It is cross-entropy on the centres and generalised IoU on the boxes, scaled to stand beside a
    pose model's `HeatmapLoss`.

    Example:
        >>> boxes = np.float32([[[0.2, 0.1, 0.6, 0.9]]])
        >>> targets = finder_targets(boxes, [[True]], [[False]], [True], size=16)
        >>> loss = FinderLoss()(targets, Finder(["neck"], 8)([np.zeros((1, 16, 16, 8))]))
    """

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        centres = cell_cross_entropy(y_pred[..., 0], y_true[..., 0])
        boxes = 1 - _generalized_overlap(y_pred[..., 1:], y_true[..., 1:5])
        weights = y_true[..., 5:] * np.array([_CENTRE_WEIGHT, _BOX_WEIGHT], "float32")
        return ops.sum(ops.stack([centres, boxes], axis=-1) * weights, axis=(1, 2, 3))
