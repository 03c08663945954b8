"""Which detection stands for which labelled subject, and which stand for nobody."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from keras_partcrf.data.boxes import extent_boxes
from keras_partcrf.data.pose_set import PoseSet, among
from keras_partcrf.data.readers.joint_names import select_joints
from keras_partcrf.evaluation.detections import Detections, with_ignored_rows

_REACH = 1 / 3  # Of the longer side of a subject's box. Farther off, a joint is someone else's.
_LEAST_COVER = 0.5  # The share of a detection's box that an ignored box must cover to excuse it.


def match(poses: PoseSet, detections: Detections) -> np.ndarray:
    """[N] the index of each labelled subject's detection, or -1 if none is near it.

    A detection is near if at least half of the joints that both have are within reach. Each image
    is paired one to one for the least distance, and a subject with no pair costs the full reach.
    """
    from scipy.optimize import linear_sum_assignment

    comparable = select_joints(detections.keypoints, detections.joints, poses.skeleton.joints)
    # Labels whose images are absent may have no boxes.
    boxes = np.where(np.isnan(poses.boxes), extent_boxes(poses.keypoints), poses.boxes)
    reaches = _REACH * boxes[:, 2:].max(axis=1)
    matches = np.full(len(poses), -1)
    found = indices_by(detections.paths)
    for path, rows in indices_by(poses.paths).items():
        if path not in found:
            continue
        gaps = np.linalg.norm(poses.keypoints[rows, None] - comparable[found[path]], axis=-1)
        relative = np.ma.masked_invalid(gaps) / reaches[rows, None, None]
        near = (relative < 1).mean(axis=-1).filled(0) >= 0.5
        costs = np.where(near, relative.clip(max=1).mean(axis=-1).filled(1), 1)
        subjects, candidates = linear_sum_assignment(costs)
        kept = near[subjects, candidates]
        matches[rows[subjects[kept]]] = found[path][candidates[kept]]
    return matches


def matched_keypoints(detections: Detections, matches: np.ndarray) -> np.ndarray:
    """[N, J, 2] each subject's detection, NaN where it has none."""
    keypoints = np.full((len(matches), len(detections.joints), 2), np.nan)
    keypoints[matches >= 0] = detections.keypoints[matches[matches >= 0]]
    return keypoints


def exhaustive_images(poses: PoseSet) -> set[str]:
    """The images in which the labels list every subject."""
    sets = with_ignored_rows(poses)
    partial = {path for rows in sets for path in rows.paths[~rows.column("exhaustive")]}
    return {path for rows in sets for path in rows.paths} - partial


def empty_images(poses: PoseSet) -> set[str]:
    """The images that the labels show to hold nobody."""
    return exhaustive_images(poses).difference(poses.paths, _unposed_boxes(poses))


def false_detections(poses: PoseSet, detections: Detections, matches: np.ndarray) -> Detections:
    """Those that match no subject, where the labels list everyone and ignore no box under them."""
    from pycocotools.mask import iou

    false = among(detections.paths, exhaustive_images(poses))
    false &= np.isfinite(detections.keypoints).all(axis=-1).any(axis=-1)
    false[matches[matches >= 0]] = False
    boxes = detections.filled_boxes()
    found = indices_by(detections.paths)
    for path, ignored in _unposed_boxes(poses).items():
        if path in found:
            # For a crowd, COCO divides the intersection by the detection's own area.
            cover = iou(boxes[found[path]], ignored, [True] * len(ignored))
            false[found[path]] &= cover.max(axis=1) < _LEAST_COVER
    return detections[false]


def _unposed_boxes(poses: PoseSet) -> dict[str, np.ndarray]:
    """By image, the boxes [K, 4] of crowds and of subjects with no labelled joint."""
    if poses.ignored is None:
        return {}
    boxed = poses.ignored.take(np.isfinite(poses.ignored.boxes).all(axis=1))
    return {path: boxed.boxes[rows].astype(float) for path, rows in indices_by(boxed.paths).items()}


def indices_by(keys: Iterable[Any]) -> dict[Any, np.ndarray]:
    """The positions at which each key stands."""
    indices = defaultdict(list)
    for index, key in enumerate(keys):
        indices[key].append(index)
    return {key: np.array(positions) for key, positions in indices.items()}
