"""Choosing a metric and applying it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from keras_partcrf.data.pose_set import PoseSet
from keras_partcrf.data.readers.joint_names import find_joints, select_joints
from keras_partcrf.errors import InputError
from keras_partcrf.evaluation import distances
from keras_partcrf.evaluation.oks import Detections, average_precision
from keras_partcrf.evaluation.report import Report

METRICS = (*distances.RULES, "ap")


def evaluate(
    poses: PoseSet,
    keypoints: Any,
    joints: Sequence[str] | None = None,
    scores: Any = None,
    metric: str | None = None,
    detections: Detections | None = None,
) -> Report:
    """Scores a prediction for each row of `poses`.

    Args:
        poses: The labels.
        keypoints: [N, J, 2] predicted x and y. NaN is a miss.
        joints: The J names, by default the labels'. Only joints that both sides name are scored.
        scores: [N, J] or [N] confidences, by which AP ranks the predictions.
        metric: "pck", "pckh", "flic", "box", "pcp" or "ap". By default the set's official one.
        detections: Everything that was found, labelled or not, for AP to rank instead of the rows.
    """
    joints = tuple(poses.skeleton.joints if joints is None else joints)
    points = np.asarray(keypoints, float)
    if points.shape != (len(poses), len(joints), 2):
        raise InputError(
            f"`keypoints` must have shape {(len(poses), len(joints), 2)}, a row for each labelled "
            f"subject. Received: {points.shape}"
        )
    named = np.array([at is not None for at in find_joints(poses.skeleton.joints, joints)])
    if not named.any():
        raise InputError(
            f"The predictions have none of the labels' joints. Predicted: {', '.join(joints)}. "
            f"Labelled: {', '.join(poses.skeleton.joints)}"
        )
    metric = known_metric(metric or _default_metric(poses, named))
    predicted = select_joints(points, joints, poses.skeleton.joints)
    if metric != "ap":
        return distances.score(metric, poses, predicted, named)
    detections = detections or Detections(poses.paths, points, _row_scores(scores, points), joints)
    return average_precision(poses, detections, distances.score("box", poses, predicted, named))


def known_metric(name: str) -> str:
    if name.lower() not in METRICS:
        raise InputError(f"`metric` must be one of {', '.join(METRICS)}. Received: {name!r}")
    return name.lower()


def _default_metric(poses: PoseSet, named: np.ndarray) -> str:
    # OKS can't leave joints out, so a model with another skeleton gets PCK on those it shares.
    if poses.metric and (poses.metric != "ap" or named.all()):
        return poses.metric
    torso = poses.skeleton.torso
    if torso and distances.is_person(poses.skeleton.joints):
        return "pck" if poses.labelled[:, list(torso)].all(axis=1).any() else "box"
    return "box"


def _row_scores(scores: Any, points: np.ndarray) -> np.ndarray:
    values = np.ones(len(points)) if scores is None else np.nan_to_num(np.asarray(scores, float))
    if values.shape not in (points.shape[:1], points.shape[:2]):
        raise InputError(
            f"`scores` must have shape {points.shape[:2]} or {points.shape[:1]}. "
            f"Received: {values.shape}"
        )
    return values.reshape(len(points), -1).mean(axis=1)
