"""The result of an evaluation."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Report:
    """Scores are percentages, and NaN where there was nothing to score.

    Attributes:
        metric: The metric's short name, such as "pck".
        title: Its name with its threshold, such as "PCK@0.2".
        mean: The headline figure.
        joints: The joints that were scored.
        unpredicted: Labelled joints that the predictions don't name, and so were not scored.
        people: How many subjects were scored.
        left_out: How many were not, for want of the labels that the metric needs.
        groups: The columns of the table in papers.
        per_joint: The score of each joint, or for PCP of each part.
        auc: The mean height of the total curve.
        thresholds: [T] from 0 to the metric's own.
        curves: [T] scores at those thresholds, for each group and for "Total".
        pixel_errors: The "mean" and "median" distance from the labels, over predicted joints.
        missing: How many labelled joints had no prediction. Each is a miss.
        row_errors: [N] for ranking rows: the mean of capped errors, NaN for a row left out.
    """

    metric: str
    title: str
    mean: float
    joints: tuple[str, ...]
    unpredicted: tuple[str, ...]
    people: int
    left_out: int
    groups: dict[str, float]
    per_joint: dict[str, float] = field(default_factory=dict)
    auc: float = np.nan
    thresholds: np.ndarray = field(default_factory=lambda: np.empty(0))
    curves: dict[str, np.ndarray] = field(default_factory=dict)
    pixel_errors: dict[str, float] = field(default_factory=dict)
    missing: int = 0
    row_errors: np.ndarray = field(default_factory=lambda: np.empty(0))

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, to two decimals, with None for NaN."""
        return {
            "mean": _rounded(self.mean),
            "metric": self.metric,
            "title": self.title,
            "auc": _rounded(self.auc),
            "groups": {name: _rounded(score) for name, score in self.groups.items()},
            "per_joint": {name: _rounded(score) for name, score in self.per_joint.items()},
            "mean_error_px": _rounded(self.pixel_errors.get("mean", np.nan)),
            "median_error_px": _rounded(self.pixel_errors.get("median", np.nan)),
            "people": self.people,
            "left_out": self.left_out,
            "missing_predictions": self.missing,
            "joints": list(self.joints),
            "unpredicted_joints": list(self.unpredicted),
        }

    def table(self) -> str:
        """The report as text."""
        cells = {name: _shown(score, 1) for name, score in self.groups.items()}
        summary = [("AP" if self.metric == "ap" else "Total", _shown(self.mean, 2))]
        summary += [("AUC", _shown(self.auc, 1))] if self.curves else []
        lines = [f"{self.title} on {self.people} subjects and {len(self.joints)} joints", ""]
        lines += [*_laid_out([*cells.items(), *summary]), ""]
        if self.pixel_errors:
            mean, median = (_shown(self.pixel_errors[key], 2) for key in ("mean", "median"))
            lines.append(f"Error in pixels: mean {mean}, median {median}")
        if self.left_out:
            lines.append(f"Subjects left out, for want of labels that it needs: {self.left_out}")
        if self.missing:
            lines.append(f"Joints with no prediction, counted as misses: {self.missing}")
        if self.unpredicted:
            lines.append(f"Not in the predictions, and not scored: {', '.join(self.unpredicted)}")
        return "\n".join(lines).rstrip()

    def __str__(self) -> str:
        return self.table()


def _laid_out(cells: list[tuple[str, str]], width: int = 100) -> list[str]:
    """Names above their scores if that fits, or else beside them."""
    sizes = [max(map(len, cell)) for cell in cells]
    if sum(sizes) + 2 * len(sizes) > width:
        return [f"{name:<{max(sizes)}}  {score:>6}" for name, score in cells]
    return ["  ".join(map(str.rjust, row, sizes)) for row in zip(*cells, strict=True)]


def _rounded(value: float) -> float | None:
    return round(float(value), 2) if np.isfinite(value) else None


def _shown(value: float, decimals: int) -> str:
    return f"{value:.{decimals}f}" if np.isfinite(value) else "-"
