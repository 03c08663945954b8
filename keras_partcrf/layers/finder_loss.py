"""What a `Finder` learns from. Boxes are left, top, right and bottom, as shares of the view."""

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
    boxes: Tensor, subjects: Tensor, unsure: Tensor, exhaustive: Tensor, size: int
) -> Tensor:
    """The targets of a `Finder`.

    Args:
        boxes: [B, N, 4] left, top, right and bottom, as shares of the view.
        subjects: [B, N] which boxes are subjects to find.
        unsure: [B, N] which are regions that teach nothing, such as crowds.
        exhaustive: [B] whether there is no subject outside the boxes. If not, only the cells
            inside them are taught.
        size: The side of the finder's maps.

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
    sigmas = ops.maximum((high - low) * _SIGMA_PER_SIDE, _LEAST_SIGMA / size)
    distances = ops.square((cells - (low + high) / 2) / sigmas)
    # The nearest cell gets 1, however small the subject.
    profiles = ops.exp(-0.5 * ops.minimum(distances - ops.min(distances, -1, keepdims=True), 40.0))

    def spread(along_axes: Tensor, counted: Tensor) -> Tensor:
        """[B, N, 2, size] to [B, size, size, N]."""
        x, y = ops.unstack(ops.transpose(along_axes, (2, 0, 3, 1)), 2)
        return y[:, :, None] * x[:, None] * ops.cast(counted, "float32")[:, None, None]

    gaussians = spread(profiles, subjects)
    nearness = ops.max(gaussians, axis=-1, keepdims=True)
    owned = ops.where(gaussians >= ops.maximum(nearness, 0.05), gaussians, 0.0)
    owners = ops.sign(owned) / ops.maximum(ops.sum(ops.sign(owned), -1, keepdims=True), 1.0)
    shares = owned / ops.maximum(ops.sum(owned, axis=(1, 2), keepdims=True), 1e-6)
    masses = ops.maximum(ops.sum(gaussians, axis=(1, 2), keepdims=True), 1.0)
    extra = ops.clip(ops.sqrt(_USUAL_MASS / masses), 0.5, 2.0) - 1

    within = ops.cast(ops.logical_and(cells >= low, cells <= high), "float32")
    on_subject = ops.maximum(spread(within, subjects), owners)
    known = ops.maximum(
        ops.max(on_subject, axis=-1, keepdims=True),
        ops.cast(exhaustive, "float32")[:, None, None, None]
        * (1 - ops.max(spread(within, unsure), axis=-1, keepdims=True)),
    )
    return ops.concatenate(
        [
            nearness,
            ops.einsum("byxn,bnc->byxc", owners, boxes),
            known * (1 + ops.sum(owners * extra, axis=-1, keepdims=True)),
            ops.sum(shares, axis=-1, keepdims=True),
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
