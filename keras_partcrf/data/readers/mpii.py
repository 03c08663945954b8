"""MPII Human Pose: the official release, HRNet's JSON, and the validation set's ground truth."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from keras_partcrf.data.boxes import extent_boxes
from keras_partcrf.data.pose_set import PoseSet
from keras_partcrf.data.readers.files import numbers, reading
from keras_partcrf.data.readers.labels import (
    MATLAB_ORIGIN,
    Labels,
    Side,
    pose_set,
    where_flagged,
)
from keras_partcrf.data.readers.picture_files import locate
from keras_partcrf.errors import InputError
from keras_partcrf.skeleton import Skeleton

_JOINTS = 16
# In pixels for each unit of `scale`, which MPII derives from the head: a person is 8 heads tall.
_HEIGHT, _HEAD_SIZE = 200, 25
_CENTRE_DROP = 15  # MPII's centre lies above the middle of the body.


def read_json(path: Path, people: list[dict[str, Any]]) -> Labels:
    rows = []
    for number, person in enumerate(people, 1):
        with reading(f"{path}, entry {number}"):
            points = numbers(person["joints"], (_JOINTS, 2), "joints")
            flags = numbers(person["joints_vis"], (_JOINTS,), "joints_vis")
            box, scale = _box(person["center"], person["scale"])
            row = where_flagged(points, flags), box, True, _HEAD_SIZE * scale
            rows.append((person["image"].strip(), f"{path.name}, entry {number}", *row))
    return Labels(_people(path, rows))


def read_release(path: Path, variables: dict[str, Any]) -> Labels:
    """The people with joints. Those of the official test set have none."""
    rows = []
    for number, picture in enumerate(variables["RELEASE"].item().annolist.flat, 1):
        for index, person in enumerate(picture.annorect.flat, 1):
            place = f"annolist({number}).annorect({index})"
            with reading(f"{path}, {place}"):
                if np.size(getattr(person, "annopoints", [])):
                    name = picture.image.item().name.item()
                    rows.append((name, f"{path.name}, {place}", *_released_person(person)))
    return Labels(_people(path, rows))


def read_ground_truth(path: Path, variables: dict[str, Any]) -> Labels:
    """`gt_valid.mat`, which names no pictures and serves to score prediction files."""
    count = variables["pos_gt_src"].shape[-1]
    points = numbers(variables["pos_gt_src"], (_JOINTS, 2, count), "pos_gt_src")
    missing = numbers(variables["jnt_missing"], (_JOINTS, count), "jnt_missing")
    heads = numbers(variables["headboxes_src"], (2, 2, count), "headboxes_src")
    keypoints = where_flagged(points.transpose(2, 0, 1) - MATLAB_ORIGIN, 1 - missing.T)
    poses = pose_set(
        Skeleton.mpii(),
        [""] * count,
        keypoints,
        extent_boxes(keypoints),
        boxed=False,
        metric="pckh",
        head_sizes=_head_size(heads),
        places=[f"{path.name}, row {number}" for number in range(1, count + 1)],
    )
    return Labels(poses, Side.VALIDATION)


def _released_person(person: Any) -> tuple[np.ndarray, np.ndarray, bool, float]:
    points = np.full((_JOINTS, 2), np.nan)
    for point in person.annopoints.item().point.flat:
        joint = int(point.id.item())
        if not 0 <= joint < _JOINTS:
            raise InputError(f"a joint has id {joint}, and MPII's run from 0 to {_JOINTS - 1}")
        points[joint] = point.x.item(), point.y.item()
    corners = [getattr(person, name).item() for name in ("x1", "y1", "x2", "y2")]
    head_size = float(_head_size(numbers(corners, (2, 2), "head box")))
    if boxed := all(np.size(getattr(person, name, [])) for name in ("objpos", "scale")):
        centre = person.objpos.item()
        box, _ = _box([centre.x.item(), centre.y.item()], person.scale)
    else:
        box = extent_boxes(points[None] - MATLAB_ORIGIN)[0]
    return points, box, boxed, head_size


def _head_size(corners: np.ndarray) -> np.ndarray:
    return 0.6 * np.linalg.norm(corners[1] - corners[0], axis=0)


def _box(centre: Any, scale: Any) -> tuple[np.ndarray, float]:
    scale = float(numbers(scale, (), "scale"))
    middle = numbers(centre, (2,), "center") - MATLAB_ORIGIN + (0, _CENTRE_DROP * scale)
    if not (scale > 0 and np.isfinite(middle).all()):
        raise InputError(f"a person needs a centre and a scale above 0. Found {centre}, {scale}")
    side = _HEIGHT * scale
    return np.array([*(middle - side / 2), side, side]), scale


def _people(path: Path, rows: Sequence[tuple[Any, ...]]) -> PoseSet:
    if not rows:
        raise InputError("no person has joints")
    names, places, keypoints, boxes, boxed, head_sizes = zip(*rows, strict=True)
    return pose_set(
        Skeleton.mpii(),
        locate(path, names),
        np.array(keypoints) - MATLAB_ORIGIN,
        boxes,
        boxed=boxed,
        metric="pckh",
        head_sizes=np.array(head_sizes),
        places=places,
    )
