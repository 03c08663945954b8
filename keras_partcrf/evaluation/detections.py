"""Subjects that were found in a set's images, with no help from its labels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from keras_partcrf.data.boxes import extent_boxes
from keras_partcrf.data.pose_set import PoseSet

AP_THRESHOLD = 0.02
"""AP gains from doubtful detections too, since it ranks them last."""


@dataclass(frozen=True, eq=False)
class Detections:
    """M subjects found in images, in any number and order. Indexing selects rows.

    Attributes:
        paths: [M] each one's image, as the labels give it.
        keypoints: [M, J, 2], NaN for a joint that was not found.
        scores: [M] confidence in each.
        joints: The J names.
        boxes: [M, 4] x, y, width and height. Where None or NaN, the joints' extent stands in.

    Example:
        >>> scores = np.ones(len(labels))
        >>> perfect = Detections(labels.paths, labels.keypoints, scores, labels.skeleton.joints)
        >>> evaluate_detections(labels, perfect).mean
        100.0
    """

    paths: np.ndarray
    keypoints: np.ndarray
    scores: np.ndarray
    joints: tuple[str, ...]
    boxes: np.ndarray | None = None

    def __getitem__(self, rows: Any) -> Detections:
        boxes = None if self.boxes is None else self.boxes[rows]
        return Detections(
            self.paths[rows], self.keypoints[rows], self.scores[rows], self.joints, boxes
        )

    def filled_boxes(self) -> np.ndarray:
        """[M, 4] each one's box, or failing that its joints' extent."""
        extents = extent_boxes(self.keypoints.astype(float))
        return (
            extents if self.boxes is None else np.where(np.isnan(self.boxes), extents, self.boxes)
        )


def with_ignored_rows(poses: PoseSet) -> list[PoseSet]:
    """The set, and then its rows that have no joints, if there are any."""
    return [poses] if poses.ignored is None else [poses, poses.ignored]


def all_images(poses: PoseSet) -> list[str]:
    """Each of a set's images once, also those with no labelled joint."""
    return list(dict.fromkeys(path for rows in with_ignored_rows(poses) for path in rows.paths))


def detect_all(
    estimator: Any,
    poses: PoseSet,
    threshold: float = AP_THRESHOLD,
    max_instances: int | None = None,
    progress: bool = False,
) -> Detections:
    """Runs `estimator.detect` on every image of a set, also on its images of nobody.

    Args:
        estimator: A `PoseEstimator`.
        poses: The labels. Only their images are used.
        threshold: The least instance score to keep. The default is low enough for AP.
        max_instances: The most subjects to keep in an image.
        progress: Show a progress bar.

    Example:
        >>> test = data.load("my_labels", "test")
        >>> report = evaluate_detections(test, detect_all(estimator, test, max_instances=1))
    """
    images = all_images(poses)
    found = estimator.detect(
        images, max_instances=max_instances, threshold=threshold, progress=progress
    )
    paths = np.array(images, object)[found.image_index]
    return Detections(paths, found.keypoints, found.instance_scores, found.joints, found.boxes)
