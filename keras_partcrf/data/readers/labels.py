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
    """One file's rows, with a `Side` for each or for all.

    A row with joints and a NaN box gets one around its joints, or, if it is `boxed`, its image.
    """

    poses: PoseSet
    sides: np.ndarray | Side = Side.UNSAID


def pose_set(
    skeleton: Skeleton, paths: Sequence[str], keypoints: Any, boxes: Any = None, **columns: Any
) -> PoseSet:
    """A PoseSet of the documented types. A joint that lacks one coordinate loses both."""
    points = np.array(keypoints, np.float32).reshape(len(paths), len(skeleton.joints), 2)
    points[~np.isfinite(points).all(axis=-1)] = np.nan
    boxes = np.full((len(paths), 4), np.nan) if boxes is None else np.reshape(boxes, (-1, 4))
    columns["boxed"] = np.full(len(paths), columns.get("boxed", np.isfinite(boxes).all(axis=1)))
    columns["places"] = np.array(columns["places"], object)
    return PoseSet(
        skeleton,
        np.array(paths, object),
        points,
        boxes.astype(np.float32),
        **columns,
    )


def where_flagged(points: np.ndarray, flags: np.ndarray) -> np.ndarray:
    """Points [..., 2] with NaN wherever their flag [...] is not above 0."""
    return np.where(flags[..., None] > 0, points, np.nan)
