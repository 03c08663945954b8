"""Subjects that two label files of one data set both list."""

from collections import defaultdict
from itertools import combinations

import numpy as np

from keras_partcrf import geometry
from keras_partcrf.data.pose_set import PoseSet
from keras_partcrf.errors import InputError


def without_repeats(poses: PoseSet, files: np.ndarray, groups: np.ndarray) -> PoseSet:
    """Drops the rows that are listed again, as in `trainval.json`, and refuses contradictions.

    `files` [N] has each row's label file. Only rows with equal `groups` [N] can contradict.
    """
    points = np.concatenate([poses.keypoints, poses.boxes.reshape(-1, 2, 2)], axis=1)
    rounded = np.nan_to_num(points, nan=-1).round(1)
    listings: dict[tuple[str, bytes], list[int]] = defaultdict(list)
    for row, path in enumerate(poses.paths):
        listings[path, rounded[row].tobytes()].append(row)
    posed = poses.posed
    by_image = defaultdict(list)
    for (path, _), rows in listings.items():
        if posed[rows[0]]:
            by_image[path, groups[rows[0]]].append((rows[0], frozenset(files[rows])))
    for subjects in by_image.values():
        if len({own for _, own in subjects}) > 1:
            _refuse_contradictions(poses, files, subjects)
    return poses.take([rows[0] for rows in listings.values()])


def _refuse_contradictions(
    poses: PoseSet, files: np.ndarray, subjects: list[tuple[int, frozenset[str]]]
) -> None:
    for (one, its_files), (other, other_files) in combinations(subjects, 2):
        boxes = poses.boxes[[one, other]]
        gap = np.abs(np.subtract(*geometry.box_centre(boxes)))
        if its_files.isdisjoint(other_files) and (gap < boxes[:, 2:].max(axis=0) / 2).all():
            raise InputError(
                f"{files[one]} and {files[other]} label a subject of {poses.paths[one]} "
                "differently. Name the file to read, or move the other away"
            )
