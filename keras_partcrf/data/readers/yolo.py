"""Ultralytics' YOLO pose: a YAML file, `images/`, and a text file in `labels/` for each picture."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from keras_partcrf.data.pose_set import PoseSet
from keras_partcrf.data.readers.files import numbers, read_text, reading
from keras_partcrf.data.readers.joint_names import infer_skeleton, numbered_joints
from keras_partcrf.data.readers.labels import Labels, Side, pose_set, where_flagged
from keras_partcrf.data.readers.picture_files import fold, picture_sizes, unusable_pictures
from keras_partcrf.errors import InputError
from keras_partcrf.skeleton import Skeleton

_SIDES = {"train": Side.TRAIN, "val": Side.VALIDATION, "test": Side.TEST}
_PICTURE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".heic"}
_LARGEST_FRACTION = 3  # Joints may lie outside the picture, but beyond this they are pixels.


def read(path: Path, config: dict[str, Any]) -> list[Labels]:
    shape = config["kpt_shape"]
    if not (isinstance(shape, list) and len(shape) == 2 and shape[0] > 0 and shape[1] in (2, 3)):
        raise InputError(f"`kpt_shape` should be [joints, 2 or 3], and is {shape}")
    sides: dict[Path, Side] = {}
    listed: dict[str, set[Path]] = {}
    for key, side in _SIDES.items():
        entries = config.get(key) or []
        listed[key] = set()
        for entry in entries if isinstance(entries, list) else [entries]:
            source = _resolve(path, str(config.get("path") or ""), str(entry))
            if source is None and key != "test":  # Exporters name a test folder, made or not.
                raise InputError(f"`{key}` names {entry}, which was not found")
            listed[key].update(_pictures(source) if source else [])
        sides |= dict.fromkeys(sorted(listed[key]), side)
    if not listed["test"] and listed["val"] in (set(), listed["train"]):
        sides = dict.fromkeys(sides, Side.UNSAID)

    by_class: dict[int, list[tuple[Path, str, np.ndarray]]] = {}
    for picture in sides:
        for place, values in _lines(_label_file(picture), 5 + shape[0] * shape[1]):
            by_class.setdefault(int(values[0]), []).append((picture, place, values))
    if not by_class:
        raise InputError("no labels found. Those of images/NAME.jpg belong in labels/NAME.txt")
    occupied = {picture for rows in by_class.values() for picture, _, _ in rows}
    nobody = np.full(5 + shape[0] * shape[1], np.nan)
    by_class[min(by_class)] += [(x, path.name, nobody) for x in sides if x not in occupied]
    return [
        Labels(_subjects(_skeleton(config, kind), rows), np.array([sides[x] for x, _, _ in rows]))
        for kind, rows in sorted(by_class.items())
    ]


def _resolve(path: Path, root: str, entry: str) -> Path | None:
    """`path` is often another machine's, and some exporters start entries with a stray `../`."""
    root, entry = root.replace("\\", "/"), entry.replace("\\", "/")
    folder = path.absolute().parent
    candidates = [folder / root / entry, folder / entry.removeprefix("../"), folder / entry]
    return next((candidate.resolve() for candidate in candidates if candidate.exists()), None)


def _pictures(source: Path) -> list[Path]:
    """The pictures under a folder, or those that a text file lists."""
    if source.is_file():
        lines = filter(None, map(str.strip, read_text(source).splitlines()))
        pictures = [source.parent / line.replace("\\", "/") for line in lines]
        if missing := [f"{x} is missing ({source.name})" for x in pictures if not x.is_file()]:
            raise unusable_pictures(missing)
        return pictures
    pictures = [x for x in source.rglob("[!.]*") if fold(x.suffix) in _PICTURE_SUFFIXES]
    expected = set(map(_label_file, pictures))
    written = set(_label_file(source / "any").parent.rglob("[!.]*.txt"))
    if orphans := sorted(x for x in written - expected if x.name != "classes.txt"):
        raise unusable_pictures([f"the picture of {x} is missing" for x in orphans])
    return pictures


def _label_file(picture: Path) -> Path:
    twin = f"{os.sep}labels{os.sep}".join(str(picture).rsplit(f"{os.sep}images{os.sep}", 1))
    return Path(twin).with_suffix(".txt")


def _lines(path: Path, width: int) -> list[tuple[str, np.ndarray]]:
    """Each subject's place and numbers. A picture of nobody needs no file."""
    rows = []
    for number, line in enumerate(read_text(path).splitlines() if path.is_file() else [], 1):
        if not (cells := line.partition("#")[0].split()):
            continue
        with reading(f"{path}, line {number}"):
            if len(cells) != width:
                raise InputError(
                    f"{len(cells)} values between spaces, where `kpt_shape` calls for {width}"
                )
            values = numbers([cell.replace(",", ".") for cell in cells], (width,), "the line")
            if not (np.isfinite(values[:5]).all() and values[3:5].min() > 0):
                raise InputError("a line starts with a class and a box with a size above 0")
            rows.append((f"{path.name}, line {number}", values))
    return rows


def _subjects(skeleton: Skeleton, rows: list[tuple[Path, str, np.ndarray]]) -> PoseSet:
    paths = [str(picture) for picture, _, _ in rows]
    places = [place for _, place, _ in rows]
    values = np.array([row for _, _, row in rows])
    sizes, faults = picture_sizes(paths)
    if faults:
        raise unusable_pictures([f"{path} {cause}" for path, cause in faults.items()])
    joints = values[:, 5:].reshape(len(rows), len(skeleton.joints), -1)
    points = joints[..., :2]
    # Without flags, negative or zero positions stand for unlabelled joints.
    placed = (points.min(axis=-1) >= 0) & (points.max(axis=-1) > 0)
    points = where_flagged(points, joints[..., 2] if joints.shape[-1] == 3 else placed)
    fractions = np.concatenate([values[:, 1:5], points.reshape(len(rows), -1)], axis=1)
    if (in_pixels := (np.abs(fractions) > _LARGEST_FRACTION).any(axis=1)).any():
        raise InputError(f"{places[in_pixels.argmax()]}: not fractions of the picture's size")
    centres, extents = values[:, 1:3] * sizes, values[:, 3:5] * sizes
    boxes = np.concatenate([centres - extents / 2, extents], axis=1)
    return pose_set(skeleton, paths, points * sizes[:, None], boxes, places=places)


def _skeleton(config: dict[str, Any], kind: int) -> Skeleton:
    count = config["kpt_shape"][0]
    mirror = config.get("flip_idx") or list(range(count))
    if sorted(mirror) != list(range(count)) or any(mirror[x] != at for at, x in enumerate(mirror)):
        raise InputError(f"`flip_idx` should swap pairs among {count} joints, and is {mirror}")
    classes = config.get("names") or {}
    class_name = (classes if isinstance(classes, dict) else dict(enumerate(classes))).get(kind)
    names = config.get("kpt_names")
    if isinstance(names, dict):
        names = names.get(kind) or names.get(class_name)
    coco = Skeleton.coco()
    if not names and mirror == coco.mirror_order():
        return coco
    if names and len(names) != count:
        raise InputError(f"`kpt_names` has {len(names)} names, and `kpt_shape` has {count} joints")
    pairs = [(at, twin) for at, twin in enumerate(mirror) if at < twin]
    return infer_skeleton(list(map(str, names or numbered_joints(count))), symmetries=pairs)
