"""How well tracks keep their subjects' identities."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from keras_partcrf.errors import InputError
from keras_partcrf.evaluation.matching import indices_by
from keras_partcrf.poses import Poses


def identity_f1(truth: Any, predicted: Any, overlap: float = 0.5) -> float:
    """IDF1 (Ristani et al., 2016) as a percentage, or NaN if neither side has a row.

    Each true identity is paired with at most one predicted identity for the whole clip, so that as
    many boxes as possible agree. The score is the F1 of those boxes.

    Args:
        truth: [N, 6] rows of frame, identity, x, y, width and height, as in MOTChallenge's files.
            Further columns are not read.
        predicted: [M, 6] the same, with frames counted from the same number.
        overlap: The least intersection over union at which two boxes agree.

    Example:
        >>> truth = [[frame, 1, 0, 0, 10, 10] for frame in range(4)]
        >>> identity_f1(truth, [[frame, frame // 3, 0, 0, 10, 10] for frame in range(4)])
        75.0
    """
    from pycocotools.mask import iou
    from scipy.optimize import linear_sum_assignment

    if not 0 < overlap <= 1:
        raise InputError(f"`overlap` must be above 0 and at most 1. Received: {overlap}")
    truth, predicted = _checked(truth, "truth"), _checked(predicted, "predicted")
    if not (total := len(truth) + len(predicted)):
        return np.nan
    true_ids, true_index = np.unique(truth[:, 1], return_inverse=True)
    ids, index = np.unique(predicted[:, 1], return_inverse=True)
    shared_frames = np.zeros((len(true_ids), len(ids)), int)
    found = indices_by(predicted[:, 0])
    for frame, rows in indices_by(truth[:, 0]).items():
        if (others := found.get(frame)) is not None:
            overlaps = iou(predicted[others, 2:], truth[rows, 2:], [False] * len(rows))
            shared_frames[np.ix_(true_index[rows], index[others])] += overlap <= overlaps.T
    agreed = shared_frames[linear_sum_assignment(shared_frames, maximize=True)].sum()
    return float(200 * agreed / total)


def track_rows(frames: Iterable[Poses]) -> np.ndarray:
    """What `PoseEstimator.track` yields, as the rows [M, 6] that `identity_f1` takes.

    Args:
        frames: The poses of each frame. Their frame numbers, which count from 0, are kept.

    Example:
        >>> track_rows(estimator.track("clip.mp4")).shape[1]
        6
    """
    rows = [np.empty((0, 6))]
    for poses in frames:
        if poses.track_ids is None or poses.frame is None:
            raise InputError("These poses have no identities. Take them from `PoseEstimator.track`")
        rows.append(np.column_stack([[poses.frame] * len(poses), poses.track_ids, poses.boxes]))
    return np.concatenate(rows)


def _checked(rows: Any, name: str) -> np.ndarray:
    table = np.asarray(rows, float)
    if not table.size:
        return np.empty((0, 6))
    if table.ndim != 2 or table.shape[1] < 6:
        raise InputError(
            f"`{name}` must have rows of frame, identity, x, y, width and height. "
            f"Received shape: {table.shape}"
        )
    table = table[:, :6]
    if (bad := ~np.isfinite(table).all(axis=1)).any():
        raise InputError(f"`{name}`, row {bad.argmax()}: not finite. Leave out an absent subject")
    pairs, counts = np.unique(table[:, :2], axis=0, return_counts=True)
    if counts.max() > 1:
        frame, identity = pairs[counts.argmax()]
        raise InputError(f"`{name}` has identity {identity:.0f} twice in frame {frame:.0f}")
    return table
