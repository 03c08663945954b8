"""COCO's average precision over object keypoint similarity (OKS), through pycocotools."""

import contextlib
import io
from dataclasses import replace
from typing import Any

import numpy as np

from keras_partcrf.data.pose_set import PoseSet
from keras_partcrf.data.readers.joint_names import find_joints, select_joints
from keras_partcrf.errors import InputError
from keras_partcrf.evaluation.detections import Detections, all_images, with_ignored_rows
from keras_partcrf.evaluation.report import Report
from keras_partcrf.skeleton import Skeleton

_JOINTS = Skeleton.coco().joints
_STATISTICS = ("AP50", "AP75", "APM", "APL", "AR", "AR50", "AR75", "ARM", "ARL")
_AREA_OVER_BOX = 0.53  # The customary share of its box that a person covers.
_NOWHERE = -1e6


def average_precision(poses: PoseSet, detections: Detections, by_row: Report) -> Report:
    """COCO's figures, in place of the thresholded ones of a report on the same predictions."""
    from pycocotools.cocoeval import COCOeval

    for owner, joints in ("labels", poses.skeleton.joints), ("predictions", detections.joints):
        if None in (found := find_joints(_JOINTS, joints)):
            raise InputError(
                f"OKS is defined on COCO's 17 joints, and the {owner} have no "
                f'{_JOINTS[found.index(None)]}. The metrics "pck" and "box_pck" take any joints'
            )
    ids = {path: number for number, path in enumerate(all_images(poses), 1)}
    truths = [entry for labels in with_ignored_rows(poses) for entry in _truths(labels, ids)]
    with contextlib.redirect_stdout(io.StringIO()):  # pycocotools prints as it goes.
        evaluator = COCOeval(
            _index(truths, ids), _index(_results(detections, ids), ids), "keypoints"
        )
        evaluator.evaluate()
        evaluator.accumulate()
        evaluator.summarize()
    mean, *others = (100 * float(x) if x >= 0 else np.nan for x in evaluator.stats)
    groups = dict(zip(_STATISTICS, others, strict=True))
    return replace(
        by_row,
        metric="ap",
        title="OKS AP",
        mean=mean,
        groups=groups,
        per_joint={},
        auc=np.nan,
        curves={},
        tolerances=np.empty(0),
    )


def _truths(poses: PoseSet, ids: dict[str, int]) -> list[dict[str, Any]]:
    points = select_joints(poses.keypoints, poses.skeleton.joints, _JOINTS).astype(float)
    labelled = np.isfinite(points).all(axis=-1)
    triples = np.dstack([np.nan_to_num(points), 2 * labelled])
    areas = _AREA_OVER_BOX * poses.boxes[:, 2:].prod(axis=1)
    if poses.areas is not None:
        areas = np.where(poses.areas > 0, poses.areas, areas)
    return [
        {
            "image_id": ids[poses.paths[row]],
            "keypoints": triples[row].ravel(),
            "num_keypoints": labelled[row].sum(),
            "bbox": poses.boxes[row].tolist(),
            "area": float(areas[row]),
            "iscrowd": int(poses.crowds is not None and poses.crowds[row]),
        }
        for row in np.flatnonzero(np.isfinite(areas))
    ]


def _results(detections: Detections, ids: dict[str, int]) -> list[dict[str, Any]]:
    results = []
    points = select_joints(detections.keypoints, detections.joints, _JOINTS)
    for path, pose, score in zip(detections.paths, points, detections.scores, strict=True):
        if path in ids and (found := np.isfinite(pose).all(axis=1)).any():
            triples = np.column_stack([np.where(found[:, None], pose, _NOWHERE), found])
            results.append(
                {
                    "image_id": ids[path],
                    "keypoints": triples.ravel(),
                    "score": float(score),
                    "area": np.ptp(pose[found], axis=0).prod(),
                }
            )
    return results


def _index(entries: list[dict[str, Any]], ids: dict[str, int]) -> Any:
    from pycocotools.coco import COCO

    index = COCO()
    index.dataset = {
        "images": [{"id": number} for number in ids.values()],
        "categories": [{"id": 1}],
        "annotations": [x | {"id": at, "category_id": 1} for at, x in enumerate(entries, 1)],
    }
    index.createIndex()
    return index
