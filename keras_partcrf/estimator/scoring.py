"""How sure a pose is, and which poses are the same subject. A pose is [J, 3]: x, y and score."""

import math
from typing import Any

import numpy as np

from keras_partcrf.geometry import Tensor, area, extent, longer_side

_LEAST_SEEN = 0.3  # A joint's score, as a share of the best joint's.
_TOLERANCE = 0.1  # Of the root of a box's area, as COCO's is for a body's joints.


def confidence(poses: Tensor, xp: Any = np) -> Tensor:
    """How sure each of [N, J, 3] poses is of itself, from its best quarter of scores.

    A close-up shows a few joints clearly, while a thing that only resembles a subject shows many
    faintly.
    """
    best = xp.sort(poses[..., 2], axis=-1)[..., -math.ceil(poses.shape[-2] / 4) :]
    return xp.mean(best, axis=-1) ** 1.5


def instance_scores(box_scores: Tensor, poses: Tensor, xp: Any = np) -> Tensor:
    """The pose confirms the find: both must be sure."""
    return xp.sqrt(box_scores * confidence(poses, xp))


def seen_extent(poses: Tensor, xp: Any = np) -> Tensor:
    """[N, 4] boxes around the joints that were seen."""
    scores = poses[..., 2]
    return extent(poses[..., :2], scores >= _LEAST_SEEN * xp.max(scores, -1, keepdims=True), xp)


def similarity(
    poses: Tensor, boxes: Tensor, others: Tensor, other_boxes: Tensor, xp: Any = np
) -> Tensor:
    """[N, M] keypoint similarity in [0, 1], over the joints that both poses see."""
    sizes = [
        xp.maximum(area(x), longer_side(x[:, 2:], xp)[:, 0] ** 2 / 4) for x in (boxes, other_boxes)
    ]
    variances = _TOLERANCE**2 * (sizes[0][:, None] + sizes[1]) / 2
    distances = xp.sum((poses[:, None, :, :2] - others[..., :2]) ** 2, axis=-1)
    weights = poses[:, None, :, 2] * others[..., 2]
    nearness = xp.exp(-0.5 * distances / variances[..., None])
    return xp.sum(weights * nearness, axis=-1) / (xp.sum(weights, axis=-1) + 1e-9)


def first_of_each(same: Tensor, xp: Any = np) -> Tensor:
    """[N] whether each item is the `same`, [N, N], as no earlier one."""
    places = xp.cumsum(xp.ones_like(xp.any(same, axis=-1), dtype="int32"))
    return ~xp.any(same & (places[:, None] > places), axis=-1)
