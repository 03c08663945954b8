"""COCO keypoints JSON, with any skeleton."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from keras_partcrf.data.boxes import extent_boxes
from keras_partcrf.data.pose_set import PoseSet
from keras_partcrf.data.readers.files import numbers, reading
from keras_partcrf.data.readers.joint_names import infer_skeleton, numbered_joints
from keras_partcrf.data.readers.labels import Labels, pose_set, where_flagged
from keras_partcrf.data.readers.picture_files import locate
from keras_partcrf.errors import InputError
from keras_partcrf.skeleton import Skeleton

_NO_BOX = (np.nan,) * 4


class _Picture(NamedTuple):
    path: str
    size: tuple[float, float]


def compact(entry: dict[str, Any]) -> dict[str, Any]:
    """For the JSON parser: shrinks each annotation as it is read, to a fraction of the memory."""
    entry.pop("segmentation", None)
    points = entry.get("keypoints")
    if "image_id" in entry and isinstance(points, list):
        array = np.array(points) if {int, float}.issuperset(map(type, points)) else None
        entry["keypoints"] = points if array is None else array
    return entry


def read(path: Path, content: dict[str, Any]) -> list[Labels]:
    """Labels for each category that has keypoints, or nothing if none has."""
    annotations: dict[Any, list[tuple[int, Any]]] = {}
    for number, annotation in enumerate(content["annotations"], 1):
        with reading(f"{path}, annotation {number}"):
            annotations.setdefault(annotation.get("category_id"), []).append((number, annotation))
    posed = {key: rows for key, rows in annotations.items() if any(_count(row) for _, row in rows)}
    if not posed:
        return []
    pictures = _pictures(path, content["images"])
    categories = {category["id"]: category for category in content.get("categories", [])}
    labels = []
    for key, rows in posed.items():
        if key not in categories and len(categories) > (key is None):
            raise InputError(f"{path}, annotation {rows[0][0]}: no category has id {key!r}")
        category: dict[str, Any] = categories.get(key) or next(iter(categories.values()), {})
        with reading(f"{path}, category {category.get('name', key)!r}"):
            skeleton = _skeleton(category, rows)
        labels.append(Labels(_subjects(path, skeleton, rows, pictures)))
    return labels


def _count(annotation: dict[str, Any]) -> int:
    return 0 if annotation.get("keypoints") is None else len(annotation["keypoints"])


def _pictures(path: Path, images: list[dict[str, Any]]) -> dict[Any, _Picture]:
    names: dict[Any, str] = {}
    sizes = {}
    for number, image in enumerate(images, 1):
        with reading(f"{path}, image {number}"):
            name = image["file_name"].strip()
            if names.setdefault(image["id"], name) != name:
                raise InputError(f"id {image['id']!r} is also that of {names[image['id']]}")
            width, height = (float(image.get(key) or 0) or np.nan for key in ("width", "height"))
            sizes[image["id"]] = width, height
    paths = locate(path, list(names.values()))
    return {key: _Picture(found, sizes[key]) for key, found in zip(names, paths, strict=True)}


def _skeleton(category: dict[str, Any], rows: list[tuple[int, Any]]) -> Skeleton:
    joints = [str(name).strip() for name in category.get("keypoints") or ()] or numbered_joints(
        max(_count(row) for _, row in rows) // 3
    )
    limbs = np.array(category.get("skeleton") or [], int).reshape(-1, 2)
    # COCO counts joints from 1, but some exporters count from 0.
    limbs -= 0 not in limbs
    if ((limbs < 0) | (limbs >= len(joints))).any():
        raise InputError(f"`skeleton` refers to a joint beyond the {len(joints)} in `keypoints`")
    return infer_skeleton(joints, limbs.tolist())


def _subjects(
    path: Path,
    skeleton: Skeleton,
    rows: list[tuple[int, Any]],
    pictures: dict[Any, _Picture],
) -> PoseSet:
    """A row for each annotation, then one without joints or box for each picture of nobody."""
    image_ids = [row.get("image_id") for _, row in rows]
    occupied = set(image_ids)
    image_ids += [key for key in pictures if key not in occupied]
    total, count = len(image_ids), len(skeleton.joints)
    triples = np.zeros((total, count, 3), np.float32)
    boxes, areas = np.full((total, 4), np.nan), np.full(total, np.nan)
    crowds = np.zeros(total, bool)
    for index, (number, row) in enumerate(rows):
        with reading(f"{path}, annotation {number} (id {row.get('id')})"):
            if row["image_id"] not in pictures:
                raise InputError(f"no image has id {row['image_id']!r}")
            if _count(row):
                triples[index] = numbers(row["keypoints"], (count, 3), "keypoints")
            boxes[index] = numbers(row.get("bbox") or _NO_BOX, (4,), "bbox")
            areas[index] = row.get("area") or np.nan
            crowds[index] = int(row.get("iscrowd") or 0)
    keypoints = where_flagged(triples[..., :2], triples[..., 2] * ~crowds[:, None])
    boxless = ~(np.isfinite(boxes).all(axis=1) & (boxes[:, 2:].min(axis=1) > 0))
    boxes[boxless] = np.nan
    # Converters of sets that have no boxes write the joints' extent as one.
    derived = (np.abs(boxes - extent_boxes(keypoints, usual_side=1)) <= 1).all(axis=1)
    # A subject with neither joints nor a box is somewhere in its image, and nothing says where.
    unplaced = (boxless & np.isnan(keypoints).all(axis=(1, 2)))[: len(rows)]
    partial = {image_ids[index] for index in np.flatnonzero(unplaced)}
    places = [f"{path.name}, annotation {number}" for number, _ in rows]
    return pose_set(
        skeleton,
        [pictures[key].path for key in image_ids],
        keypoints,
        boxes,
        metric="ap" if set(skeleton.joints) == set(Skeleton.coco().joints) else None,
        boxed=~(boxless | derived),
        exhaustive=np.array([key not in partial for key in image_ids]),
        areas=areas,
        image_ids=np.array(image_ids, object),
        sizes=np.array([pictures[key].size for key in image_ids], np.float32),
        crowds=crowds,
        places=places + [path.name] * (total - len(rows)),
    )
