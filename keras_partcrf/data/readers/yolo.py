"""Ultralytics' YOLO pose: a YAML file, `images/`, and a text file in `labels/` for each image."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from keras_partcrf.data.pose_set import PoseSet
from keras_partcrf.data.readers.files import numbers, read_text, reading
from keras_partcrf.data.readers.findings import report, report_each
from keras_partcrf.data.readers.joint_names import infer_skeleton, numbered_joints
from keras_partcrf.data.readers.labels import Labels, pose_set, where_flagged, where_visible
from keras_partcrf.data.readers.picture_files import picture_sizes, unusable_pictures
from keras_partcrf.data.readers.yolo_files import images_of
from keras_partcrf.errors import InputError
from keras_partcrf.skeleton import Skeleton

_BOX_VALUES = 5  # The class, the box's centre and its size.
_LARGEST_FRACTION = 3  # Joints may lie outside the image, but beyond this they are pixels.
_MOST_JOINTS = 10_000


class _Line(NamedTuple):
    image: str
    place: str
    values: np.ndarray


def read(path: Path, config: dict[str, Any]) -> list[Labels]:
    """Labels for each class. Those of the first also hold the images of nobody."""
    count, depth = map(int, numbers(config["kpt_shape"], (2,), "kpt_shape"))
    if not (0 < count <= _MOST_JOINTS and depth in (2, 3)):
        raise InputError(f"`kpt_shape` should be [joints, 2 or 3], and is [{count}, {depth}]")
    width = _BOX_VALUES + count * depth
    images = images_of(path, config)
    by_class: dict[int, list[_Line]] = {}
    empty, repeated = [], []
    for image, (file, _) in images.items():
        lines = _lines(image, file, width) if file else []
        distinct = {line.values.tobytes(): line for line in lines}
        for line in distinct.values():
            by_class.setdefault(int(line.values[0]), []).append(line)
        repeated += [file] * (len(distinct) < len(lines))
        empty += [] if lines else [_Line(image, path.name, np.full(width, np.nan))]
    report_each("Repeated lines are read once", repeated)
    if not by_class:
        raise InputError("no labels found. Those of images/NAME.jpg belong in labels/NAME.txt")
    by_class[min(by_class)] += empty
    labels = []
    for index, lines in sorted(by_class.items()):
        kind = str(_of_class(config.get("names"), index) or index).strip()
        table = np.array([line.values[_BOX_VALUES:] for line in lines]).reshape(-1, count, depth)
        points = _points(path, table)
        used = np.flatnonzero(np.isfinite(points).all(axis=-1).any(axis=0)).max(initial=0) + 1
        skeleton = _skeleton(path, config, index, kind, count, used if len(by_class) > 1 else count)
        if used > len(skeleton.joints):
            raise InputError(f"`kpt_names` has {len(skeleton.joints)} names for {used} joints")
        poses = _subjects(skeleton, lines, points[:, : len(skeleton.joints)])
        labels.append(Labels(poses, np.array([images[line.image].side for line in lines]), kind))
    return labels


def _lines(image: str, path: Path, width: int) -> list[_Line]:
    lines = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not (cells := line.partition("#")[0].split()):
            continue
        with reading(f"{path}, line {number}"):
            if len(cells) not in (_BOX_VALUES, width):
                raise InputError(
                    f"{len(cells)} values between spaces, where `kpt_shape` calls for {width}"
                )
            cells += ["nan"] * (width - len(cells))
            values = numbers([cell.replace(",", ".") for cell in cells], (width,), "the line")
            if not (np.isfinite(values[:5]).all() and values[3:5].min() > 0):
                raise InputError("a line starts with a class and a box with a size above 0")
            lines.append(_Line(image, f"{path.name}, line {number}", values))
    return lines


def _points(path: Path, joints: np.ndarray) -> np.ndarray:
    if joints.shape[-1] == 3:
        return where_visible(joints, path)
    # Without flags, negative or zero positions stand for unlabelled joints.
    return where_flagged(joints, (joints.min(axis=-1) >= 0) & (joints.max(axis=-1) > 0))


def _subjects(skeleton: Skeleton, lines: list[_Line], points: np.ndarray) -> PoseSet:
    paths, places = [line.image for line in lines], [line.place for line in lines]
    boxes = np.array([line.values[1:_BOX_VALUES] for line in lines])
    sizes, faults = picture_sizes(paths)
    if faults:
        raise unusable_pictures([f"{path} {cause}" for path, cause in faults.items()])
    fractions = np.concatenate([boxes, points.reshape(len(lines), -1)], axis=1)
    if (in_pixels := (np.abs(fractions) > _LARGEST_FRACTION).any(axis=1)).any():
        raise InputError(f"{places[in_pixels.argmax()]}: not fractions of the picture's size")
    centres, extents = boxes[:, :2] * sizes, boxes[:, 2:] * sizes
    boxes = np.concatenate([centres - extents / 2, extents], axis=1)
    return pose_set(skeleton, paths, points * sizes[:, None], boxes, places=places)


def _of_class(values: Any, index: int, name: str | None = None) -> Any:
    """A class's entry in a list, or in a mapping from indices or names."""
    if isinstance(values, list):
        return values[index] if 0 <= index < len(values) else None
    if isinstance(values, dict):
        return values.get(str(index)) or values.get(name)
    return values if index == 0 else None


def _skeleton(
    path: Path, config: dict[str, Any], index: int, kind: str, count: int, used: int
) -> Skeleton:
    """A class may have fewer joints than `count`: it labels the first `used`, and pads the rest."""
    mirror = _mirror_order(path, config.get("flip_idx"), count)
    names = config.get("kpt_names")
    if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        names = _of_class(names, index, kind)
    if not names and mirror == Skeleton.coco().mirror_order():
        return Skeleton.coco()
    if isinstance(names, dict):
        names = [names[key] for key in sorted(names, key=int)]
    if names and (not isinstance(names, list) or len(names) > count):
        raise InputError(f"`kpt_names` should list the {count} joints that `kpt_shape` counts")
    joints = [str(x).strip() for x in names or numbered_joints(max(mirror[:used]) + 1)]
    pairs = [(at, twin) for at, twin in enumerate(mirror) if at < twin < len(joints)]
    return infer_skeleton(joints, symmetries=pairs)


def _mirror_order(path: Path, written: Any, count: int) -> list[int]:
    unmoved = list(range(count))
    if not written:
        return unmoved
    if sorted(map(str, written)) == sorted(map(str, unmoved)):
        mirror = list(map(int, written))
        if [mirror[twin] for twin in mirror] == unmoved:
            return mirror
    report(f"{path}: `flip_idx` is not used, since it does not swap pairs among {count} joints")
    return unmoved
