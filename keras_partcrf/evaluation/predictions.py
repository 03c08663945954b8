"""Files of predictions, matched to the rows of a set of labels."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from keras_partcrf.data.pose_set import PoseSet
from keras_partcrf.data.readers.files import numbers, read_json, read_mat, reading
from keras_partcrf.data.readers.joint_names import BUILT_IN
from keras_partcrf.data.readers.labels import MATLAB_ORIGIN
from keras_partcrf.data.readers.picture_names import match_names
from keras_partcrf.errors import InputError
from keras_partcrf.evaluation.detections import Detections, all_images, with_ignored_rows
from keras_partcrf.evaluation.matching import match, matched_keypoints


class RowCountError(InputError):
    """A file that names no pictures has another number of rows than the labels."""


@dataclass(frozen=True, eq=False)
class Predictions:
    """What `evaluate` takes.

    Attributes:
        keypoints: [N, J, 2] a row for each row of the labels, NaN where there is none.
        joints: The J names.
        detections: All that the file has for the labelled pictures, if it names its pictures.

    Example:
        >>> perfect = Predictions(labels.keypoints, labels.skeleton.joints)
        >>> evaluate(labels, perfect.keypoints, perfect.joints).mean
        100.0
    """

    keypoints: np.ndarray
    joints: tuple[str, ...]
    detections: Detections | None = None


def read_predictions(path: str | os.PathLike[str], poses: PoseSet) -> Predictions:
    """Reads COCO results JSON, or a .mat file with `pred` (2 x J x N) or `preds` (N x J x 2).

    Args:
        path: The file.
        poses: The labels that it predicts.

    Example:
        >>> found = read_predictions("results.json", labels)
        >>> report = evaluate_detections(labels, found.detections, threshold=0)
    """
    path = Path(path)
    if path.suffix.lower() == ".mat":
        return _read_matlab(path, poses)
    with reading(path):
        detections = _read_results(path, poses)
    keypoints = matched_keypoints(detections, match(poses, detections))
    return Predictions(keypoints, detections.joints, detections)


def _read_matlab(path: Path, poses: PoseSet) -> Predictions:
    variables = read_mat(path)
    with reading(path):
        points = (
            np.atleast_3d(variables["pred"]).T if "pred" in variables else variables.get("preds")
        )
        if points is None or points.ndim != 3 or points.shape[2] not in (2, 3):
            raise InputError("expected `pred` of shape 2 x J x N, or `preds` of shape N x J x 2")
        keypoints = points[..., :2].astype(float) - MATLAB_ORIGIN
        joints = _joint_names(points.shape[1], poses)
    if len(points) != len(poses):
        raise RowCountError(
            f"{path} has {len(points)} rows and the labels have {len(poses)}. A .mat file names "
            "no pictures, so it needs the labels and the split that it was made for"
        )
    return Predictions(keypoints, joints)


def _joint_names(count: int, poses: PoseSet) -> tuple[str, ...]:
    for skeleton in poses.skeleton, *BUILT_IN.values():
        if len(skeleton.joints) == count:
            return skeleton.joints
    raise InputError(f"{count} joints, where the labels have {len(poses.skeleton.joints)}")


def _read_results(path: Path, poses: PoseSet) -> Detections:
    entries = read_json(path)
    if not (isinstance(entries, list) and entries and isinstance(entries[0], dict)):
        raise InputError("expected COCO results: a list of objects with `keypoints`")
    joints = tuple(
        entries[0].get("joints") or _joint_names(len(entries[0]["keypoints"]) // 3, poses)
    )
    owners: list[tuple[Any, Any]] = []
    triples, scores, boxes = [], [], []
    for number, entry in enumerate(entries, 1):
        with reading(f"{path}, entry {number}"):
            owners.append(
                (entry["file_name"], None) if "file_name" in entry else (None, entry["image_id"])
            )
            triples.append(numbers(entry["keypoints"], (len(joints), 3), "keypoints"))
            scores.append(numbers(entry.get("score", 1), (), "score"))
            boxes.append(numbers(entry.get("bbox") or [np.nan] * 4, (4,), "bbox"))
    by_name = match_names({name for name, _ in owners if name}, set(all_images(poses)))
    by_id = _pictures_by_id(poses) if any(key is not None for _, key in owners) else {}
    paths = np.array([by_name.get(name) or by_id.get(str(key)) for name, key in owners], "O")
    if set(poses.paths).isdisjoint(paths):
        name, key = owners[0]
        raise InputError(
            f"none of its pictures, such as {name or key!r}, is in this split of the labels, "
            f"which has {poses.paths[0]}"
        )
    kept, table = paths.astype(bool), np.array(triples)
    # COCO writes three zeros for a joint that is not there.
    keypoints = np.where(table.any(axis=-1, keepdims=True), table[..., :2], np.nan)
    return Detections(paths, keypoints, np.nan_to_num(scores), joints, np.array(boxes))[kept]


def _pictures_by_id(labels: PoseSet) -> dict[str, str]:
    pictures: dict[str, str] = {}
    for poses in with_ignored_rows(labels):
        if poses.image_ids is None:
            raise InputError("these labels have no image ids, so each entry needs a `file_name`")
        for key, path in zip(poses.image_ids, poses.paths, strict=True):
            if pictures.setdefault(str(key), path) != path:
                raise InputError(f"two pictures have id {key}, so each entry needs a `file_name`")
    return pictures
