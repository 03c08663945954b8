"""Deciding where labels that list nobody mean that nobody is there."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from keras_partcrf.data.pose_set import PoseSet, among
from keras_partcrf.data.readers.findings import report_each
from keras_partcrf.data.readers.labels import Labels
from keras_partcrf.skeleton import Skeleton

_MOST_EMPTY_SHARE = 0.75


def without_unlabelled_images(found: list[Labels]) -> list[Labels]:
    """Exports list every frame of a video, so a set that is mostly empty is mostly unlabelled."""
    listed = [x.poses.posed | np.isfinite(x.poses.boxes).all(axis=1) for x in found]
    images = {path for x in found for path in x.poses.paths}
    empty = images.difference(*(x.poses.paths[rows] for x, rows in zip(found, listed, strict=True)))
    if len(empty) <= _MOST_EMPTY_SHARE * len(images):
        return found
    report_each("Most images have no label, so those count as unfinished, not empty", sorted(empty))
    kept = [~among(x.poses.paths, empty) for x in found]
    return [
        replace(x, poses=x.poses.take(rows), sides=np.broadcast_to(x.sides, len(rows))[rows])
        for x, rows in zip(found, kept, strict=True)
    ]


def with_exhaustive(poses: PoseSet, chosen: np.ndarray) -> PoseSet:
    """Settles `exhaustive` for one data set, and reports the `chosen` rows where it is not."""
    if not _lists_everyone(poses):
        return replace(poses, exhaustive=np.zeros(len(poses), bool))
    partial = ~poses.column("exhaustive")
    report_each(
        "Images that may hold unlabelled subjects do not teach what is background",
        poses.paths[chosen & partial],
    )
    return poses.not_exhaustive_in(poses.paths[partial])


def ignored_at_hand(poses: PoseSet) -> PoseSet:
    """The rows without joints. People often keep only those of a set's images that have some."""
    ignored, needed = poses.take(~poses.posed), set(poses.paths[poses.posed])
    if not any(map(os.path.exists, needed)):
        return ignored
    missing = [x for x in dict.fromkeys(ignored.paths) if x not in needed and not Path(x).exists()]
    report_each("Images with no labelled joint are missing, and left out", missing)
    return ignored.take(~among(ignored.paths, missing))


def _lists_everyone(poses: PoseSet) -> bool:
    """LSP, LSPET, MPII and FLIC leave people unlabelled, in whatever format they are saved.

    Labels with their joints count as exhaustive only if they list a box without joints, or a
    picture of nobody, as COCO's do.
    """
    joints = set(poses.skeleton.joints)
    selective = poses.metric == "flic" or any(
        joints == set(known.joints) for known in (Skeleton.lsp(), Skeleton.mpii())
    )
    lists_absence = poses.crowds is not None and not poses.posed.all()
    return lists_absence or not selective
