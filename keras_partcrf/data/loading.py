"""Loading labels of any format, alone or merged."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from keras_partcrf.data.boxes import with_image_boxes, with_joint_boxes
from keras_partcrf.data.merging import joined, merge, rearranged, with_ignored
from keras_partcrf.data.pose_set import PoseSet, among
from keras_partcrf.data.readers.discovery import read_labels
from keras_partcrf.data.readers.joint_names import find_joints, numbered_joints
from keras_partcrf.data.readers.labels import Side
from keras_partcrf.data.skeleton_file import SkeletonSource, read_skeleton
from keras_partcrf.data.splits import LEAST_IMAGES_TO_SPLIT, drawn_for_testing
from keras_partcrf.errors import InputError
from keras_partcrf.skeleton import Skeleton

SPLITS = ("train", "test", "all")
Location = str | os.PathLike[str]


def load(
    paths: Location | Iterable[Location],
    split: str = "train",
    skeleton: SkeletonSource | None = None,
) -> PoseSet:
    """Reads LSP, LSPET, MPII, FLIC, COCO keypoints, YOLO pose or DeepLabCut labels.

    Args:
        paths: A data set's folder or label file, or several, which are merged by joint name.
        split: "train", "test" or "all". A set with no split of its own gets a seeded one.
        skeleton: A `Skeleton`, "lsp", "mpii", "coco", or a JSON or YAML file. It supplies limbs
            and symmetries, and chooses among the labels' joints, or names them if they have none.

    Example:
        >>> poses = load(["data/lsp", "data/lspet"])  # doctest: +SKIP
    """
    if split not in SPLITS:
        raise InputError(f"`split` must be one of {', '.join(SPLITS)}. Received: {split!r}")
    sources = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    sets = [_load_one(Path(source).expanduser(), split, skeleton) for source in sources]
    empty = [source for source, x in zip(sources, sets, strict=True) if not x.labelled.any()]
    # Sets that only train, like LSPET, may be listed beside one that also tests.
    if empty and (split == "train" or len(empty) == len(sets)):
        small = f"A set of under {LEAST_IMAGES_TO_SPLIT} labelled images trains on them all. "
        raise InputError(
            f"{empty[0]} has no {split} rows. {small if split == 'test' else ''}"
            'The split "all" takes every row'
        )
    poses = merge([poses for poses in sets if len(poses)])
    if skeleton is not None:
        poses = _dress(poses, read_skeleton(skeleton, poses.skeleton))
    posed = poses.labelled.any(axis=1)
    return with_ignored(with_image_boxes(poses.take(posed)), poses.take(~posed))


def _load_one(path: Path, split: str, skeleton: SkeletonSource | None) -> PoseSet:
    found = read_labels(path)
    poses = joined([_named(labels.poses, skeleton, path) for labels in found])
    sides = np.concatenate([np.broadcast_to(x.sides, len(x.poses)) for x in found])
    posed = poses.labelled.any(axis=1)
    if not posed.any():
        raise InputError(f"{path}: no joint is labelled")
    poses = with_joint_boxes(poses)
    poses = replace(poses, exhaustive=poses.column("exhaustive") & _lists_everyone(poses))
    poses = poses.take(_rows_of(split, poses.paths, sides, posed))
    return _without_repeats(poses) if len(found) > 1 else poses


def _lists_everyone(poses: PoseSet) -> bool:
    """LSP, LSPET, MPII and FLIC leave people unlabelled, in whatever format they are saved.

    Labels with their joints count as exhaustive only if they list a box without joints, or a
    picture of nobody, as COCO's do.
    """
    joints = set(poses.skeleton.joints)
    selective = poses.metric == "flic" or any(
        joints == set(known.joints) for known in (Skeleton.lsp(), Skeleton.mpii())
    )
    lists_absence = poses.crowds is not None and not poses.labelled.any(axis=1).all()
    return lists_absence or not selective


def _rows_of(split: str, paths: np.ndarray, sides: np.ndarray, posed: np.ndarray) -> np.ndarray:
    if split == "all":
        return np.ones(len(paths), bool)
    unsaid = sides == Side.UNSAID
    own = [rows for rows in (sides == Side.TEST, sides == Side.VALIDATION) if posed[rows].any()]
    tests = own or [unsaid & drawn_for_testing(paths, unsaid & posed)]
    if split == "test":
        return tests[0]
    return (unsaid | (sides == Side.TRAIN)) & ~among(paths, paths[np.any(tests, axis=0)])


def _without_repeats(poses: PoseSet) -> PoseSet:
    """Drops the subjects that a second file lists again, as `trainval.json` does."""
    points = np.concatenate([poses.keypoints, poses.boxes.reshape(-1, 2, 2)], axis=1)
    rounded = np.nan_to_num(points, nan=-1).round(1)
    first: dict[tuple[str, bytes], int] = {}
    for row, path in enumerate(poses.paths):
        first.setdefault((path, rounded[row].tobytes()), row)
    return poses.take(list(first.values()))


def _named(poses: PoseSet, source: SkeletonSource | None, path: Path) -> PoseSet:
    """Gives the skeleton's names, in order, to labels that only number their joints."""
    count = len(poses.skeleton.joints)
    if source is None or poses.skeleton.joints != numbered_joints(count):
        return poses
    skeleton = read_skeleton(source, poses.skeleton)
    if len(skeleton.joints) != count:
        raise InputError(f"{path} has {count} joints, and the skeleton has {len(skeleton.joints)}")
    return replace(poses, skeleton=skeleton)


def _dress(poses: PoseSet, skeleton: Skeleton) -> PoseSet:
    found = find_joints(skeleton.joints, poses.skeleton.joints)
    if None in found:
        raise InputError(
            f"The skeleton has {skeleton.joints[found.index(None)]!r}, which is none of the "
            f"labels' joints: {', '.join(poses.skeleton.joints)}"
        )
    # An official metric is defined on all of its set's joints.
    metric = poses.metric if len(found) == len(poses.skeleton.joints) else None
    return replace(rearranged(poses, skeleton), metric=metric)
