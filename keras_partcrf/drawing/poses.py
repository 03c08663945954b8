"""Poses drawn on images, and images laid out on a sheet."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from keras_partcrf.drawing.figures import paint_figure
from keras_partcrf.errors import InputError
from keras_partcrf.io.images import as_pixels
from keras_partcrf.poses import Poses
from keras_partcrf.skeleton import Skeleton

_BACKGROUND = 32


def draw_poses(image: Any, poses: Poses, joint_threshold: float = 0.3) -> np.ndarray:
    """Draws poses on a copy of an image, and returns it as [H, W, 3] uint8 RGB.

    Each subject's left is orange and its right blue. With track ids, each identity has a colour
    and a number instead, and white joints on its left. Rows that were not `found` are left out.

    Args:
        image: A path, a Pillow image or an array, as the estimator takes them.
        poses: The poses of this one image.
        joint_threshold: The least score at which a joint and its limbs are drawn.

    Example:
        >>> drawn = draw_poses("photo.jpg", estimator.detect("photo.jpg"))
        >>> PIL.Image.fromarray(drawn).save("drawn.jpg")
    """
    if len(images := np.unique(poses.image_index)) > 1:
        raise InputError(
            f"`poses` are of {len(images)} images. Choose one's: poses[poses.image_index == 0]"
        )
    canvas = np.array(as_pixels(image, "`image`"), order="C")
    paint_poses(canvas, poses, joint_threshold)
    return canvas


def paint_poses(canvas: np.ndarray, poses: Poses, joint_threshold: float) -> None:
    """`draw_poses` in place, on a contiguous RGB array."""
    # Large subjects are mostly the near ones, so they go on top.
    for row in np.argsort(poses.boxes[:, 2:].max(axis=1), kind="stable"):
        if poses.found[row]:
            track_id = None if poses.track_ids is None else int(poses.track_ids[row])
            shown = poses.scores[row] >= joint_threshold
            paint_figure(canvas, poses.keypoints[row], shown, poses.skeleton, track_id)


def draw_pose(
    rgb: np.ndarray,
    keypoints: np.ndarray,
    skeleton: Skeleton,
    scores: np.ndarray | None = None,
    threshold: float = 0.3,
) -> np.ndarray:
    """A copy of an RGB uint8 picture with one pose [J, 2] on it: left orange, right blue.

    Joints that are NaN or score under `threshold` are left out, and so are their limbs.
    """
    points = np.asarray(keypoints, float)
    if points.shape != (len(skeleton.joints), 2):
        raise InputError(
            f"`keypoints` must have shape ({len(skeleton.joints)}, 2). Received: {points.shape}"
        )
    canvas = np.array(rgb, np.uint8, order="C")
    shown = np.ones(len(points), bool) if scores is None else np.asarray(scores) >= threshold
    paint_figure(canvas, points, shown, skeleton)
    return canvas


def sheet(pictures: Sequence[np.ndarray], columns: int, gap: int = 2) -> np.ndarray:
    """RGB pictures in rows of `columns`, each in the middle of a cell that fits the largest."""
    if not len(pictures) or columns < 1:
        raise InputError(
            f"A sheet needs pictures and columns. Received: {len(pictures)} and {columns}"
        )
    columns = min(columns, len(pictures))
    cell = np.max([picture.shape[:2] for picture in pictures], axis=0)
    size = (cell + gap) * (-(-len(pictures) // columns), columns) - gap
    page = np.full((*size, 3), _BACKGROUND, np.uint8)
    for index, picture in enumerate(pictures):
        top, left = (cell + gap) * divmod(index, columns) + (cell - picture.shape[:2]) // 2
        page[top : top + picture.shape[0], left : left + picture.shape[1]] = picture
    return page
