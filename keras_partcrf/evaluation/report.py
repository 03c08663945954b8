"""The result of an evaluation."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from keras_partcrf.evaluation.detections import Detections


@dataclass(frozen=True, eq=False)
class Report:
    """Scores are percentages, and NaN where there was nothing to score.

    Attributes:
        metric: The metric's short name, such as "pck".
        title: Its name with its threshold, such as "PCK@0.2".
        mean: The headline figure.
        joints: The K joints that were scored.
        unpredicted: Labelled joints that the predictions don't name, and so were not scored.
        people: How many subjects were scored.
        left_out: How many were not, for want of the labels that the metric needs.
        groups: The columns of the table in papers.
        predicted: [N, J, 2] each row's prediction, in the order of the labels' joints.
        errors: [N, K] in pixels. NaN is an unlabelled joint, and infinity one with no prediction.
        missed: [N] whether a subject has no prediction at all.
        per_joint: The score of each joint, or for PCP of each part.
        auc: The mean height of the total curve.
        thresholds: [T] from 0 to the metric's own.
        curves: [T] scores at those thresholds, for each group and for "Total".
        tolerances: In pixels, how far off a joint may be, for each subject that was scored.
        missing: How many labelled joints had no prediction. Each is a miss.
        false: The detections that stand for nobody. None if the rows were given, or if the labels
            list everyone in none of their images.
        empty_images: How many images of nobody were searched.
        empty_images_with_pose: How many of those have a detection.

    Example:
        >>> report = evaluate(labels, labels.keypoints + [3, 4])
        >>> round(report.joint_errors["neck"]["median"], 1)
        5.0
    """

    metric: str
    title: str
    mean: float
    joints: tuple[str, ...]
    unpredicted: tuple[str, ...]
    people: int
    left_out: int
    groups: dict[str, float]
    predicted: np.ndarray
    errors: np.ndarray
    missed: np.ndarray
    per_joint: dict[str, float] = field(default_factory=dict)
    auc: float = np.nan
    thresholds: np.ndarray = field(default_factory=lambda: np.empty(0))
    curves: dict[str, np.ndarray] = field(default_factory=dict)
    tolerances: np.ndarray = field(default_factory=lambda: np.empty(0))
    missing: int = 0
    false: Detections | None = None
    empty_images: int = 0
    empty_images_with_pose: int = 0

    @property
    def pixel_errors(self) -> dict[str, float]:
        """The "mean" and "median" distance from the labels, over all predicted joints."""
        return _averages(self.errors)

    @property
    def joint_errors(self) -> dict[str, dict[str, float]]:
        """The same for each joint."""
        return dict(zip(self.joints, map(_averages, self.errors.T), strict=True))

    @property
    def empty_images_with_pose_percent(self) -> float:
        return 100 * self.empty_images_with_pose / (self.empty_images or np.nan)

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, to two decimals, with None for NaN."""
        return {
            "mean": _rounded(self.mean),
            "metric": self.metric,
            "title": self.title,
            "auc": _rounded(self.auc),
            "groups": _all_rounded(self.groups),
            "per_joint": _all_rounded(self.per_joint),
            "tolerance_px": _rounded(_averages(self.tolerances)["median"]),
            "mean_error_px": _rounded(self.pixel_errors["mean"]),
            "median_error_px": _rounded(self.pixel_errors["median"]),
            "joint_errors_px": {name: _all_rounded(x) for name, x in self.joint_errors.items()},
            "people": self.people,
            "left_out": self.left_out,
            "missing_predictions": self.missing,
            "missed_subjects": int(self.missed.sum()),
            "false_subjects": None if self.false is None else len(self.false.paths),
            "empty_images": self.empty_images,
            "empty_images_with_pose": self.empty_images_with_pose,
            "empty_images_with_pose_percent": _rounded(self.empty_images_with_pose_percent),
            "joints": list(self.joints),
            "unpredicted_joints": list(self.unpredicted),
        }

    def table(self) -> str:
        """The report as text."""
        # Where each column would be one joint, the joints' own table has the scores.
        groups = {} if tuple(self.groups) == self.joints else self.groups
        cells = [(name, _shown(score, 1)) for name, score in groups.items()]
        cells += [("AP" if self.metric == "ap" else "Total", _shown(self.mean, 2))]
        cells += [("AUC", _shown(self.auc, 1))] if self.curves else []
        heading = [f"{self.title} on {self.people} subjects and {len(self.joints)} joints"]
        parts = heading, _laid_out(cells), self._remarks(), self._joint_table()
        return "\n\n".join(map("\n".join, parts))

    def _remarks(self) -> list[str]:
        lines = []
        if self.tolerances.size:
            least, median, most = np.percentile(self.tolerances, [0, 50, 100])
            lines.append(
                f"Tolerance in pixels: median {median:.1f}, from {least:.1f} to {most:.1f}"
            )
        mean, median = (_shown(error, 2) for error in self.pixel_errors.values())
        lines.append(f"Error in pixels: mean {mean}, median {median}")
        lines.append(f"Missed subjects: {self.missed.sum()} of {len(self.missed)}")
        if self.false is not None:
            lines.append(f"False subjects: {len(self.false.paths)}")
        if self.empty_images:
            lines.append(
                f"Images of nobody with a pose: {self.empty_images_with_pose} of "
                f"{self.empty_images} ({self.empty_images_with_pose_percent:.1f}%)"
            )
        if self.left_out:
            lines.append(f"Subjects left out, for want of labels that it needs: {self.left_out}")
        if self.missing:
            lines.append(f"Joints with no prediction, counted as misses: {self.missing}")
        if self.unpredicted:
            lines.append(f"Not in the predictions, and not scored: {', '.join(self.unpredicted)}")
        return lines

    def _joint_table(self) -> list[str]:
        columns = [["Mean px"], ["Median px"]]
        for errors in self.joint_errors.values():
            for column, error in zip(columns, errors.values(), strict=True):
                column.append(_shown(error, 2))
        if not self.per_joint.keys().isdisjoint(self.joints):
            scores = (_shown(self.per_joint.get(name, np.nan), 1) for name in self.joints)
            columns.append(["Correct %", *scores])
        names = ("Joint", *self.joints)
        width = max(map(len, names))
        return [
            name.ljust(width) + "".join(f"  {cell:>9}" for cell in cells)
            for name, *cells in zip(names, *columns, strict=True)
        ]

    def __str__(self) -> str:
        return self.table()


def _laid_out(cells: list[tuple[str, str]], width: int = 100) -> list[str]:
    """Names above their scores if that fits, or else beside them."""
    sizes = [max(map(len, cell)) for cell in cells]
    if sum(sizes) + 2 * len(sizes) > width:
        return [f"{name:<{max(sizes)}}  {score:>6}" for name, score in cells]
    return ["  ".join(map(str.rjust, row, sizes)) for row in zip(*cells, strict=True)]


def _averages(values: np.ndarray) -> dict[str, float]:
    finite = values[np.isfinite(values)]
    if not finite.size:
        return {"mean": np.nan, "median": np.nan}
    return {"mean": float(finite.mean()), "median": float(np.median(finite))}


def _all_rounded(values: dict[str, float]) -> dict[str, float | None]:
    return {name: _rounded(value) for name, value in values.items()}


def _rounded(value: float) -> float | None:
    return round(float(value), 2) if np.isfinite(value) else None


def _shown(value: float, decimals: int) -> str:
    return f"{value:.{decimals}f}" if np.isfinite(value) else "-"
