"""COCO keypoints JSON, with any skeleton."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from keras_partcrf.data.boxes import extent_boxes
from keras_partcrf.data.pose_set import PoseSet
from keras_partcrf.data.readers.files import numbers, reading
from keras_partcrf.data.readers.findings import report, report_each
from keras_partcrf.data.readers.joint_names import infer_skeleton, numbered_joints
from keras_partcrf.data.readers.labels import Labels, as_key, limbs_along, pose_set, where_visible
from keras_partcrf.data.readers.picture_files import locate
from keras_partcrf.errors import InputError
from keras_partcrf.skeleton import Skeleton

_NO_BOX = (np.nan,) * 4
_WHOLE_BODY = ("foot_kpts", "face_kpts", "lefthand_kpts", "righthand_kpts")


class _Picture(NamedTuple):
    id: Any
    path: str
    size: tuple[float, float]


def compact(entry: dict[str, Any]) -> dict[str, Any]:
    """For the JSON parser: shrinks each annotation as it is read, to a fraction of the memory."""
    entry.pop("segmentation", None)
    for key in _WHOLE_BODY if _WHOLE_BODY[0] in entry else ():
        entry[key] = None
    points = entry.get("keypoints")
    if "image_id" in entry and isinstance(points, list):
        array = np.array(points) if {int, float}.issuperset(map(type, points)) else None
        entry["keypoints"] = points if array is None else array
    return entry


def read(path: Path, content: dict[str, Any]) -> list[Labels]:
    """Labels for each category with keypoints. Those of the first also hold the empty images."""
    annotations: dict[str, list[tuple[int, Any]]] = {}
    for number, annotation in enumerate(content["annotations"], 1):
        with reading(f"{path}, annotation {number}"):
            key = as_key(annotation.get("category_id"))
            annotations.setdefault(key, []).append((number, annotation))
    counted = {key for key, rows in annotations.items() if any(_count(row) for _, row in rows)}
    if not counted:
        report(f"{path} has annotations, and none of them has keypoints")
        return []
    extras = [key for key in _WHOLE_BODY if any(key in row for row in content["annotations"])]
    if extras:
        report(f"{path}: only `keypoints` is read, and not COCO-WholeBody's {', '.join(extras)}")
    pictures = _pictures(path, content["images"])
    categories = {as_key(category["id"]): category for category in content.get("categories") or ()}
    posed = {
        key: rows
        for key, rows in annotations.items()
        if key in counted or categories.get(key, {}).get("keypoints")
    }
    unposed = [categories.get(key, {}).get("name", key) for key in annotations if key not in posed]
    report_each("Classes with no labelled joint are left out", unposed)
    occupied = {as_key(row.get("image_id")) for rows in posed.values() for _, row in rows}
    empty = [key for key in pictures if key not in occupied]
    labels: list[Labels] = []
    for key, rows in posed.items():
        unstated = rows[0][1].get("category_id") is None
        if key not in categories and len(categories) > unstated:
            raise InputError(f"{path}, annotation {rows[0][0]}: no category has id {key}")
        category: dict[str, Any] = categories.get(key) or next(iter(categories.values()), {})
        kind = as_key(category.get("name", key))
        with reading(place := f"{path}, category {kind!r}"):
            skeleton = _skeleton(category, rows, place)
        poses = _subjects(path, skeleton, rows, pictures, [] if labels else empty)
        labels.append(Labels(poses, kind=kind))
    return labels


def _count(annotation: dict[str, Any]) -> int:
    return 0 if annotation.get("keypoints") is None else len(annotation["keypoints"])


def _pictures(path: Path, images: list[dict[str, Any]]) -> dict[str, _Picture]:
    found: dict[str, _Picture] = {}
    for number, image in enumerate(images, 1):
        with reading(f"{path}, image {number}"):
            width, height = (float(image.get(key) or 0) or np.nan for key in ("width", "height"))
            picture = _Picture(image["id"], image["file_name"].strip(), (width, height))
            if (first := found.setdefault(as_key(picture.id), picture)).path != picture.path:
                raise InputError(f"id {picture.id!r} is also that of {first.path}")
    paths = locate(path, [picture.path for picture in found.values()])
    return {key: found[key]._replace(path=x) for key, x in zip(found, paths, strict=True)}


def _skeleton(category: dict[str, Any], rows: list[tuple[int, Any]], place: str) -> Skeleton:
    joints = list(map(as_key, category.get("keypoints") or ())) or numbered_joints(
        max(_count(row) for _, row in rows) // 3
    )
    edges = category.get("skeleton") or []
    # COCO counts joints from 1, but some exporters count from 0.
    from_zero = any(isinstance(edge, list) and "0" in map(as_key, edge) for edge in edges)
    return infer_skeleton(joints, limbs_along(edges, joints, place, first=int(not from_zero)))


def _subjects(
    path: Path,
    skeleton: Skeleton,
    rows: list[tuple[int, Any]],
    pictures: dict[str, _Picture],
    empty: list[str],
) -> PoseSet:
    """A row for each annotation, then one without joints or box for each picture of nobody."""
    image_ids = [as_key(row.get("image_id")) for _, row in rows] + empty
    total, count = len(image_ids), len(skeleton.joints)
    triples = np.zeros((total, count, 3), np.float32)
    boxes, areas = np.full((total, 4), np.nan), np.full(total, np.nan)
    crowds = np.zeros(total, bool)
    for index, (number, row) in enumerate(rows):
        with reading(f"{path}, annotation {number} (id {row.get('id')})"):
            if as_key(row["image_id"]) not in pictures:
                raise InputError(f"no image has id {row['image_id']!r}")
            if _count(row):
                triples[index] = numbers(row["keypoints"], (count, 3), "keypoints")
            boxes[index] = numbers(row.get("bbox") or _NO_BOX, (4,), "bbox")
            areas[index] = row.get("area") or np.nan
            crowds[index] = int(row.get("iscrowd") or 0)
    keypoints = where_visible(triples * ~crowds[:, None, None], path)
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
        image_ids=np.array([pictures[key].id for key in image_ids], object),
        sizes=np.array([pictures[key].size for key in image_ids], np.float32),
        crowds=crowds,
        places=places + [path.name] * (total - len(rows)),
    )
