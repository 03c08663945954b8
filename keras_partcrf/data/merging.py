"""Joining sets of labels, whose joints match by name."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from keras_partcrf.data.pose_set import OPTIONAL_COLUMNS, UNSTATED, PoseSet, among
from keras_partcrf.data.readers.joint_names import find_joints, select_joints
from keras_partcrf.data.skeleton_file import renamed
from keras_partcrf.errors import InputError
from keras_partcrf.skeleton import Skeleton


def merge(sets: Sequence[PoseSet]) -> PoseSet:
    """All the sets' rows, with every joint that any of them has.

    Args:
        sets: Their joints match by name. Each row's `sources` says which set it came from.

    Example:
        >>> both = merge([load("my_labels"), load("more_labels")])
        >>> np.unique(both.sources).tolist()
        [0, 1]
    """
    if not sets:
        raise InputError("No data set was given")
    numbered, first = [], 0
    for poses in sets:
        ignored = _numbered(poses.ignored, first) if poses.ignored else None
        numbered.append(replace(_numbered(poses, first), ignored=ignored))
        first += poses.column("sources").max(initial=0) + 1
    whole = joined(numbered)
    if not (parts := [poses.ignored for poses in numbered if poses.ignored]):
        return whole
    return with_ignored(whole, joined([rearranged(part, whole.skeleton) for part in parts]))


def joined(sets: Sequence[PoseSet]) -> PoseSet:
    """The sets' rows and findings, one set after another, without their `ignored`."""
    if len(sets) == 1:
        return replace(sets[0], ignored=None)
    skeleton = _merged_skeleton([poses.skeleton for poses in sets])
    sets = [rearranged(poses, skeleton) for poses in sets]
    columns: dict[str, Any] = {}
    for name in ("paths", "keypoints", "boxes", *OPTIONAL_COLUMNS):
        stated = [getattr(poses, name) is not None for poses in sets]
        if all(stated) or (any(stated) and name in UNSTATED):
            columns[name] = np.concatenate([poses.column(name) for poses in sets])
    return PoseSet(
        skeleton,
        metric=sets[0].metric if len({poses.metric for poses in sets}) == 1 else None,
        findings=tuple(dict.fromkeys(line for poses in sets for line in poses.findings)),
        **columns,
    )


def with_ignored(poses: PoseSet, ignored: PoseSet) -> PoseSet:
    """Sets `ignored`. An image is of nobody only if no row puts somebody in it, and only once."""
    nobody = np.isnan(ignored.boxes).any(axis=1)
    first = {path: row for row, path in reversed(list(enumerate(ignored.paths)))}
    empty = np.isin(np.arange(len(ignored)), list(first.values()))
    empty &= ignored.column("exhaustive")
    empty &= ~among(ignored.paths, [*poses.paths, *ignored.paths[~nobody]])
    return replace(poses, ignored=replace(ignored.take(~nobody | empty), findings=()) or None)


def rearranged(poses: PoseSet, skeleton: Skeleton) -> PoseSet:
    """The rows with the joints of `skeleton`, unlabelled where they lack one."""
    keypoints = select_joints(poses.keypoints, poses.skeleton.joints, skeleton.joints)
    return replace(poses, skeleton=skeleton, keypoints=keypoints)


def _numbered(poses: PoseSet, first: int) -> PoseSet:
    return replace(
        poses,
        sources=first + poses.column("sources"),
        exhaustive=poses.column("exhaustive"),
        boxed=poses.column("boxed"),
    )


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
