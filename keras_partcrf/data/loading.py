"""Loading labels of any format, alone or merged."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from keras_partcrf.data.absence import ignored_at_hand, with_exhaustive, without_unlabelled_images
from keras_partcrf.data.boxes import with_image_boxes, with_joint_boxes
from keras_partcrf.data.kinds import kept_apart, of_class
from keras_partcrf.data.merging import joined, merge, rearranged, with_ignored
from keras_partcrf.data.pose_set import PoseSet, among
from keras_partcrf.data.readers.discovery import read_labels
from keras_partcrf.data.readers.findings import collecting
from keras_partcrf.data.readers.joint_names import find_joints, is_placeholder
from keras_partcrf.data.readers.labels import Labels, Side
from keras_partcrf.data.repeats import without_repeats
from keras_partcrf.data.skeleton_file import SkeletonSource, read_skeleton
from keras_partcrf.data.splits import LEAST_IMAGES_TO_SPLIT, drawn_for_testing
from keras_partcrf.errors import InputError
from keras_partcrf.skeleton import Skeleton

SPLITS = ("train", "test", "all")
Location = str | os.PathLike[str]

_WHY_EMPTY = {
    "train": "A file with `val` or `test` as a word in its name does not train",
    "test": f"A set of under {LEAST_IMAGES_TO_SPLIT} labelled images trains on them all",
    "all": "No joint is labelled",
}


def load(
    paths: Location | Iterable[Location],
    split: str = "train",
    skeleton: SkeletonSource | None = None,
    class_name: str | None = None,
) -> PoseSet:
    """Reads COCO keypoints, YOLO pose, DeepLabCut, SLEAP, NWB, LSP, LSPET, MPII or FLIC labels.

    Args:
        paths: A data set's folder or label file, or several, which are merged by joint name.
        split: "train", "test" or "all". A set with no split of its own gets a seeded one, unless
            it has under 25 labelled images, which all train.
        skeleton: A `Skeleton`, "lsp", "mpii", "coco", or a JSON or YAML file. It supplies limbs
            and symmetries, and chooses among the labels' joints, or names them if they have none.
        class_name: The one COCO category, YOLO class or SLEAP skeleton to read.

    Example:
        >>> poses = load("my_labels", split="all")
        >>> poses.skeleton.joints[:3]
        ('pelvis', 'neck', 'head')
        >>> both = load(["my_labels", "more_labels"])
    """
    if split not in SPLITS:
        raise InputError(f"`split` must be one of {', '.join(SPLITS)}. Received: {split!r}")
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    with collecting() as findings:
        try:
            poses = _load([Path(x).expanduser() for x in given], split, skeleton, class_name)
        except InputError as error:
            # What was passed over is often the cause.
            raise InputError("\n  ".join([str(error), *dict.fromkeys(findings)])) from None
    return replace(poses, findings=tuple(dict.fromkeys(findings)))


def _load(
    paths: list[Path], split: str, skeleton: SkeletonSource | None, class_name: str | None
) -> PoseSet:
    sources = []
    for path in paths:
        found = read_labels(path)
        # A score takes the labels at their word.
        found = found if split == "test" else without_unlabelled_images(found)
        sources.append([_named(labels, skeleton) for labels in of_class(found, class_name, path)])
    if class_name is not None and not any(x.kind for found in sources for x in found):
        raise InputError(f"These labels have no classes, so {class_name!r} cannot be chosen")
    sets = [_one_set(found, split) for found in kept_apart(sources)]
    empty = [path for path, poses in zip(paths, sets, strict=True) if not poses.labelled.any()]
    # Sets that only train, like LSPET, may be listed beside one that also tests.
    if empty and (split == "train" or len(empty) == len(sets)):
        raise InputError(
            f'{empty[0]} has no {split} rows. {_WHY_EMPTY[split]}. The split "all" takes every row'
        )
    poses = merge([poses for poses in sets if poses.labelled.any()])
    if skeleton is not None:
        poses = _dress(poses, read_skeleton(skeleton, poses.skeleton))
    posed = poses.posed
    ignored = poses.take(~posed) if split == "test" else ignored_at_hand(poses)
    return with_ignored(with_image_boxes(poses.take(posed)), ignored)


def _one_set(found: list[Labels], split: str) -> PoseSet:
    """One data set's rows of a split, with and without joints."""
    subjects = joined([x.poses for x in found if not x.background])
    background = [rearranged(x.poses, subjects.skeleton) for x in found if x.background]
    poses = replace(joined([subjects, *background]), metric=subjects.metric)
    counts = [len(labels.poses) for labels in found]
    sides = np.concatenate([np.broadcast_to(x.sides, len(x.poses)) for x in found])
    chosen = _rows_of(split, poses.paths, sides, poses.posed)
    for extract in dict.fromkeys(x.extract for x in found if x.extract):
        extract(set(poses.paths[chosen]))
    names = [(x.kind, x.poses.skeleton.joints) for x in found]
    kinds = np.repeat(list(map(names.index, names)), counts)
    poses = with_joint_boxes(poses, kinds)
    poses = with_exhaustive(poses, chosen)
    if len({labels.file for labels in found}) == 1:
        return poses.take(chosen)
    files = np.repeat(np.array([str(x.file) for x in found], object), counts)
    groups = kinds * len(Side) + sides
    return without_repeats(poses.take(chosen), files[chosen], groups[chosen])


def _rows_of(split: str, paths: np.ndarray, sides: np.ndarray, posed: np.ndarray) -> np.ndarray:
    if split == "all":
        return np.ones(len(paths), bool)
    unsaid = sides == Side.UNSAID
    own = [rows for rows in (sides == Side.TEST, sides == Side.VALIDATION) if posed[rows].any()]
    tests = own or [unsaid & drawn_for_testing(paths, unsaid & posed)]
    if split == "test":
        return tests[0]
    return (unsaid | (sides == Side.TRAIN)) & ~among(paths, paths[np.any(tests, axis=0)])


def _named(labels: Labels, source: SkeletonSource | None) -> Labels:
    """Gives the skeleton's names, in order, to labels that only number their joints."""
    own = labels.poses.skeleton
    if source is None or labels.background or not all(map(is_placeholder, own.joints)):
        return labels
    skeleton = read_skeleton(source, own)
    if any(index is not None for index in find_joints(skeleton.joints, own.joints)):
        return labels
    if (count := len(own.joints)) != (given := len(skeleton.joints)):
        raise InputError(f"{labels.file} has {count} joints, and the skeleton has {given}")
    return replace(labels, poses=replace(labels.poses, skeleton=skeleton))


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
