"""Loading labels of any format, alone or merged."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from keras_partcrf import geometry
from keras_partcrf.data.pose_set import OPTIONAL_COLUMNS, PoseSet
from keras_partcrf.data.readers.discovery import read_labels
from keras_partcrf.data.readers.joint_names import find_joints, numbered_joints, select_joints
from keras_partcrf.data.readers.labels import Side
from keras_partcrf.data.readers.picture_files import picture_sizes
from keras_partcrf.data.skeleton_file import SkeletonSource, read_skeleton, renamed
from keras_partcrf.data.splits import drawn_for_testing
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
        raise InputError(f'{empty[0]} has no {split} rows. The split "all" takes every row')
    poses = merge([poses for poses in sets if len(poses)])
    if skeleton is not None:
        poses = _dress(poses, read_skeleton(skeleton, poses.skeleton))
    usable = poses.labelled.any(axis=1)
    ignored = None if usable.all() else poses[~usable]
    return _fill_boxes(replace(poses[usable], ignored=ignored))


def merge(sets: Sequence[PoseSet]) -> PoseSet:
    """All the sets' rows, with every joint that any of them has. Joints match by name."""
    if not sets:
        raise InputError("No data set was given")
    numbered, first = [], 0
    for poses in sets:
        own = np.zeros(len(poses), int) if poses.sources is None else poses.sources
        exhaustive = np.ones(len(poses), bool) if poses.exhaustive is None else poses.exhaustive
        numbered.append(replace(poses, sources=first + own, exhaustive=exhaustive))
        first += own.max(initial=0) + 1
    return _joined(numbered)


def _joined(sets: Sequence[PoseSet]) -> PoseSet:
    if len(sets) == 1:
        return sets[0]
    skeleton = _merged_skeleton([poses.skeleton for poses in sets])
    sets = [_rearranged(poses, skeleton) for poses in sets]
    columns: dict[str, Any] = {}
    for name in ("paths", "keypoints", "boxes", *OPTIONAL_COLUMNS):
        parts = [getattr(poses, name) for poses in sets]
        if name == "sizes":
            unstated = [np.full((len(poses), 2), np.nan) for poses in sets]
            parts = [x if x is not None else y for x, y in zip(parts, unstated, strict=True)]
        if all(part is not None for part in parts):
            columns[name] = np.concatenate(parts)
    ignored = [poses.ignored for poses in sets if poses.ignored]
    return PoseSet(
        skeleton,
        whole_pictures=all(poses.whole_pictures for poses in sets),
        metric=sets[0].metric if len({poses.metric for poses in sets}) == 1 else None,
        ignored=_rearranged(_joined(ignored), skeleton) if ignored else None,
        **columns,
    )


def _load_one(path: Path, split: str, skeleton: SkeletonSource | None) -> PoseSet:
    found = read_labels(path)
    poses = _joined([_named(labels.poses, skeleton, path) for labels in found])
    sides = np.concatenate([np.broadcast_to(x.sides, len(x.poses)) for x in found])
    usable = poses.labelled.sum(axis=1) > 0
    if not usable.any():
        raise InputError(f"{path}: no joint is labelled")
    poses = replace(poses, exhaustive=np.full(len(poses), _lists_everyone(poses)))
    chosen = _rows_of(split, poses.paths, sides, usable)
    return _without_repeats(poses[chosen]) if len(found) > 1 else poses[chosen]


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


def _rows_of(split: str, paths: np.ndarray, sides: np.ndarray, usable: np.ndarray) -> np.ndarray:
    if split == "all":
        return np.ones(len(paths), bool)
    unsaid = sides == Side.UNSAID
    own = [rows for rows in (sides == Side.TEST, sides == Side.VALIDATION) if usable[rows].any()]
    tests = own or [unsaid & drawn_for_testing(paths)]
    if split == "test":
        return tests[0]
    held = {path for rows in tests for path in paths[rows & usable]}
    return (unsaid | (sides == Side.TRAIN)) & np.array([path not in held for path in paths])


def _without_repeats(poses: PoseSet) -> PoseSet:
    """Drops the subjects that a second file lists again, as `trainval.json` does."""
    points = np.concatenate([poses.keypoints, poses.boxes.reshape(-1, 2, 2)], axis=1)
    rounded = np.nan_to_num(points, nan=-1).round(1)
    first: dict[tuple[str, bytes], int] = {}
    for row, path in enumerate(poses.paths):
        first.setdefault((path, rounded[row].tobytes()), row)
    return poses[list(first.values())]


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
    return replace(_rearranged(poses, skeleton), metric=metric)


def _rearranged(poses: PoseSet, skeleton: Skeleton) -> PoseSet:
    keypoints = select_joints(poses.keypoints, poses.skeleton.joints, skeleton.joints)
    return replace(poses, skeleton=skeleton, keypoints=keypoints)


def _merged_skeleton(skeletons: list[Skeleton]) -> Skeleton:
    """The union. It keeps symmetries only if the sets agree on how every joint mirrors."""
    whole = Skeleton(skeletons[0].joints)
    twins: dict[str, set[str]] = {}
    pairs: dict[frozenset[str], tuple[str, str]] = {}
    for skeleton in skeletons:
        found = find_joints(skeleton.joints, whole.joints)
        joints = [
            x if at is None else whole.joints[at]
            for x, at in zip(skeleton.joints, found, strict=True)
        ]
        own = renamed(skeleton, dict(zip(skeleton.joints, joints, strict=True)), joints)
        whole = whole.union(Skeleton(joints, own.limbs))
        pairs |= {frozenset(pair): pair for pair in own.symmetries}
        for name, twin in zip(joints, own.mirror_order(), strict=True):
            twins.setdefault(name, set()).update([joints[twin]] if own.symmetries else [])
    if any(len(options) != 1 for options in twins.values()):
        return whole
    return Skeleton(whole.joints, whole.limbs, pairs.values())


def _fill_boxes(poses: PoseSet) -> PoseSet:
    """Boxes the whole picture where labels give no box. `require_pictures` names any failures."""
    boxless = np.isnan(poses.boxes).any(axis=1)
    sizes, _ = picture_sizes(poses.paths[boxless].tolist())
    boxes = poses.boxes.copy()
    boxes[boxless] = np.concatenate(geometry.picture_box(sizes), axis=1)
    return replace(poses, boxes=boxes)
