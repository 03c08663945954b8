"""The metrics that count errors within a fraction of some length: PCK and its kin, and PCP."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from keras_partcrf.data.pose_set import PoseSet
from keras_partcrf.data.readers.joint_names import PERSON_JOINTS, select_joints
from keras_partcrf.errors import InputError
from keras_partcrf.evaluation.report import Report
from keras_partcrf.skeleton import Skeleton

Ends = tuple[Sequence[str], Sequence[str]]


def _both(joint: str) -> tuple[str, str]:
    return f"left_{joint}", f"right_{joint}"


def _both_parts(start: str, end: str) -> dict[str, Ends]:
    return {f"{a}-{b}": ([a], [b]) for a, b in zip(_both(start), _both(end), strict=True)}


_JOINT_GROUPS: dict[str, tuple[str, ...]] = {
    "Head": ("neck", "head_top"),
    "Face": ("nose", *_both("eye"), *_both("ear")),
    "Sho": _both("shoulder"),
    "Elb": _both("elbow"),
    "Wri": _both("wrist"),
    "Hip": _both("hip"),
    "Knee": _both("knee"),
    "Ank": _both("ankle"),
}
# Each end of a part is the mean of some joints.
_PART_GROUPS: dict[str, dict[str, Ends]] = {
    "Torso": {"torso": (_both("shoulder"), _both("hip"))},
    "Upper leg": _both_parts("hip", "knee"),
    "Lower leg": _both_parts("knee", "ankle"),
    "Upper arm": _both_parts("shoulder", "elbow"),
    "Forearm": _both_parts("elbow", "wrist"),
    "Head": {"head": (["neck"], ["head_top"])},
}


def _torso_sizes(poses: PoseSet) -> np.ndarray:
    ends = select_joints(poses.keypoints, poses.skeleton.joints, ["left_shoulder", "right_hip"])
    return _distance(ends[:, 0], ends[:, 1])


def _head_sizes(poses: PoseSet) -> np.ndarray:
    return np.full(len(poses), np.nan) if poses.head_sizes is None else poses.head_sizes


def _box_sizes(poses: PoseSet) -> np.ndarray:
    """The longer side of the joints' extent. A labelled box may be as loose as the whole frame."""
    points = poses.keypoints.astype(float)
    extents = (np.fmax.reduce(points, axis=1) - np.fmin.reduce(points, axis=1)).max(axis=1)
    return np.where(extents == 0, poses.boxes[:, 2:].max(axis=1), extents)


@dataclass(frozen=True)
class Rule:
    """An error is small enough if it is at most `threshold` times its unit."""

    name: str
    threshold: float
    needs: str


@dataclass(frozen=True)
class _Measured:
    """Errors [N] in a metric's unit by joint or part, their groups, and the joints [J] used.

    `units` [N] is that unit in pixels, where a subject has just one.
    """

    errors: dict[str, np.ndarray]
    groups: Mapping[str, Collection[str]]
    wanted: np.ndarray
    units: np.ndarray = field(default_factory=lambda: np.empty(0))


RULES = {
    "pck": Rule("PCK", 0.2, "a labelled left_shoulder and right_hip"),
    "pckh": Rule("PCKh", 0.5, "MPII's head sizes"),
    "flic": Rule("FLIC PCK", 0.2, "a labelled left_shoulder and right_hip, and elbows or wrists"),
    "box_pck": Rule("Box PCK", 0.05, "labelled joints"),
    "pcp": Rule("PCP", 0.5, "limbs with both ends labelled and predicted"),
}
_UNITS = {"pck": _torso_sizes, "flic": _torso_sizes, "pckh": _head_sizes, "box_pck": _box_sizes}


def score(metric: str, poses: PoseSet, predicted: np.ndarray, named: np.ndarray) -> Report:
    """Scores points [N, J, 2] in the labels' order, of which the joints `named` [J] count."""
    rule, joints = RULES[metric], np.array(poses.skeleton.joints)
    pixels = _errors(poses.keypoints, predicted)
    measured = (
        _parts(poses, predicted, named)
        if metric == "pcp"
        else _joints(metric, poses, pixels, named)
    )
    errors = {
        name: column for name, column in measured.errors.items() if not np.isnan(column).all()
    }
    if not errors:
        raise InputError(f"{rule.name} needs {rule.needs}, and these labels have none to score")
    thresholds = np.arange(round(rule.threshold * 100) + 1) / 100

    def curve(names: Iterable[str]) -> np.ndarray:
        pooled = np.concatenate([errors[name] for name in names])
        ordered = np.sort(pooled[~np.isnan(pooled)])
        return 100 * (np.searchsorted(ordered, thresholds, side="right") / len(ordered))

    each, total = {name: curve([name]) for name in errors}, curve(errors)
    curves = {
        group: np.mean(members, axis=0)
        for group, names in measured.groups.items()
        if (members := [each[name] for name in names if name in each])
    }
    rows = ~np.isnan(list(errors.values())).all(axis=0)
    pixels = pixels[:, measured.wanted & named]
    return Report(
        metric,
        f"{rule.name}@{rule.threshold}",
        mean=float(total[-1]),
        joints=tuple(joints[measured.wanted & named].tolist()),
        unpredicted=tuple(joints[measured.wanted & ~named].tolist()),
        people=int(rows.sum()),
        left_out=int((~rows).sum()),
        groups={name: float(values[-1]) for name, values in curves.items()},
        predicted=predicted,
        errors=pixels,
        missed=~np.isfinite(predicted).all(axis=-1).any(axis=-1),
        per_joint={name: float(values[-1]) for name, values in each.items()},
        auc=float(np.trapezoid(total, thresholds) / rule.threshold),
        thresholds=thresholds,
        curves=curves | {"Total": total},
        tolerances=rule.threshold * measured.units[np.isfinite(measured.units)],
        missing=int(np.isinf(pixels[rows]).sum()),
    )


def _joints(metric: str, poses: PoseSet, pixels: np.ndarray, named: np.ndarray) -> _Measured:
    joints = poses.skeleton.joints
    wanted = poses.labelled.sum(axis=0) > 0
    groups = dict(_JOINT_GROUPS) if _is_person(joints) else {name: (name,) for name in joints}
    if metric == "flic":
        wanted &= np.isin(joints, [*_both("elbow"), *_both("wrist")])
    if metric == "pckh":
        wanted &= ~np.isin(joints, ["pelvis", "thorax"])
    units = _UNITS[metric](poses)
    relative = _over(pixels, units[:, None])
    errors = {joints[at]: relative[:, at] for at in np.flatnonzero(wanted & named)}
    return _Measured(errors, groups, wanted, units)


def _parts(poses: PoseSet, predicted: np.ndarray, named: np.ndarray) -> _Measured:
    """Strict PCP: a part's error is that of its worse end, over its labelled length."""
    joints = poses.skeleton.joints
    groups = _PART_GROUPS
    if not _is_person(joints):
        groups = {x.name: {x.name: ([x.start], [x.end])} for x in poses.skeleton.limbs}
    errors, wanted = {}, np.zeros(len(joints), bool)
    for name, ends in (part for group in groups.values() for part in group.items()):
        members = np.isin(joints, [*ends[0], *ends[1]])
        if members.sum() < len(ends[0]) + len(ends[1]):
            continue
        wanted |= members
        if named[members].all():
            true, guessed = (
                np.stack([select_joints(points, joints, end).mean(axis=1) for end in ends], axis=1)
                for points in (poses.keypoints.astype(float), predicted)
            )
            length = _distance(true[:, 0], true[:, 1])
            errors[name] = _over(_errors(true, guessed).max(axis=1), length)
    return _Measured(errors, groups, wanted)


def person_torso(skeleton: Skeleton) -> tuple[int, int] | None:
    """The joints that give a person's size. An animal's shoulder and hip do not count."""
    return skeleton.torso if _is_person(skeleton.joints) else None


def _is_person(joints: Sequence[str]) -> bool:
    return PERSON_JOINTS.issuperset(joints) and any(name.endswith("shoulder") for name in joints)


def _distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.linalg.norm(np.subtract(first, second, dtype=float), axis=-1)


def _errors(true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Distances: NaN where there is no label, and infinite where there is no prediction."""
    return _distance(true, np.where(np.isfinite(predicted), predicted, np.inf))


def _over(errors: np.ndarray, units: np.ndarray) -> np.ndarray:
    # As in the official scripts, a labelled length of zero is scored, and any error misses it.
    return errors / np.maximum(units, 1e-9)
