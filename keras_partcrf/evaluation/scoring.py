"""Choosing a metric and applying it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from keras_partcrf.data.pose_set import PoseSet
from keras_partcrf.data.readers.joint_names import find_joints, select_joints
from keras_partcrf.errors import InputError
from keras_partcrf.evaluation import distances, matching
from keras_partcrf.evaluation.detections import Detections
from keras_partcrf.evaluation.oks import average_precision
from keras_partcrf.evaluation.report import Report
from keras_partcrf.poses import THRESHOLD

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
        metric: "pck", "pckh", "flic", "box_pck", "pcp" or "ap". By default the set's official
            one, or else "pck" for people and "box_pck" for other skeletons.
        detections: Everything that was found, labelled or not, for AP to rank instead of the rows.

    Example:
        >>> test = data.load("my_labels", "test")
        >>> found = estimator.predict(list(test.paths), boxes=test.boxes)
        >>> report = evaluate(test, found.keypoints, found.joints, found.instance_scores)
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
    if detections is None:
        detections = Detections(poses.paths, points, _row_scores(scores, points), joints)
    return average_precision(poses, detections, distances.score("box_pck", poses, predicted, named))


def evaluate_detections(
    poses: PoseSet,
    detections: Detections,
    threshold: float = THRESHOLD,
    metric: str | None = None,
) -> Report:
    """Scores subjects that were found without the labels' boxes, and counts missed and false ones.

    Args:
        poses: The labels.
        detections: What was found in all their images, as from `detect_all`.
        threshold: The least score at which a detection counts. AP alone ranks them all.
        metric: As in `evaluate`.

    Example:
        >>> found = read_predictions("results.json", labels).detections
        >>> report = evaluate_detections(labels, found, threshold=0.5)
        >>> missed, false = report.missed.sum(), len(report.false.paths)
    """
    counted = detections[detections.scores >= threshold]
    matches = matching.match(poses, counted)
    keypoints = matching.matched_keypoints(counted, matches)
    report = evaluate(poses, keypoints, detections.joints, metric=metric, detections=detections)
    if not matching.exhaustive_images(poses):
        return report
    false, empty = matching.false_detections(poses, counted, matches), matching.empty_images(poses)
    return replace(
        report,
        false=false,
        empty_images=len(empty),
        empty_images_with_pose=len(empty.intersection(false.paths)),
    )


def known_metric(name: str) -> str:
    """A metric's own name, from any letter case or from "box", which is short for "box_pck"."""
    metric = "box_pck" if name.lower() == "box" else name.lower()
    if metric not in METRICS:
        raise InputError(f"`metric` must be one of {', '.join(METRICS)}. Received: {name!r}")
    return metric


def _default_metric(poses: PoseSet, named: np.ndarray) -> str:
    # OKS can't leave joints out, so a model with another skeleton gets PCK on those it shares.
    if poses.metric and (poses.metric != "ap" or named.all()):
        return poses.metric
    torso = distances.person_torso(poses.skeleton)
    return "pck" if torso and poses.labelled[:, list(torso)].all(axis=1).any() else "box_pck"


def _row_scores(scores: Any, points: np.ndarray) -> np.ndarray:
    values = np.ones(len(points)) if scores is None else np.nan_to_num(np.asarray(scores, float))
    if values.shape not in (points.shape[:1], points.shape[:2]):
        raise InputError(
            f"`scores` must have shape {points.shape[:2]} or {points.shape[:1]}. "
            f"Received: {values.shape}"
        )
    return values.reshape(len(points), -1).mean(axis=1)
