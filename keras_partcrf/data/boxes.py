"""Boxes for subjects whose labels give none."""

from dataclasses import replace

import numpy as np

from keras_partcrf import geometry
from keras_partcrf.data.pose_set import PoseSet
from keras_partcrf.data.readers.picture_files import picture_sizes

_MOST_JOINTS = 0.75  # With a smaller share of its joints, a subject's extent understates its size.
_LEAST_EXTENT = 2.0  # Joints that span fewer pixels are a point, which has no size.
_POINT_SHARE, _POINT_SIDE = 0.125, 32.0  # A point's box: of the image's shorter side; at least.


def extent_boxes(keypoints: np.ndarray, usual_side: float | None = None) -> np.ndarray:
    """Tight boxes around the labelled joints [N, J, 2], NaN for a row with none.

    A row with few joints gets a longer side of at least `usual_side`, by default the median over
    the other rows.
    """
    centres, sizes, sparse = _extents(keypoints)
    if sparse.any():
        usual_side = usual_side or float(np.median(sizes[~sparse].max(axis=1)))
        longer = sizes[sparse].argmax(axis=1)
        sizes[sparse, longer] = np.maximum(sizes[sparse, longer], usual_side)
    return np.concatenate([centres - sizes / 2, sizes], axis=1)


def with_joint_boxes(poses: PoseSet, kinds: np.ndarray) -> PoseSet:
    """Gives each subject that has joints and no box their extent, padded on each side.

    A subject with few joints is taken to be at least as large as the usual one of its kind [N].
    Where all of those are single points, the size comes from the image.
    """
    boxes = poses.boxes.copy()
    for kind in np.unique(kinds):
        boxes[kinds == kind] = _joint_boxes(poses.take(kinds == kind))
    return replace(poses, boxes=boxes)


def _joint_boxes(poses: PoseSet) -> np.ndarray:
    posed = poses.posed
    boxless = posed & ~poses.column("boxed") & np.isnan(poses.boxes).any(axis=1)
    if not boxless.any():
        return poses.boxes
    centres, sizes, sparse = _extents(poses.keypoints)
    point = boxless & (sizes.max(axis=1) < _LEAST_EXTENT)
    if (typical := posed & ~sparse & ~point).any():
        shorter, longer = np.median(np.sort(sizes[typical]), axis=0)
        wide = sizes[:, :1] >= sizes[:, 1:]
        usual = np.where(wide, (longer, shorter), (shorter, longer))
        sizes[sparse] = np.maximum(sizes, usual)[sparse]
        sizes[point] = longer
    else:
        images, _ = picture_sizes(poses.paths[point].tolist())
        sizes[point] = np.fmax(_POINT_SHARE * images.min(axis=1, keepdims=True), _POINT_SIDE)
    sizes += 2 * geometry.JOINT_PADDING * sizes.max(axis=1, keepdims=True)
    padded = np.concatenate([centres - sizes / 2, sizes], axis=1)
    return np.where(boxless[:, None], padded, poses.boxes)


def with_image_boxes(poses: PoseSet) -> PoseSet:
    """Boxes the whole image in the rows that still have no box, as LSP's protocol asks."""
    boxless = np.isnan(poses.boxes).any(axis=1)
    sizes, _ = picture_sizes(poses.paths[boxless].tolist())  # `require_pictures` names failures.
    boxes = poses.boxes.copy()
    boxes[boxless] = np.concatenate(geometry.picture_box(sizes), axis=1)
    return replace(poses, boxes=boxes)


def _extents(keypoints: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The centres and sizes [N, 2] of the rows' joints, and which rows [N] have few of them."""
    low, high = np.fmin.reduce(keypoints, axis=1), np.fmax.reduce(keypoints, axis=1)
    counts = np.isfinite(keypoints).all(axis=-1).sum(axis=1)
    return (
        (low + high) / 2,
        np.maximum(high - low, 1),
        counts < _MOST_JOINTS * counts.max(initial=0),
    )
