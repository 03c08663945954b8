"""Pictures of an evaluation: its curves, and its worst cases."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from keras_partcrf import geometry
from keras_partcrf.data.boxes import extent_boxes
from keras_partcrf.data.pose_set import PoseSet
from keras_partcrf.data.readers.joint_names import select_joints
from keras_partcrf.drawing.poses import draw_pose, sheet
from keras_partcrf.evaluation import Report
from keras_partcrf.io.images import read_image

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Tile = tuple[np.ndarray, str]
"""An image and its caption."""

_TILE = 224
_LEAST_SIDE = 64  # In pixels. A closer view of a few joints would not show what they are on.
_LONGEST_NAME = 32  # The characters that fit above a crop.
_DASHES = ("-", "--", ":", "-.")
_LEGEND_ROWS = 20


def plot_curves(report: Report) -> Figure:
    """The score against the threshold, for each column of the report's table and in total.

    Args:
        report: A report of any metric but AP, which has no curves.

    Example:
        >>> report = evaluation.evaluate(labels, labels.keypoints + [3, 4])
        >>> plot_curves(report).savefig("curves.png")
    """
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 4.8), dpi=120, layout="constrained")
    axes = figure.subplots()
    colours = colormaps["tab10"]
    lines = []
    for index, curve in enumerate(report.curves.values()):
        turn, hue = divmod(index, colours.N)
        dashes = _DASHES[turn % len(_DASHES)]
        lines += axes.plot(report.thresholds, curve, color=colours(hue), linestyle=dashes, lw=1.2)
    lines[-1].set(color="black", linestyle="-", linewidth=2.5)
    axes.set(xlim=(0, report.thresholds[-1]), ylim=(0, 100))
    axes.set(xlabel="Threshold", ylabel="Correct (%)")
    axes.set_title(f"{report.title}: {report.mean:.2f}, AUC {report.auc:.1f}")
    axes.grid(alpha=0.3)
    columns = -(-len(lines) // _LEGEND_ROWS)
    legend = figure.legend(lines, ["-"] * len(lines), loc="outside right upper", ncols=columns)
    # Set afterwards: Matplotlib reads `$` in a label as mathematics, and a first `_` as "hide".
    for text, (name, curve) in zip(legend.get_texts(), report.curves.items(), strict=True):
        text.set(text=f"{name}  {curve[-1]:.1f}", parse_math=False, fontsize=8)
    return figure


def plot_worst_cases(report: Report, poses: PoseSet, count: int = 12) -> Figure:
    """The largest errors, the missed subjects and the false ones, each zoomed to its subject.

    Args:
        report: What `evaluation.evaluate` or `evaluate_detections` returned.
        poses: The labels that it was given.
        count: The most cases of each kind.

    Example:
        >>> report = evaluation.evaluate(labels, labels.keypoints + [3, 4])
        >>> plot_worst_cases(report, labels, count=2).savefig("worst.png")
    """
    from matplotlib.figure import Figure

    sections = [
        (title, tiles, columns)
        for title, tiles, columns in (
            (
                "Largest errors. Labels on the left, predictions on the right",
                _largest_errors(report, poses, count),
                3,
            ),
            ("Missed subjects, with their labels", _missed(report, poses, count), 6),
            ("False subjects, highest score first", _false(report, poses, count), 6),
        )
        if tiles
    ]
    rows = [-(-len(tiles) // columns) for _, tiles, columns in sections]
    heights = [2.6 * number + 0.4 for number in rows]
    figure = Figure(figsize=(13.5, sum(heights)), dpi=100, layout="constrained")
    panels = figure.subfigures(len(sections), height_ratios=heights, squeeze=False)[:, 0]
    for panel, (title, tiles, columns), row_count in zip(panels, sections, rows, strict=True):
        panel.suptitle(title)
        for number, (image, caption) in enumerate(tiles, 1):
            axes = panel.add_subplot(row_count, columns, number)
            axes.imshow(image)
            axes.set_axis_off()
            axes.set_title(caption, fontsize=8, parse_math=False)
    return figure


def _largest_errors(report: Report, poses: PoseSet, count: int) -> list[Tile]:
    """Ranked by the mean error over the box's longer side, with no joint counting for over 1."""
    rows = np.flatnonzero(~report.missed)
    relative = report.errors[rows] / poses.boxes[rows, 2:].max(axis=1, keepdims=True).clip(min=1)
    badness = np.ma.masked_invalid(relative.clip(max=1)).mean(axis=1).filled(0)
    tiles = []
    for row in rows[np.argsort(-badness, kind="stable")][:count]:
        labels = poses.keypoints[row]
        both = labels, np.where(np.isnan(labels), np.nan, report.predicted[row])
        errors = report.errors[row][np.isfinite(report.errors[row])]
        caption = f"mean {errors.mean():.1f} px, worst {errors.max():.1f} px" if errors.size else ""
        tiles.append(_tile(poses.paths[row], poses.boxes[row], both, poses, caption))
    return tiles


def _missed(report: Report, poses: PoseSet, count: int) -> list[Tile]:
    rows = np.flatnonzero(report.missed)
    sides = poses.boxes[rows, 2:].max(axis=1)
    return [
        _tile(
            poses.paths[row], poses.boxes[row], [poses.keypoints[row]], poses, f"size {side:.0f} px"
        )
        for side, row in sorted(zip(sides, rows, strict=True), reverse=True)[:count]
    ]


def _false(report: Report, poses: PoseSet, count: int) -> list[Tile]:
    if report.false is None:
        return []
    false = report.false[np.argsort(-report.false.scores, kind="stable")[:count]]
    keypoints = select_joints(false.keypoints, false.joints, poses.skeleton.joints)
    return [
        _tile(path, box, [points], poses, f"score {score:.2f}")
        for path, box, points, score in zip(
            false.paths, false.filled_boxes(), keypoints, false.scores, strict=True
        )
    ]


def _tile(
    path: str, box: np.ndarray, keypoints: Sequence[np.ndarray], poses: PoseSet, caption: str
) -> Tile:
    """Each pose on its own copy of a crop around the box, closer in if the first is far smaller."""
    centre, side = geometry.box_centre(box), max(float(box[2:].max()), 1.0)
    joints_box = extent_boxes(keypoints[0][None])[0]
    if side > (closest := max(2 * joints_box[2:].max(), _LEAST_SIDE)):
        centre, side = geometry.box_centre(joints_box), closest
    zoom = _TILE / (geometry.CROP_MARGIN * side)
    shift = (_TILE - 1) / 2 - zoom * centre
    transform = np.column_stack([zoom * np.eye(2), shift])
    crop = cv2.warpAffine(read_image(path), transform, (_TILE, _TILE))
    drawn = [draw_pose(crop, zoom * points + shift, poses.skeleton) for points in keypoints]
    name = "/".join(Path(path).parts[-2:])
    return sheet(drawn, columns=2), f"{name[-_LONGEST_NAME * len(drawn) :]}\n{caption}"
