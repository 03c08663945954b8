"""Pictures of an evaluation: its curves, and its worst cases."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from keras_partcrf import geometry
from keras_partcrf.data.pose_set import PoseSet
from keras_partcrf.data.readers.joint_names import select_joints
from keras_partcrf.drawing.poses import draw_pose, sheet
from keras_partcrf.evaluation import Report

_TILE = 224
_DASHES = ("-", "--", ":", "-.")
_LEGEND_ROWS = 20


def plot_curves(report: Report) -> Figure:
    """The score against the threshold, for each column of the report's table and in total."""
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


def plot_worst_cases(
    report: Report,
    poses: PoseSet,
    keypoints: np.ndarray,
    joints: Sequence[str] | None = None,
    count: int = 12,
) -> Figure:
    """The rows with the largest errors, each with its labels beside its prediction."""
    from keras_partcrf.io.images import read_image

    predicted = select_joints(keypoints, joints or poses.skeleton.joints, poses.skeleton.joints)
    worst = np.argsort(-report.row_errors, kind="stable")[: min(count, report.people)]
    columns = min(3, len(worst))
    rows = -(-len(worst) // columns)
    figure = Figure(figsize=(4.5 * columns, 2.5 * rows + 0.4), dpi=100, layout="constrained")
    figure.suptitle("Worst first. Labels on the left, predictions on the right")
    for number, row in enumerate(worst, 1):
        crop, transform = _crop(read_image(poses.paths[row]), poses.boxes[row])
        tiles = [
            draw_pose(crop, points[row] @ transform[:, :2].T + transform[:, 2], poses.skeleton)
            for points in (poses.keypoints, predicted)
        ]
        axes = figure.add_subplot(rows, columns, number)
        axes.imshow(sheet(tiles, columns=2))
        axes.set_axis_off()
        axes.set_title(Path(poses.paths[row]).name, fontsize=9, parse_math=False)
    return figure


def _crop(picture: np.ndarray, box: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The square that a model sees of a box, and the [2, 3] transform into it."""
    zoom = _TILE / (geometry.CROP_MARGIN * float(box[2:].max()))
    shift = (_TILE - 1) / 2 - zoom * geometry.box_centre(box)
    transform = np.column_stack([zoom * np.eye(2), shift])
    return cv2.warpAffine(picture, transform, (_TILE, _TILE)), transform
