"""What a reader returns, and the steps that the readers share."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from keras_partcrf.data.pose_set import PoseSet
from keras_partcrf.skeleton import Skeleton

MATLAB_ORIGIN = 1


class Side(IntEnum):
    """Where the labels themselves put a row."""

    UNSAID = 0
    TRAIN = 1
    VALIDATION = 2
    TEST = 3
    NEITHER = 4


@dataclass(frozen=True)
class Labels:
    """One file's rows, with a `Side` for each or for all. A NaN box means the whole picture."""

    poses: PoseSet
    sides: np.ndarray | Side = Side.UNSAID


def pose_set(
    skeleton: Skeleton, paths: Sequence[str], keypoints: Any, boxes: Any = None, **columns: Any
) -> PoseSet:
    """A PoseSet of the documented types. A joint that lacks one coordinate loses both."""
    points = np.array(keypoints, np.float32).reshape(len(paths), len(skeleton.joints), 2)
    points[~np.isfinite(points).all(axis=-1)] = np.nan
    boxes = np.full((len(paths), 4), np.nan) if boxes is None else boxes
    columns["places"] = np.array(columns["places"], object)
    return PoseSet(
        skeleton,
        np.array(paths, object),
        points,
        np.array(boxes, np.float32).reshape(-1, 4),
        **columns,
    )


def where_flagged(points: np.ndarray, flags: np.ndarray) -> np.ndarray:
    """Points [..., 2] with NaN wherever their flag [...] is not above 0."""
    return np.where(flags[..., None] > 0, points, np.nan)


def extent_boxes(keypoints: np.ndarray, usual_side: float | None = None) -> np.ndarray:
    """Boxes around the labelled joints [N, J, 2], NaN for a row with none.

    A few joints say little of a subject's size. So a row with under three quarters of them gets
    a longer side of at least `usual_side`, by default the median over the other rows.
    """
    low, high = np.fmin.reduce(keypoints, axis=1), np.fmax.reduce(keypoints, axis=1)
    size = np.maximum(high - low, 1)
    counts = np.isfinite(keypoints).all(axis=-1).sum(axis=1)
    if counts.any():
        sparse = counts < 0.75 * counts.max()
        usual_side = usual_side or float(np.median(size[~sparse].max(axis=1)))
        longer = size[sparse].argmax(axis=1)
        size[sparse, longer] = np.maximum(size[sparse, longer], usual_side)
    return np.concatenate([(low + high - size) / 2, size], axis=1)
